"""Confidence intervals, by drawing the test sentences again with replacement."""

from collections.abc import Sequence

import numpy as np

from signloom.evaluation.metrics import Array

RESAMPLES = 1000
SEED = 12345
ERROR_RATE = 0.05

Interval = tuple[float, float]


def resampled_totals(counts: Array) -> Array:
    """(sentences, columns) to (RESAMPLES, columns): the column sums of each resample.

    Equally many sentences are always drawn alike, which pairs the systems in a comparison.
    """
    generator, size = np.random.default_rng(SEED), len(counts)
    draws = (generator.integers(size, size=size) for _ in range(RESAMPLES))
    return np.array([np.bincount(drawn, minlength=size) @ counts for drawn in draws])


def interval(samples: Array) -> Interval:
    low, high = np.quantile(samples, [ERROR_RATE / 2, 1 - ERROR_RATE / 2])
    return float(low), float(high)


def means_with_intervals(
    names: Sequence[str], rows: Sequence[Sequence[float]]
) -> tuple[dict[str, float | None], dict[str, Interval]]:
    """The mean of each named column. With no rows there is no mean, rather than a mean of 0."""
    if not rows:
        return dict.fromkeys(names), {}
    values = np.array(rows, dtype=np.float64)
    intervals = map(interval, resampled_totals(values).T / len(rows))
    means = values.mean(axis=0).tolist()
    return dict(zip(names, means, strict=True)), dict(zip(names, intervals, strict=True))
