"""Signformer against the released code's score after ten epochs. About 15 CPU-minutes:

SIGNLOOM_STITCHED=DIR/clips.csv pytest -m acceptance tests/acceptance/test_signformer.py
"""

import os

import pytest

import signloom

RELEASED_GREEDY_BLEU4 = 10.6


@pytest.mark.acceptance
@pytest.mark.skipif("SIGNLOOM_STITCHED" not in os.environ, reason="needs stitched-weather")
def test_ten_epochs_come_within_one_bleu_of_the_released_code(tmp_path):
    training = signloom.train(
        os.environ["SIGNLOOM_STITCHED"],
        tmp_path / "model",
        recipe="signformer",
        overrides={"epochs": 10, "checks": 10, "search.beams": 1},
    )
    assert training.test.clips == 642
    assert training.test.bleu4 >= RELEASED_GREEDY_BLEU4 - 1
