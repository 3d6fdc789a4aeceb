"""The `study` verb: plan the runs, train those that are unfinished, and write the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from signloom import ranks
from signloom.corpus.clip import Corpus
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.evaluation.judge import judge_named
from signloom.evaluation.metrics import check_tokenizer
from signloom.progress import counted, say
from signloom.settings import Overrides, parse_overrides
from signloom.studies import report, runner
from signloom.studies.design import Design, Publication, load_design
from signloom.studies.folds import Folds, corpus_name
from signloom.studies.plan import Planner, Trial, estimate_minutes
from signloom.studies.published import publication_for
from signloom.studies.results import OUTCOME, Outcome, Results
from signloom.studies.table_formats import Table
from signloom.studies.tables import judge_table
from signloom.training.recipe import built_in_recipes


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
    corpus: str | Path | Sequence[str | Path],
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
    overwrite: bool = False,
) -> Study:
    """Train every run that is not finished, and write the report. Called again, it resumes.

    Given several tables as `corpus`, each is one fold.
    """
    design, folder = _with_options(load_design(name), seeds, minutes), Path(output)
    llm = judge_named(judge, base_url)
    paths = [corpus] if isinstance(corpus, str | Path) else corpus
    if not (corpora := [read_corpus(path, layout, fps) for path in dict.fromkeys(paths)]):
        raise UsageError("A study needs a table of clips.")
    publication, notes = publication_for(design, [c for each in corpora for c in each.clips])
    tokenize = tokenize or (publication and publication.tokenize) or None
    check_tokenizer(tokenize)
    settings = parse_overrides(overrides)
    paraphrases, edits = (Path(path) if path else None for path in (paraphrases, edits))
    known_folds = Folds(design, corpora)
    design = _with_tables_folds(design, known_folds)
    planner = Planner(design, known_folds, folder, settings, paraphrases, edits, layout, fps)
    trials, plan_notes = planner.plan(only, folds)
    report.check_folder(folder, design, overwrite)
    notes += _notes_on_settings(design, settings, publication, tokenize) + plan_notes
    if planner.built_in != built_in_recipes():
        notes.append(
            "The study keeps the recipes that it began with. The built-in ones have changed."
        )
    if dry_run:
        return Study(_estimated(trials), notes)

    left_out = _left_out(corpora, trials)
    if ranks.rank() == 0:
        if any(folder.glob("runs/*")):
            say(f"Resuming the study in {folder}, with the recipes that are stored there.")
        for remark in notes + left_out:
            say(remark)
    for trial in trials:  # Working out an identity refuses paraphrases and edits that do not fit.
        _ = trial.run.identity
    report.claim_folder(folder)
    failed = runner.carry_out(trials)
    runs = [StudyRun(*trial.key, trial.folder, trial not in failed) for trial in trials]
    failures = [f"Failed ({trial}): {cause}" for trial, cause in failed.items()] + left_out
    outcomes, others = _finished_runs(planner) if ranks.rank() == 0 else ([], [])
    if not outcomes:
        return Study(runs, notes, failures)

    for remark in others:
        say(remark)
    notes += others
    results, judged = Results(design, outcomes, publication, tokenize), []
    try:
        judged = [judge_table(results, llm)] if llm else []
    except SignloomError as error:
        failures.append(f"The judge's table is missing. {error}")
    tables = report.write_report(folder, results, describe(corpora), notes + failures, judged)
    failures += sorted({f"Left out, {each}" for outcome in outcomes for each in outcome.problems})
    return Study(runs, notes, failures, {t.name: t for t in tables}, folder / report.PAGE)


def describe(corpora: Sequence[Corpus]) -> str:
    def size(corpus: Corpus) -> str:
        is_synthetic = (corpus.path.parent / "SYNTHETIC.txt").exists()
        return counted(len(corpus.clips), "synthetic clip" if is_synthetic else "clip")

    return "; ".join(f"{corpus_name(each)}, {size(each)}" for each in corpora)


def _with_options(design: Design, seeds: Sequence[int], minutes: float | None) -> Design:
    changes = {
        "seeds": tuple(dict.fromkeys(seeds or design.seeds)),
        "minutes": design.minutes if minutes is None else minutes,
    }
    return Design.parse(dict(design) | changes, "the options")


def _with_tables_folds(design: Design, folds: Folds) -> Design:
    """A table may ask for "each-signer" or "split". The report needs the folds that these mean."""
    tables = {
        name: table.model_copy(update={"folds": tuple(f.name for f in folds.named(table.folds))})
        for name, table in design.tables.items()
        if table.folds
    }
    return design.model_copy(update={"tables": design.tables | tables})


def _notes_on_settings(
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


def _left_out(corpora: list[Corpus], trials: list[Trial]) -> list[str]:
    rows = [
        f"{problem} (in {each.path})" if len(corpora) > 1 else problem
        for each in corpora
        for problem in each.problems
    ]
    rows += dict.fromkeys(p for trial in trials for p in trial.run.split.extra.problems)
    return [f"Left out, {row}" for row in rows]


def _estimated(trials: list[Trial]) -> list[StudyRun]:
    runs = {t: StudyRun(*t.key, t.folder, runner.is_finished(t)) for t in trials}
    minutes = estimate_minutes([trial for trial, run in runs.items() if not run.finished])
    return [replace(run, estimated_minutes=minutes.get(trial)) for trial, run in runs.items()]


def _finished_runs(planner: Planner) -> tuple[list[Outcome], list[str]]:
    """Every run in the folder that this call could have made, and a note on any others.

    So --only, --fold and --seed choose what is trained, and cut nothing out of the report.
    """
    conditions, outcomes, others = list(planner.design.conditions), [], []
    for path in sorted(planner.folder.glob(f"runs/*/*/seed-*/{OUTCOME}")):
        outcome = Outcome.load(path.parent)
        if outcome.condition not in conditions:
            continue
        try:
            fold = planner.folds.named([outcome.fold])[0]
            trial = planner.trial(outcome.condition, fold, outcome.seed)
            if trial.folder == path.parent and runner.is_finished(trial):
                outcomes.append(outcome)
        except SignloomError:
            others.append(path.parent.relative_to(planner.folder).as_posix())
    outcomes.sort(key=lambda each: (each.fold, conditions.index(each.condition), each.seed))
    if not others:
        return outcomes, []
    return outcomes, [
        f"The report leaves out {counted(len(others), 'finished run')} with other settings or "
        f"files than this call's, such as {others[0]}."
    ]
