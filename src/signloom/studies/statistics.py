"""Scores over seeds and folds, and whether their differences stand out from the noise."""

from collections.abc import Sequence

import numpy as np

from signloom.evaluation.metrics import Array, Scorer, choose_tokenizer
from signloom.evaluation.scores import ScoredRun
from signloom.evaluation.significance import Comparison, compare
from signloom.studies.outcome import Outcome, Translation
from signloom.studies.parts import Part, seen_signer, tested, unseen_signer


class Statistics:
    """A score on several folds is the mean of the folds' scores, as in the papers."""

    def __init__(self, outcomes: Sequence[Outcome], tokenize: str | None, ending: str) -> None:
        self.outcomes = {(o.condition, o.fold, o.seed): o for o in outcomes}
        self.folds = list(dict.fromkeys(outcome.fold for outcome in outcomes))
        self.clips = {fold: _common([o for o in outcomes if o.fold == fold]) for fold in self.folds}
        """For each fold, the clips that all its runs translated."""
        references = {fold: [clip.reference for clip in self.clips[fold]] for fold in self.folds}
        tokenize = tokenize or choose_tokenizer(list(references.values()))
        self._scorers = {
            fold: Scorer([[_ended(text, ending) for text in texts]], tokenize)
            for fold, texts in references.items()
        }
        self._counts = {
            key: self._scorers[key[1]].count([_ended(t, ending) for t in self.hypotheses(*key)])
            for key in self.outcomes
        }
        self._resampled: dict[tuple[tuple[str, str, int], bytes], ScoredRun] = {}

    @property
    def signature(self) -> str:
        (_, fold, _), counts = next(iter(self._counts.items()))
        return self._scorers[fold].signature(counts.sum(axis=0))

    def hypotheses(self, condition: str, fold: str, seed: int) -> list[str]:
        by_id = {t.id: t.hypothesis for t in self.outcomes[condition, fold, seed].translations}
        return [by_id[clip.id] for clip in self.clips[fold]]

    def count(self, folds: Sequence[str], part: Part = tested) -> int:
        return sum(part(clip) for fold in folds for clip in self.clips[fold])

    def seeds(self, condition: str, folds: Sequence[str]) -> list[int]:
        """Those that are finished on every one of the folds."""
        known = sorted({seed for *_, seed in self.outcomes})
        return [s for s in known if all((condition, fold, s) in self.outcomes for fold in folds)]

    def scores(self, condition: str, folds: Sequence[str], part: Part = tested) -> Array:
        """(seeds, METRICS). Folds with no clip in the part are passed over."""
        present = [fold for fold in folds if self.count([fold], part)]
        return np.array(
            [
                np.mean([self.run_scores((condition, fold, seed), part) for fold in present], 0)
                for seed in self.seeds(condition, folds)
                if present
            ]
        )

    def run_scores(self, key: tuple[str, str, int], part: Part = tested) -> Array:
        totals = self._counts[key][self._mask(key[1], part)].sum(axis=0)
        return np.array(self._scorers[key[1]].scores(totals))

    def compare(
        self, baseline: str, condition: str, folds: Sequence[str]
    ) -> dict[str, Comparison] | None:
        """None unless both have been run on all the folds."""
        sides = [self._runs(name, folds, tested) for name in (baseline, condition)]
        return compare(*sides) if all(sides) else None

    def signer_gap(self, condition: str, folds: Sequence[str]) -> dict[str, Comparison]:
        """Unseen signers minus seen ones, on folds that have both."""
        seen, unseen = (self._runs(condition, folds, part) for part in (seen_signer, unseen_signer))
        return compare(seen, unseen, same_sentences=False)

    def _runs(self, condition: str, folds: Sequence[str], part: Part) -> list[ScoredRun]:
        """One for each seed. Each fold's clips are resampled among themselves."""
        runs = []
        for seed in self.seeds(condition, folds):
            each = [self._resample((condition, fold, seed), part) for fold in folds]
            counts = np.vstack([run.counts for run in each])
            scores = np.mean([run.scores for run in each], axis=0)
            runs.append(ScoredRun(counts, scores, np.mean([run.resampled for run in each], axis=0)))
        return runs

    def _resample(self, key: tuple[str, str, int], part: Part) -> ScoredRun:
        mask = self._mask(key[1], part)
        name = key, bytes(mask)
        if name not in self._resampled:
            self._resampled[name] = ScoredRun.of(self._scorers[key[1]], self._counts[key][mask])
        return self._resampled[name]

    def _mask(self, fold: str, part: Part) -> list[bool]:
        return [part(clip) for clip in self.clips[fold]]


def _common(outcomes: list[Outcome]) -> list[Translation]:
    """One kind of input may read a clip that another cannot."""
    ids = set.intersection(*({clip.id for clip in outcome.translations} for outcome in outcomes))
    return [clip for clip in outcomes[0].translations if clip.id in ids]


def _ended(sentence: str, ending: str) -> str:
    """An empty translation stays empty, so that it earns nothing."""
    return sentence.removesuffix(ending) + ending if sentence else sentence
