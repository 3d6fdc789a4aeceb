"""A system's scores on a test set, each with its confidence interval."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from signloom.evaluation.bootstrap import Interval, interval, resampled_totals
from signloom.evaluation.metrics import METRICS, Array, Scorer, gloss_errors


@dataclass(frozen=True)
class ScoredRun:
    """One run's hypotheses, measured once for both its intervals and its comparisons."""

    counts: Array  # (sentences, columns)
    scores: Array  # (METRICS,)
    resampled: Array  # (RESAMPLES, METRICS)

    @classmethod
    def of(cls, scorer: Scorer, counts: Array) -> Self:
        """`counts` are the scorer's, of all the sentences or of some."""
        resampled = [scorer.scores(totals) for totals in resampled_totals(counts)]
        return cls(counts, np.array(scorer.scores(counts.sum(axis=0))), np.array(resampled))


@dataclass(frozen=True)
class Scores:
    """From 0 to 100. `intervals` holds each metric's 95% bootstrap interval."""

    bleu1: float
    bleu2: float
    bleu3: float
    bleu4: float
    chrf: float
    rouge_l: float
    exact: float
    """The share of whole sentences that are right, whatever their case and punctuation."""
    signature: str
    intervals: dict[str, Interval]
    tokenize: str

    @classmethod
    def of(cls, scorer: Scorer, run: ScoredRun) -> Self:
        return cls(
            **dict(zip(METRICS, run.scores.tolist(), strict=True)),
            signature=scorer.signature(run.counts.sum(axis=0)),
            intervals=dict(zip(METRICS, map(interval, run.resampled.T), strict=True)),
            tokenize=scorer.tokenize,
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def score_sentences(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], tokenize: str | None = None
) -> Scores:
    """`references` holds one sequence of sentences for each reference set."""
    scorer = Scorer(references, tokenize)
    return Scores.of(scorer, ScoredRun.of(scorer, scorer.count(hypotheses)))


def gloss_wer_interval(hypotheses: Sequence[str], references: Sequence[str]) -> Interval:
    errors, glosses = resampled_totals(gloss_errors(hypotheses, references)).T
    return interval(100 * errors / np.maximum(glosses, 1))
