"""The tables of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from signloom.evaluation.metrics import METRICS, Array
from signloom.evaluation.significance import Comparison
from signloom.files import digest
from signloom.studies import statistics as parts
from signloom.studies.design import Design, Figure, Metric, Publication, TableChoice, dotted
from signloom.studies.statistics import Statistics
from signloom.studies.table import Cell, Number, Table

SHOWN: tuple[Metric, ...] = get_args(Metric)
AVERAGE = "Average"
EXAMPLES = 10
WITHIN_NOISE = "within the noise"
SPREAD = "± is the standard deviation over seeds."
Row = dict[str, Cell]


@dataclass(frozen=True)
class Findings:
    design: Design
    statistics: Statistics
    publication: Publication | None

    @property
    def conditions(self) -> list[str]:
        finished = {condition for condition, *_ in self.statistics.outcomes}
        return [name for name in self.design.conditions if name in finished]

    def folds_of(self, condition: str) -> list[str]:
        return [fold for fold in self.statistics.folds if self.statistics.seeds(condition, [fold])]

    def headline(self, scores: Array) -> list[float]:
        """The study's metric for each seed."""
        return [float(row[list(METRICS).index(self.design.metric)]) for row in scores]

    def main_tables(self) -> list[Table]:
        chosen, tables = dict(self.design.tables), []
        listed = {name for table in chosen.values() for name in table.conditions}
        if not listed.issuperset(self.conditions):
            chosen["scores"] = TableChoice(title="Scores", conditions=tuple(self.conditions))
        for name, choice in chosen.items():
            conditions = [each for each in choice.conditions if each in self.conditions]
            run_on = {fold for condition in conditions for fold in self.folds_of(condition)}
            wanted = run_on.intersection(choice.folds) if choice.folds else run_on
            folds = [fold for fold in self.statistics.folds if fold in wanted]
            tables.append(self._scores(name, choice.title, conditions, folds))
            tables.append(self._changes(name, conditions, folds))
        return [table for table in tables if table.rows]

    def _scores(self, name: str, title: str, conditions: list[str], folds: list[str]) -> Table:
        rows: list[Row] = []
        for group, members in _groups(folds):
            for condition in conditions:
                if len(scores := self.statistics.scores(condition, members)):
                    row: Row = {"Fold": group, "Condition": self.design.label(condition)}
                    row |= {"Seeds": Number(len(scores), "d"), **_metrics(scores)}
                    figures = self.published(condition, members)
                    row |= {
                        f"Published {METRICS[m]}": Number(figures[m]) if m in figures else None
                        for m in SHOWN
                    }
                    rows.append(row)
        note = f"Scores on the test clips, from 0 to 100. {SPREAD}"
        if self.publication:
            note += f" The published figures are not from this study: {self.publication.source}."
        return Table(name, title, note, rows)

    def published(self, condition: str, folds: Sequence[str]) -> dict[Figure, float]:
        """Only for the very folds that the paper used."""
        figures = self.publication.figures.get(condition, {}) if self.publication else {}
        if len(folds) == 1:
            return figures.get(folds[0], {})
        return figures["average"] if figures.keys() == {*folds, "average"} else {}

    def _changes(self, name: str, conditions: list[str], folds: list[str]) -> Table:
        rows: list[Row] = []
        metric, baseline = self.design.metric, conditions[0] if conditions else ""
        for group, members in _groups(folds):
            for condition in conditions[1:]:
                if found := self.statistics.compare(baseline, condition, members):
                    seeds = [len(self.statistics.seeds(c, members)) for c in (baseline, condition)]
                    row: Row = {"Fold": group, "Condition": self.design.label(condition)}
                    row |= _comparison(f"{METRICS[metric]} change", found[metric], max(seeds))
                    other = "bleu4" if metric == "chrf" else "chrf"
                    row[f"{METRICS[other]} change"] = Number(found[other].difference, "+.2f")
                    row[f"{METRICS[other]} verdict"] = _verdict(found[other], max(seeds))
                    rows.append(row)
        note = (
            "A paired bootstrap over test sentences, widened by the spread between seeds. "
            "It speaks of these signers only, and p is not corrected for the number of rows."
        )
        title = f"Change from the baseline ({baseline and self.design.label(baseline)})"
        return Table(f"{name}-changes", title, note, rows)

    def seen_and_unseen(self) -> Table:
        statistics, metric, rows = self.statistics, self.design.metric, []
        sides = {"Seen": parts.seen_signer, "Unseen": parts.unseen_signer}
        for condition in self.conditions:
            folds = [
                fold
                for fold in self.folds_of(condition)
                if all(statistics.count([fold], part) for part in sides.values())
            ]
            if folds and (seeds := statistics.seeds(condition, folds)):
                row = self._parts(condition, folds, sides)
                gap = statistics.signer_gap(condition, folds)[metric]
                rows.append(row | _comparison("Gap", gap, len(seeds)))
        note = (
            f"{METRICS[metric]}, averaged over folds. Seen signers are in training, but the clips "
            "scored here were used neither to train nor to choose weights. The two sides are "
            "different clips, so their sentences add to the gap as well."
        )
        return Table("seen-unseen", "Seen and unseen signers", note, rows)

    def new_sentences(self) -> Table:
        sides = {"All": parts.tested, "Not in training": parts.new_sentence}
        rows = [self._parts(name, self.folds_of(name), sides) for name in self.conditions]
        note = (
            f"{METRICS[self.design.metric]}, averaged over folds, with and without the test "
            "sentences that also occur in training. A model can recall those."
        )
        return Table("new-sentences", "Sentences that are not in training", note, rows)

    def _parts(self, condition: str, folds: list[str], sides: Mapping[str, parts.Part]) -> Row:
        row: Row = {"Condition": self.design.label(condition), "Folds": Number(len(folds), "d")}
        for side, part in sides.items():
            values = self.headline(self.statistics.scores(condition, folds, part))
            row[f"{side}: clips"] = Number(self.statistics.count(folds, part), "d")
            row[side] = Number.over_seeds(values) if values else None
        return row

    def examples(self) -> Table:
        statistics = self.statistics
        most = max(map(self._conditions_on, statistics.folds), key=len)
        folds = [fold for fold in statistics.folds if self._conditions_on(fold) == most]
        pool = [
            (fold, index, clip)
            for fold in folds
            for index, clip in enumerate(statistics.clips[fold])
            if parts.tested(clip)
        ]
        rows: list[Row] = []
        for fold, index, clip in sorted(pool, key=lambda each: digest(each[2].id))[:EXAMPLES]:
            texts = {"Reference": clip.reference}
            for name in most:
                seed = statistics.seeds(name, [fold])[0]
                texts[self.design.label(name)] = statistics.hypotheses(name, fold, seed)[index]
            about: Row = {"Clip": clip.id, "Signer": clip.signer}
            rows += [about | {"By": by, "Sentence": text} for by, text in texts.items()]
        note = "Test clips drawn at random, not chosen, with each condition's first seed."
        return Table("examples", "Example translations", note, rows)

    def _conditions_on(self, fold: str) -> list[str]:
        return [name for name in self.conditions if fold in self.folds_of(name)]

    def definitions(self) -> Table:
        rows: list[Row] = []
        for name in self.conditions:
            condition = self.design.conditions[name]
            changes = [f"{key}={value}" for key, value in dotted(condition.set)]
            changes += ["--paraphrases"] * condition.paraphrases + ["--edits"] * condition.edits
            row: Row = {"Condition": self.design.label(name), "Name": name}
            rows.append(
                row | {"Recipe": Path(condition.recipe).name, "With": ", ".join(changes) or None}
            )
        note = "Each run's folder has all its settings in recipe.toml."
        return Table("conditions", "Conditions", note, rows)

    def runs(self) -> Table:
        rows: list[Row] = [
            {
                "Condition": outcome.condition,
                "Fold": outcome.fold,
                "Seed": Number(outcome.seed, "d"),
                "Steps": Number(outcome.curves[-1]["step"] if outcome.curves else 0, "d"),
                "Minutes": None if outcome.minutes is None else Number(outcome.minutes, ".1f"),
                **_metrics(self.statistics.run_scores(key)[None]),
            }
            for key, outcome in self.statistics.outcomes.items()
        ]
        note = "Minutes are for loading, training and scoring, and unknown for a resumed run."
        return Table("runs", "Every run", note, rows)


def _groups(folds: list[str]) -> list[tuple[str, list[str]]]:
    return [(AVERAGE, folds)] * (len(folds) > 1) + [(fold, [fold]) for fold in folds]


def _metrics(scores: Array) -> Row:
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
    if comparison.within_noise:
        return WITHIN_NOISE
    return ("better" if comparison.difference > 0 else "worse") + " with this seed" * (seeds == 1)
