"""A report's tables: scores, their differences, an LLM's judgement, examples and every run."""

from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from signloom.evaluation.judge import Preference, judge_pair, judge_translations
from signloom.evaluation.metrics import METRICS, Array
from signloom.evaluation.significance import Comparison, verdict
from signloom.files import digest
from signloom.llm.client import Llm
from signloom.studies.design import Metric, TableChoice, dotted
from signloom.studies.results import (
    Results,
    Subset,
    new_sentence,
    seen_signer,
    tested,
    unseen_signer,
)
from signloom.studies.table_formats import Number, Row, Table

SHOWN: tuple[Metric, ...] = get_args(Metric)
AVERAGE = "Average"
EXAMPLES = 10


def main_tables(results: Results) -> list[Table]:
    chosen, tables = dict(results.design.tables), []
    listed = {name for table in chosen.values() for name in table.conditions}
    if not listed.issuperset(results.conditions):
        chosen["scores"] = TableChoice(title="Scores", conditions=tuple(results.conditions))
    for name, choice in chosen.items():
        conditions = [each for each in choice.conditions if each in results.conditions]
        run_on = {fold for condition in conditions for fold in results.folds_of(condition)}
        wanted = run_on.intersection(choice.folds) if choice.folds else run_on
        folds = [fold for fold in results.folds if fold in wanted]
        tables.append(_scores(results, name, choice.title, conditions, folds))
        tables.append(_changes(results, name, conditions, folds))
    return [table for table in tables if table.rows]


def _scores(
    results: Results, name: str, title: str, conditions: list[str], folds: list[str]
) -> Table:
    rows: list[Row] = []
    for group, members in _groups(folds):
        for condition in conditions:
            if len(scores := results.scores(condition, members)):
                row: Row = {"Fold": group, "Condition": results.design.label(condition)}
                row |= {"Seeds": Number(len(scores), "d"), **_metric_cells(scores)}
                figures = results.published(condition, members)
                row |= {
                    f"Published {METRICS[m]}": Number(figures[m]) if m in figures else None
                    for m in SHOWN
                }
                rows.append(row)
    note = (
        f"Scores on the test clips, from 0 to 100. {METRICS['exact']} is the share of whole "
        "sentences that are right. ± is the standard deviation over seeds."
    )
    if results.publication:
        note += f" The published figures are not from this study: {results.publication.source}."
    return Table(name, title, note, rows)


def _changes(results: Results, name: str, conditions: list[str], folds: list[str]) -> Table:
    rows: list[Row] = []
    metric, baseline = results.design.metric, conditions[0] if conditions else ""
    for group, members in _groups(folds):
        for condition in conditions[1:]:
            if found := results.compare(baseline, condition, members):
                seeds = [len(results.seeds(c, members)) for c in (baseline, condition)]
                row: Row = {"Fold": group, "Condition": results.design.label(condition)}
                row |= _comparison(f"{METRICS[metric]} change", found[metric], max(seeds))
                other = "bleu4" if metric == "chrf" else "chrf"
                row[f"{METRICS[other]} change"] = Number(found[other].difference, "+.2f")
                row[f"{METRICS[other]} verdict"] = _verdict(found[other], max(seeds))
                rows.append(row)
    note = (
        "A paired bootstrap over test sentences, widened by the spread between seeds. "
        "It speaks of these signers only, and p is not corrected for the number of rows."
    )
    title = f"Change from the baseline ({baseline and results.design.label(baseline)})"
    return Table(f"{name}-changes", title, note, rows)


def seen_and_unseen(results: Results) -> Table:
    metric, rows = results.design.metric, []
    sides = {"Seen": seen_signer, "Unseen": unseen_signer}
    for condition in results.conditions:
        folds = [
            fold
            for fold in results.folds_of(condition)
            if all(results.count([fold], subset) for subset in sides.values())
        ]
        if folds and (seeds := results.seeds(condition, folds)):
            row = _subset_scores(results, condition, folds, sides)
            gap = results.signer_gap(condition, folds)[metric]
            rows.append(row | _comparison("Gap", gap, len(seeds)))
    note = (
        f"{METRICS[metric]}, averaged over folds. Seen signers are in training, but the clips "
        "scored here were used neither to train nor to choose weights. The two sides are "
        "different clips, so their sentences add to the gap as well."
    )
    return Table("seen-unseen", "Seen and unseen signers", note, rows)


def new_sentences(results: Results) -> Table:
    sides = {"All": tested, "Not in training": new_sentence}
    rows = [
        _subset_scores(results, name, results.folds_of(name), sides) for name in results.conditions
    ]
    note = (
        f"{METRICS[results.design.metric]}, averaged over folds, with and without the test "
        "sentences that also occur in training. A model can recall those."
    )
    return Table("new-sentences", "Sentences that are not in training", note, rows)


def _subset_scores(
    results: Results, condition: str, folds: list[str], sides: Mapping[str, Subset]
) -> Row:
    row: Row = {"Condition": results.design.label(condition), "Folds": Number(len(folds), "d")}
    for side, subset in sides.items():
        values = results.headline(results.scores(condition, folds, subset))
        row[f"{side}: clips"] = Number(results.count(folds, subset), "d")
        row[side] = Number.over_seeds(values) if values else None
    return row


def _groups(folds: list[str]) -> list[tuple[str, list[str]]]:
    single = [(fold, [fold]) for fold in folds]
    return [(AVERAGE, folds), *single] if len(folds) > 1 else single


