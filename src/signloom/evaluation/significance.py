"""Whether one system is better than another, or the difference lies within the noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signloom.evaluation.bootstrap import ERROR_RATE, RESAMPLES, SEED, interval
from signloom.evaluation.metrics import METRICS, Array
from signloom.evaluation.scores import ScoredRun


@dataclass(frozen=True)
class Comparison:
    """The system's score minus the baseline's, with a 95% interval and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float
    within_noise: bool


def compare(
    baseline: Sequence[ScoredRun], system: Sequence[ScoredRun], *, same_sentences: bool = True
) -> dict[str, Comparison]:
    """A paired bootstrap for each metric. Each side has one run for each of its seeds."""
    differences = _gain([run.scores for run in baseline], [run.scores for run in system])
    samples = _gain([run.resampled for run in baseline], [run.resampled for run in system])
    samples += _seed_noise(baseline, system)
    if same_sentences:
        gains = _gain([run.counts for run in baseline], [run.counts for run in system])
        changed = int(gains.any(axis=1).sum())
    else:
        changed = min(len(baseline[0].counts), len(system[0].counts))
    return {
        metric: summarise(difference, column, changed)
        for metric, difference, column in zip(METRICS, differences, samples.T, strict=True)
    }


def summarise(difference: float, samples: Array, changed_sentences: int) -> Comparison:
    """Judge a difference by its resampled values."""
    low, high = interval(samples)
    far_side = min(np.count_nonzero(samples <= 0), np.count_nonzero(samples >= 0))
    # The bootstrap is too sure of a handful of sentences. Even if all that changed favour one
    # side, coin tosses would do so this often.
    by_chance = 2.0 ** (1 - changed_sentences)
    p_value = min(1.0, max(2 * (int(far_side) + 1) / (len(samples) + 1), by_chance))
    return Comparison(float(difference), low, high, p_value, within_noise=p_value >= ERROR_RATE)


def verdict(difference: float, within_noise: bool, one_seed: bool = False) -> str:
    if within_noise:
        return "within the noise"
    return ("better" if difference > 0 else "worse") + " with this seed" * one_seed


def _gain(baseline: list[Array], system: list[Array]) -> Array:
    # Rounded, so that the order of a sum cannot make equal systems differ.
    return np.asarray(np.mean(system, axis=0) - np.mean(baseline, axis=0)).round(10)


def _seed_noise(baseline: Sequence[ScoredRun], system: Sequence[ScoredRun]) -> Array:
    """(RESAMPLES, METRICS): how other seeds would move the difference, as in Student's t-test.

    Resampling the seeds themselves would understate this, as there are seldom more than three.
    """
    freedom = len(baseline) + len(system) - 2
    if not freedom:
        return np.zeros((RESAMPLES, len(METRICS)))
    sides = [np.array([run.scores for run in side]) for side in (baseline, system)]
    variance = sum(len(scores) * scores.var(axis=0) for scores in sides) / freedom
    error = np.sqrt(variance * (1 / len(baseline) + 1 / len(system)))
    draws = np.random.default_rng(SEED + 1).standard_t(freedom, size=(RESAMPLES // 2, 1))
    return np.asarray(np.vstack([draws, -draws]) * error)
