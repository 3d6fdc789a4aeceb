"""What a report is about: the conditions that have finished runs, and a paper's figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from signloom.evaluation.metrics import METRICS, Array
from signloom.studies.design import Design, Figure, Publication
from signloom.studies.statistics import Statistics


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

    def first_runs(self, fold: str) -> dict[str, tuple[str, str, int]]:
        """For each condition that was run on the fold, the key of its first seed's run."""
        seeds = {name: self.statistics.seeds(name, [fold]) for name in self.conditions}
        return {name: (name, fold, each[0]) for name, each in seeds.items() if each}

    def headline(self, scores: Array) -> list[float]:
        """The study's metric for each seed."""
        return [float(row[list(METRICS).index(self.design.metric)]) for row in scores]

    def published(self, condition: str, folds: Sequence[str]) -> dict[Figure, float]:
        """Only for the very folds that the paper used."""
        figures = self.publication.figures.get(condition, {}) if self.publication else {}
        if len(folds) == 1:
            return figures.get(folds[0], {})
        return figures["average"] if figures.keys() == {*folds, "average"} else {}
