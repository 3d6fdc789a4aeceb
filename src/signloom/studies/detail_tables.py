"""A report's listings: example translations, the conditions and every run."""

from pathlib import Path

from signloom.files import digest
from signloom.studies import parts
from signloom.studies.design import dotted
from signloom.studies.findings import Findings
from signloom.studies.score_tables import metric_cells
from signloom.studies.table import Number, Row, Table

EXAMPLES = 10


def examples(findings: Findings) -> Table:
    statistics = findings.statistics
    first_runs = {fold: findings.first_runs(fold) for fold in statistics.folds}
    most = max(first_runs.values(), key=len).keys()
    folds = [fold for fold in statistics.folds if first_runs[fold].keys() == most]
    pool = [
        (fold, index, clip)
        for fold in folds
        for index, clip in enumerate(statistics.clips[fold])
        if parts.tested(clip)
    ]
    rows: list[Row] = []
    for fold, index, clip in sorted(pool, key=lambda each: digest(each[2].id))[:EXAMPLES]:
        texts = {"Reference": clip.reference}
        for name, key in first_runs[fold].items():
            texts[findings.design.label(name)] = statistics.hypotheses(*key)[index]
        about: Row = {"Clip": clip.id, "Signer": clip.signer}
        rows += [about | {"By": by, "Sentence": text} for by, text in texts.items()]
    note = "Test clips drawn at random, not chosen, with each condition's first seed."
    return Table("examples", "Example translations", note, rows)


def definitions(findings: Findings) -> Table:
    rows: list[Row] = []
    for name in findings.conditions:
        condition = findings.design.conditions[name]
        changes = [f"{key}={value}" for key, value in dotted(condition.set)]
        changes += ["--paraphrases"] * condition.paraphrases + ["--edits"] * condition.edits
        row: Row = {"Condition": findings.design.label(name), "Name": name}
        rows.append(
            row | {"Recipe": Path(condition.recipe).name, "With": ", ".join(changes) or None}
        )
    note = "Each run's folder has all its settings in recipe.toml."
    return Table("conditions", "Conditions", note, rows)


def runs(findings: Findings) -> Table:
    rows: list[Row] = [
        {
            "Condition": outcome.condition,
            "Fold": outcome.fold,
            "Seed": Number(outcome.seed, "d"),
            "Steps": Number(outcome.curves[-1]["step"] if outcome.curves else 0, "d"),
            "Minutes": None if outcome.minutes is None else Number(outcome.minutes, ".1f"),
            **metric_cells(findings.statistics.run_scores(key)[None]),
        }
        for key, outcome in findings.statistics.outcomes.items()
    ]
    note = "Minutes are for loading, training and scoring, and unknown for a resumed run."
    return Table("runs", "Every run", note, rows)
