"""The verb `study`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from signloom import ranks
from signloom.corpus.clip import Corpus
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError
from signloom.evaluation.judge import judge_named
from signloom.evaluation.metrics import check_tokenizer
from signloom.progress import say
from signloom.studies import report, runner
from signloom.studies.design import Design, Publication, load_design
from signloom.studies.estimate import estimate_minutes
from signloom.studies.findings import Findings
from signloom.studies.judging import judge_table
from signloom.studies.outcome import Outcome
from signloom.studies.plan import Plan, Planner
from signloom.studies.public_corpora import PUBLIC_CORPORA
from signloom.studies.statistics import Statistics
from signloom.studies.table import Table
from signloom.training.recipe_file import Overrides, parse_overrides


@dataclass(frozen=True)
class StudyRun:
    condition: str
    fold: str
    seed: int
    folder: Path
    """A model folder, once the run is finished."""
    finished: bool
    estimated_minutes: float | None = None
    """From a dry run, if the run is not finished."""


@dataclass(frozen=True)
class Study:
    runs: list[StudyRun]
    notes: list[str]
    failures: list[str] = field(default_factory=list)
    """Runs that failed, clips and rows that could not be used, and a judge that did not answer."""
    tables: dict[str, Table] = field(default_factory=dict)
    report: Path | None = None
    """None after a dry run, if no run finished, and on every rank but the first."""


def study(
    name: str | Path,
    corpus: str | Path,
    output: str | Path,
    *,
    only: Sequence[str] = (),
    folds: Sequence[str] = (),
    seeds: Sequence[int] = (),
    minutes: float | None = None,
    overrides: Overrides = (),
    paraphrases: str | Path | None = None,
    edits: str | Path | None = None,
    tokenize: str | None = None,
    judge: str | None = None,
    base_url: str | None = None,
    dry_run: bool = False,
    layout: str | None = None,
    fps: float | None = None,
) -> Study:
    """Train every run that is not finished, and write the report. Called again, it resumes."""
    design, folder = _adjusted(load_design(name), seeds, minutes), Path(output)
    llm = judge_named(judge, base_url)
    table = read_corpus(corpus, layout, fps)
    publication, on_corpus = _publication(design, table)
    tokenize = tokenize or (publication and publication.tokenize) or None
    check_tokenizer(tokenize)
    settings = parse_overrides(overrides)
    files = (Path(path) if path else None for path in (paraphrases, edits))
    plan = Planner(design, table, folder, settings, *files).plan(only, folds)
    report.check_folder(folder)
    notes = on_corpus + _on_settings(design, settings, publication, tokenize) + plan.notes
    if dry_run:
        return Study(_estimated(plan), notes)

    left_out = [f"Left out, {problem}" for problem in table.problems]
    if ranks.rank() == 0:
        for remark in notes + left_out:
            say(remark)
    plan.check_files()
    report.claim_folder(folder)
    failed = runner.carry_out(plan.trials)
    runs = [StudyRun(*trial.key, trial.folder, trial not in failed) for trial in plan.trials]
    failures = [f"Failed ({trial}): {cause}" for trial, cause in failed.items()] + left_out
    outcomes = _outcomes(plan, design) if ranks.rank() == 0 else []
    if not outcomes:
        return Study(runs, notes, failures)

    statistics = Statistics(outcomes, tokenize, publication.ending if publication else "")
    findings, judged = Findings(design, statistics, publication), []
    try:
        judged = [judge_table(findings, llm)] if llm else []
    except SignloomError as error:
        failures.append(f"The judge's table is missing. {error}")
    tables = report.write_report(folder, findings, report.about(table), notes + failures, judged)
    failures += sorted({f"Left out, {each}" for outcome in outcomes for each in outcome.problems})
    return Study(runs, notes, failures, {t.name: t for t in tables}, folder / report.PAGE)


def _adjusted(design: Design, seeds: Sequence[int], minutes: float | None) -> Design:
    changes = {
        "seeds": tuple(dict.fromkeys(seeds or design.seeds)),
        "minutes": design.minutes if minutes is None else minutes,
    }
    return Design.parse(dict(design) | changes, "the options")


def _publication(design: Design, corpus: Corpus) -> tuple[Publication | None, list[str]]:
    if not design.published:
        return None, []
    for key, publication in design.published.items():
        if (public := PUBLIC_CORPORA[key]).matches(corpus.clips):
            return publication, [f"The table has the signers and size of {public.title}."]
    titles = " or ".join(PUBLIC_CORPORA[key].title for key in design.published)
    return None, [f"This is not the whole of {titles}, so no published figure is shown."]


def _on_settings(
    design: Design, settings: dict[str, object], paper: Publication | None, tokenize: str | None
) -> list[str]:
    notes = []
    if paper and paper.ending:
        notes.append(
            f'As in most papers on this corpus, "{paper.ending}" is added to every sentence, which '
            f"raises the scores. The tokenizer is {tokenize or 'the usual one'}."
        )
    if design.minutes:
        notes.append(f"Each run's steps were fitted into the same time: {design.minutes:g} min.")
    if settings:
        listed = ", ".join(f"{key}={value}" for key, value in settings.items())
        notes.append(f"Set for every condition: {listed}.")
    return notes


def _estimated(plan: Plan) -> list[StudyRun]:
    runs = {t: StudyRun(*t.key, t.folder, runner.is_finished(t)) for t in plan.trials}
    minutes = estimate_minutes([trial for trial, run in runs.items() if not run.finished])
    return [replace(run, estimated_minutes=minutes.get(trial)) for trial, run in runs.items()]


def _outcomes(plan: Plan, design: Design) -> list[Outcome]:
    trials = []
    for trial in plan.trials + plan.others:
        with suppress(SignloomError):  # A run with other settings is no part of this report.
            trials += [trial] * runner.is_finished(trial)
    trials.sort(key=lambda trial: list(design.conditions).index(trial.condition))
    return [Outcome.load(trial.folder) for trial in trials]
