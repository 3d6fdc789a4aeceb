import numpy as np
import pytest

from signloom.evaluation.metrics import Scorer
from signloom.evaluation.scores import ScoredRun
from signloom.evaluation.significance import Comparison, compare

SIZE = 200
REFERENCES = [["yes"] * SIZE]


def run(right):
    return ["yes"] * right + ["no"] * (SIZE - right)


def compared(baseline, system, references):
    scorer = Scorer(references)
    sides = ([ScoredRun.of(scorer, scorer.count(r)) for r in runs] for runs in (baseline, system))
    return compare(*sides)


def rouge(baseline, system):
    return compared([*map(run, baseline)], [*map(run, system)], REFERENCES)["rouge_l"]


def test_a_system_does_not_differ_from_itself():
    comparisons = compared([run(90)], [run(90)], REFERENCES)
    assert set(comparisons.values()) == {Comparison(0, 0, 0, p_value=1, within_noise=True)}


def test_pairing_finds_a_gain_that_is_smaller_than_each_sides_interval():
    gain, loss = rouge([100], [112]), rouge([112], [100])
    assert gain.difference == 6 and not gain.within_noise
    error = 100 * np.sqrt(0.06 * 0.94 / SIZE)
    assert (gain.low, gain.high) == pytest.approx((6 - 1.96 * error, 6 + 1.96 * error), abs=0.6)
    assert (loss.difference, loss.high, loss.p_value) == (-6, -gain.low, gain.p_value)


def test_the_same_gain_on_other_sentences_is_within_the_noise():
    comparison = compared([run(100)], [run(112)[::-1]], REFERENCES)["rouge_l"]
    assert comparison.difference == 6 and comparison.within_noise
    assert comparison.low < 0 < comparison.high


def test_the_spread_between_seeds_widens_the_interval():
    steady, spread = rouge([99, 100, 101], [111, 112, 113]), rouge([80, 100, 120], [92, 112, 132])
    assert steady.difference == spread.difference == 6
    assert not steady.within_noise and spread.within_noise
    students_half_width = 2.776 * 10 * np.sqrt(2 / 3)
    assert (spread.high - spread.low) / 2 == pytest.approx(students_half_width, rel=0.15)


def test_a_handful_of_sentences_proves_nothing():
    comparison = compared([["no"] * 3], [["yes"] * 3], [["yes"] * 3])["rouge_l"]
    assert (comparison.difference, comparison.p_value, comparison.within_noise) == (100, 0.25, True)
