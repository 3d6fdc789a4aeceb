"""The finished runs' translations, their scores over seeds and folds, and their differences."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from signloom.evaluation.metrics import METRICS, Array, Scorer, choose_tokenizer
from signloom.evaluation.result import ScoredClip
from signloom.evaluation.scores import ScoredRun
from signloom.evaluation.significance import Comparison, compare
from signloom.files import read_versioned, write_json
from signloom.models.folder import CURVES, CURVES_FORMAT, load_provenance, load_settings
from signloom.studies.design import Design, Figure, Publication

OUTCOME = "outcome.json"
OUTCOME_FORMAT = 1

type RunKey = tuple[str, str, int]
"""Condition, fold and seed."""
type Subset = Callable[[Translation], bool]
"""Picks some of a fold's clips."""


@dataclass(frozen=True)
class Translation:
    id: str
    signer: str | None
    reference: str
    hypothesis: str
    seen_signer: bool | None
    seen_sentence: bool
    kept_back: bool
    """A training signer's clip, kept out of training to score seen signers on. Not a test clip."""


@dataclass(frozen=True)
class Outcome:
    """What a finished run leaves for the report, so that its model need not be loaded again."""

    condition: str
    fold: str
    seed: int
    translations: list[Translation]
    curves: list[dict[str, Any]]
    paraphraser: str | None
    problems: list[str]
    """The clips that could not be used."""
    minutes: float | None
    """For training and scoring. None for a run that was resumed."""
    members: int = 1

    @classmethod
    def of(
        cls,
        key: RunKey,
        model: Path,
        rows: Iterable[ScoredClip],
        kept_back: frozenset[str],
        problems: Iterable[object],
        minutes: float | None,
    ) -> Self:
        translations = [
            Translation(
                row.clip.id,
                row.clip.signer,
                row.clip.label,
                row.hypothesis,
                row.seen_signer,
                row.seen_sentence,
                row.clip.id in kept_back,
            )
            for row in rows
        ]
        curves = read_versioned(model / CURVES, CURVES_FORMAT)["checks"]
        paraphraser, members = load_provenance(model).paraphraser, load_settings(model).members
        return cls(*key, translations, curves, paraphraser, [*map(str, problems)], minutes, members)

    def save(self, folder: Path) -> None:
        write_json(folder / OUTCOME, {"format": OUTCOME_FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / OUTCOME, OUTCOME_FORMAT)
        del stored["format"]
        stored["translations"] = [Translation(**each) for each in stored["translations"]]
        return cls(**stored)


def tested(clip: Translation) -> bool:
    return not clip.kept_back


def new_sentence(clip: Translation) -> bool:
    return tested(clip) and not clip.seen_sentence


def seen_signer(clip: Translation) -> bool:
    return clip.seen_signer is True


def unseen_signer(clip: Translation) -> bool:
    return clip.seen_signer is False


def tested_on(signer: str | None) -> Subset:
    return lambda clip: tested(clip) and clip.signer == signer


class Results:
    """A score on several folds is the mean of the folds' scores, as in the papers."""

    def __init__(
        self,
        design: Design,
        outcomes: Sequence[Outcome],
        publication: Publication | None = None,
        tokenize: str | None = None,
    ) -> None:
        self.design, self.publication = design, publication
        ending = publication.ending if publication else ""
        self.outcomes = {(o.condition, o.fold, o.seed): o for o in outcomes}
        finished = {outcome.condition for outcome in outcomes}
        self.conditions = [name for name in design.conditions if name in finished]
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
        self._resampled: dict[tuple[RunKey, bytes], ScoredRun] = {}

    @property
    def signature(self) -> str:
        (_, fold, _), counts = next(iter(self._counts.items()))
        return self._scorers[fold].signature(counts.sum(axis=0))

    def hypotheses(self, condition: str, fold: str, seed: int) -> list[str]:
        by_id = {t.id: t.hypothesis for t in self.outcomes[condition, fold, seed].translations}
        return [by_id[clip.id] for clip in self.clips[fold]]

    def folds_of(self, condition: str) -> list[str]:
        return [fold for fold in self.folds if self.seeds(condition, [fold])]

    def first_runs(self, fold: str) -> dict[str, RunKey]:
        """For each condition that was run on the fold, the key of its first seed's run."""
        seeds = {name: self.seeds(name, [fold]) for name in self.conditions}
        return {name: (name, fold, each[0]) for name, each in seeds.items() if each}

    def seen_only_by(self, condition: str) -> int:
        """How many test clips have a signer or sentence that only its extra tables hold."""
        count = 0
        for fold in self.folds_of(condition):
            own = self.outcomes[self.first_runs(fold)[condition]].translations
            seen = {clip.id: (clip.seen_signer, clip.seen_sentence) for clip in own}
            count += sum(seen[c.id] != (c.seen_signer, c.seen_sentence) for c in self.clips[fold])
        return count

    def headline(self, scores: Array) -> list[float]:
        """The study's metric for each seed."""
        return [float(row[list(METRICS).index(self.design.metric)]) for row in scores]

    def published(self, condition: str, folds: Sequence[str]) -> dict[Figure, float]:
        """Only for the very folds that the paper used."""
        figures = self.publication.figures.get(condition, {}) if self.publication else {}
        if len(folds) == 1:
            return figures.get(folds[0], {})
        return figures["average"] if figures.keys() == {*folds, "average"} else {}

    def count(self, folds: Sequence[str], subset: Subset = tested) -> int:
        return sum(subset(clip) for fold in folds for clip in self.clips[fold])

    def seeds(self, condition: str, folds: Sequence[str]) -> list[int]:
        """Those that are finished on every one of the folds."""
        known = sorted({seed for *_, seed in self.outcomes})
        return [s for s in known if all((condition, fold, s) in self.outcomes for fold in folds)]

    def scores(self, condition: str, folds: Sequence[str], subset: Subset = tested) -> Array:
        """(seeds, METRICS). Folds with no clip in the subset are passed over."""
        present = [fold for fold in folds if self.count([fold], subset)]
        return np.array(
            [
                np.mean([self.run_scores((condition, fold, seed), subset) for fold in present], 0)
                for seed in self.seeds(condition, folds)
                if present
            ]
        )

    def run_scores(self, key: RunKey, subset: Subset = tested) -> Array:
        totals = self._counts[key][self._mask(key[1], subset)].sum(axis=0)
        return np.array(self._scorers[key[1]].scores(totals))

    def compare(
        self, baseline: str, condition: str, folds: Sequence[str]
    ) -> dict[str, Comparison] | None:
        """None unless both have been run on all the folds."""
        sides = [self._runs(name, folds, tested) for name in (baseline, condition)]
        return compare(*sides) if all(sides) else None

    def signer_gap(self, condition: str, folds: Sequence[str]) -> dict[str, Comparison]:
        """Unseen signers minus seen ones, on folds that have both."""
        seen, unseen = (
            self._runs(condition, folds, subset) for subset in (seen_signer, unseen_signer)
        )
        return compare(seen, unseen, same_sentences=False)

    def _runs(self, condition: str, folds: Sequence[str], subset: Subset) -> list[ScoredRun]:
        """One for each seed. Each fold's clips are resampled among themselves."""
        runs = []
        for seed in self.seeds(condition, folds):
            each = [self._resample((condition, fold, seed), subset) for fold in folds]
            counts = np.vstack([run.counts for run in each])
            scores = np.mean([run.scores for run in each], axis=0)
            runs.append(ScoredRun(counts, scores, np.mean([run.resampled for run in each], axis=0)))
        return runs

    def _resample(self, key: RunKey, subset: Subset) -> ScoredRun:
        mask = self._mask(key[1], subset)
        name = key, bytes(mask)
        if name not in self._resampled:
            self._resampled[name] = ScoredRun.of(self._scorers[key[1]], self._counts[key][mask])
        return self._resampled[name]

    def _mask(self, fold: str, subset: Subset) -> list[bool]:
        return [subset(clip) for clip in self.clips[fold]]


def _common(outcomes: list[Outcome]) -> list[Translation]:
    """The clips that every run translated: one kind of input may read what another cannot.

    They are marked as seen or unseen by the run that saw least, which had no extra tables.
    """
    plain = min(
        outcomes, key=lambda o: sum(bool(t.seen_signer) + t.seen_sentence for t in o.translations)
    )
    ids = set.intersection(*({clip.id for clip in outcome.translations} for outcome in outcomes))
    return [clip for clip in plain.translations if clip.id in ids]


def _ended(sentence: str, ending: str) -> str:
    """An empty translation stays empty, so that it earns nothing."""
    return sentence.removesuffix(ending) + ending if sentence else sentence