def _metric_cells(scores: Array) -> Row:
    """From (seeds, METRICS)."""
    columns = dict(zip(METRICS, scores.T.tolist(), strict=True))
    return {METRICS[metric]: Number.over_seeds(columns[metric]) for metric in SHOWN}


def _comparison(title: str, comparison: Comparison, seeds: int) -> Row:
    return {
        title: Number(comparison.difference, "+.2f"),
        "95% from": Number(comparison.low, "+.2f"),
        "95% to": Number(comparison.high, "+.2f"),
        "p": Number(comparison.p_value, ".3f"),
        "Verdict": _verdict(comparison, seeds),
    }


def _verdict(comparison: Comparison, seeds: int) -> str:
    return verdict(comparison.difference, comparison.within_noise, one_seed=seeds == 1)


def judge_table(results: Results, llm: Llm) -> Table:
    """One seed a condition: more would cost more, and repeat the same sentences."""
    baseline = results.conditions[0]
    rows, warnings = [], set()
    for fold in results.folds:
        clips = results.clips[fold]
        references, outputs = [[clip.reference for clip in clips if tested(clip)]], {}
        for name, key in results.first_runs(fold).items():
            pairs = zip(clips, results.hypotheses(*key), strict=True)
            outputs[name] = [text for clip, text in pairs if tested(clip)]
            paraphraser = results.outcomes[key].paraphraser
            marks = judge_translations(llm, outputs[name], references, paraphraser)
            marks.require(f"{name} on {fold}")
            warnings.add(marks.warning or "")
            row: Row = {
                "Fold": fold,
                "Condition": results.design.label(name),
                "Judged": Number(marks.judged, "d"),
                "Failed": Number(marks.failed, "d"),
                "Fidelity": _number(marks.fidelity),
                "Language quality": _number(marks.language_quality),
                "Fluent but wrong": _number(marks.fluent_but_wrong, ".1%"),
            }
            if name != baseline and baseline in outputs:
                choice = judge_pair(llm, outputs[baseline], outputs[name], references)
                choice.require(f"{name} against {baseline} on {fold}")
                row |= _preference(choice)
            published = results.published(name, [fold]).get("fidelity")
            rows.append(row | {"Published fidelity": _number(published)})
    note = (
        f"Marks from 0 to 10 by {llm.name}, for each condition's first seed. The baseline is "
        f"{results.design.label(baseline)}; a side is preferred only if it wins in both orders."
    )
    if results.publication:
        note += (
            f" Published figures are from another judge and prompt: {results.publication.source}."
        )
    return Table("judge", "An LLM's judgement", " ".join([note, *sorted(warnings)]).strip(), rows)


def _preference(choice: Preference) -> Row:
    assert choice.first is not None and choice.second is not None
    return {
        "Preferred": Number(choice.second, ".1%"),
        "Baseline preferred": Number(choice.first, ".1%"),
        "Verdict": verdict(choice.second - choice.first, choice.within_noise, one_seed=True),
    }


def _number(value: float | None, form: str = ".2f") -> Number | None:
    return None if value is None else Number(value, form)


def examples(results: Results) -> Table:
    first_runs = {fold: results.first_runs(fold) for fold in results.folds}
    most_conditions = max(first_runs.values(), key=len).keys()
    folds = [fold for fold in results.folds if first_runs[fold].keys() == most_conditions]
    pool = [
        (fold, index, clip)
        for fold in folds
        for index, clip in enumerate(results.clips[fold])
        if tested(clip)
    ]
    rows: list[Row] = []
    for fold, index, clip in sorted(pool, key=lambda each: digest(each[2].id))[:EXAMPLES]:
        texts = {"Reference": clip.reference}
        for name, key in first_runs[fold].items():
            texts[results.design.label(name)] = results.hypotheses(*key)[index]
        about: Row = {"Clip": clip.id, "Signer": clip.signer}
        rows += [about | {"By": by, "Sentence": text} for by, text in texts.items()]
    note = "Test clips drawn at random, not chosen, with each condition's first seed."
    return Table("examples", "Example translations", note, rows)


def definitions(results: Results) -> Table:
    rows: list[Row] = []
    for name in results.conditions:
        condition = results.design.conditions[name]
        changes = [f"{key}={value}" for key, value in dotted(condition.set)]
        changes += ["--paraphrases"] * condition.paraphrases + ["--edits"] * condition.edits
        changes += [f"--extra {table}" for table in condition.extra]
        row: Row = {"Condition": results.design.label(name), "Name": name}
        rows.append(
            row | {"Recipe": Path(condition.recipe).name, "With": ", ".join(changes) or None}
        )
    note = "Each run's folder has all its settings in recipe.toml."
    return Table("conditions", "Conditions", note, rows)


def runs(results: Results) -> Table:
    rows: list[Row] = [
        {
            "Condition": outcome.condition,
            "Fold": outcome.fold,
            "Seed": Number(outcome.seed, "d"),
            "Steps": Number(outcome.curves[-1]["step"] if outcome.curves else 0, "d"),
            "Minutes": None if outcome.minutes is None else Number(outcome.minutes, ".1f"),
            **_metric_cells(results.run_scores(key)[None]),
        }
        for key, outcome in results.outcomes.items()
    ]
    note = "Minutes are for loading, training and scoring, and unknown for a resumed run."
    return Table("runs", "Every run", note, rows)
