"""A report's tables of scores, and of the differences between them."""

from collections.abc import Mapping
from typing import get_args

from signloom.evaluation.metrics import METRICS, Array
from signloom.evaluation.significance import Comparison, verdict
from signloom.studies import parts
from signloom.studies.design import Metric, TableChoice
from signloom.studies.findings import Findings
from signloom.studies.table import Number, Row, Table

SHOWN: tuple[Metric, ...] = get_args(Metric)
AVERAGE = "Average"


def main_tables(findings: Findings) -> list[Table]:
    chosen, tables = dict(findings.design.tables), []
    listed = {name for table in chosen.values() for name in table.conditions}
    if not listed.issuperset(findings.conditions):
        chosen["scores"] = TableChoice(title="Scores", conditions=tuple(findings.conditions))
    for name, choice in chosen.items():
        conditions = [each for each in choice.conditions if each in findings.conditions]
        run_on = {fold for condition in conditions for fold in findings.folds_of(condition)}
        wanted = run_on.intersection(choice.folds) if choice.folds else run_on
        folds = [fold for fold in findings.statistics.folds if fold in wanted]
        tables.append(_scores(findings, name, choice.title, conditions, folds))
        tables.append(_changes(findings, name, conditions, folds))
    return [table for table in tables if table.rows]


def _scores(
    findings: Findings, name: str, title: str, conditions: list[str], folds: list[str]
) -> Table:
    rows: list[Row] = []
    for group, members in _groups(folds):
        for condition in conditions:
            if len(scores := findings.statistics.scores(condition, members)):
                row: Row = {"Fold": group, "Condition": findings.design.label(condition)}
                row |= {"Seeds": Number(len(scores), "d"), **metric_cells(scores)}
                figures = findings.published(condition, members)
                row |= {
                    f"Published {METRICS[m]}": Number(figures[m]) if m in figures else None
                    for m in SHOWN
                }
                rows.append(row)
    note = "Scores on the test clips, from 0 to 100. ± is the standard deviation over seeds."
    if findings.publication:
        note += f" The published figures are not from this study: {findings.publication.source}."
    return Table(name, title, note, rows)


def _changes(findings: Findings, name: str, conditions: list[str], folds: list[str]) -> Table:
    rows: list[Row] = []
    metric, baseline = findings.design.metric, conditions[0] if conditions else ""
    for group, members in _groups(folds):
        for condition in conditions[1:]:
            if found := findings.statistics.compare(baseline, condition, members):
                seeds = [len(findings.statistics.seeds(c, members)) for c in (baseline, condition)]
                row: Row = {"Fold": group, "Condition": findings.design.label(condition)}
                row |= _comparison(f"{METRICS[metric]} change", found[metric], max(seeds))
                other = "bleu4" if metric == "chrf" else "chrf"
                row[f"{METRICS[other]} change"] = Number(found[other].difference, "+.2f")
                row[f"{METRICS[other]} verdict"] = _verdict(found[other], max(seeds))
                rows.append(row)
    note = (
        "A paired bootstrap over test sentences, widened by the spread between seeds. "
        "It speaks of these signers only, and p is not corrected for the number of rows."
    )
    title = f"Change from the baseline ({baseline and findings.design.label(baseline)})"
    return Table(f"{name}-changes", title, note, rows)


def seen_and_unseen(findings: Findings) -> Table:
    statistics, metric, rows = findings.statistics, findings.design.metric, []
    sides = {"Seen": parts.seen_signer, "Unseen": parts.unseen_signer}
    for condition in findings.conditions:
        folds = [
            fold
            for fold in findings.folds_of(condition)
            if all(statistics.count([fold], part) for part in sides.values())
        ]
        if folds and (seeds := statistics.seeds(condition, folds)):
            row = _parts(findings, condition, folds, sides)
            gap = statistics.signer_gap(condition, folds)[metric]
            rows.append(row | _comparison("Gap", gap, len(seeds)))
    note = (
        f"{METRICS[metric]}, averaged over folds. Seen signers are in training, but the clips "
        "scored here were used neither to train nor to choose weights. The two sides are "
        "different clips, so their sentences add to the gap as well."
    )
    return Table("seen-unseen", "Seen and unseen signers", note, rows)


def new_sentences(findings: Findings) -> Table:
    sides = {"All": parts.tested, "Not in training": parts.new_sentence}
    rows = [_parts(findings, name, findings.folds_of(name), sides) for name in findings.conditions]
    note = (
        f"{METRICS[findings.design.metric]}, averaged over folds, with and without the test "
        "sentences that also occur in training. A model can recall those."
    )
    return Table("new-sentences", "Sentences that are not in training", note, rows)


def _parts(
    findings: Findings, condition: str, folds: list[str], sides: Mapping[str, parts.Part]
) -> Row:
    row: Row = {"Condition": findings.design.label(condition), "Folds": Number(len(folds), "d")}
    for side, part in sides.items():
        values = findings.headline(findings.statistics.scores(condition, folds, part))
        row[f"{side}: clips"] = Number(findings.statistics.count(folds, part), "d")
        row[side] = Number.over_seeds(values) if values else None
    return row


def _groups(folds: list[str]) -> list[tuple[str, list[str]]]:
    return [(AVERAGE, folds)] * (len(folds) > 1) + [(fold, [fold]) for fold in folds]


def metric_cells(scores: Array) -> Row:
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
