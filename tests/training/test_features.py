"""Pre-extracted features, made here as a fixed random function of generated hands."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import signloom
from signloom.augment.base import ClipRNG
from signloom.augment.features import FeatureAugmentation
from signloom.corpus.table import read_corpus, write_corpus
from signloom.inputs.features import FeatureInput
from signloom.inputs.keypoints import KeypointInput
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.models import folder

SMALL = {"encoder.width": 32, "decoder.width": 32, "decoder.feed_forward": 32, "checks": 1}


@pytest.fixture(scope="module")
def table(toy_corpus, tmp_path_factory):
    home, clips = tmp_path_factory.mktemp("features"), read_corpus(toy_corpus).clips[::50]
    points = KeypointInput(parts=("hands",)).open([clip.source for clip in clips])
    projection = np.random.default_rng(0).normal(size=(84, 40))
    for index, clip in enumerate(clips):
        hands = points.batch([index]).vectors[0, : points.lengths[index]].numpy()
        np.save(home / f"{clip.id}.npy", 100 + 30 * np.sin(hands @ projection))
    write_corpus(
        home / "clips.csv", [replace(c, source=Source(home / f"{c.id}.npy")) for c in clips]
    )
    return home / "clips.csv"


def test_the_default_learns_them_and_says_what_else_it_cannot_read(table, toy_corpus, tmp_path):
    overrides = SMALL | {"steps": 120, "batch_size": 8, "learning_rate": 0.01}
    result = signloom.train(table, tmp_path / "m", overrides=overrides, no_holdout=True)
    assert folder.load_settings(result.folder).input.dimensions == 40
    assert signloom.evaluate(result.folder, table, split="train").exact >= 80
    np.save(tmp_path / "other.npy", np.ones((9, 512)))
    write_video(tmp_path / "a.mp4", np.zeros((3, 32, 32, 3), np.uint8), 10)
    others = [
        tmp_path / "other.npy",
        tmp_path / "a.mp4",
        read_corpus(toy_corpus).clips[0].source.path,
    ]
    refusals = signloom.translate(result.folder, others)
    for refusal, holds in zip(refusals, ("512", "video", "points"), strict=True):
        assert holds in refusal.reason and "frames by 40" in refusal.reason


@pytest.mark.parametrize("recipe", ["sdda-pose", "signformer-64"])
def test_other_recipes_take_them_with_paraphrases(table, recipe, tmp_path):
    texts = {clip.text for clip in read_corpus(table).clips}
    lines = [json.dumps({"text": text, "paraphrases": [f"So {text}"]}) + "\n" for text in texts]
    (file := tmp_path / "p.jsonl").write_text("".join(lines))
    options = {"recipe": recipe, "overrides": SMALL | {"steps": 3}, "paraphrases": file}
    assert signloom.train(table, tmp_path / "m", **options).test.clips == 2


def test_a_clips_augmentation_does_not_depend_on_its_batch(table):
    clips = FeatureInput().open([clip.source for clip in read_corpus(table).clips])
    together = FeatureAugmentation().apply(clips.batch(range(4)), ClipRNG([[i] for i in range(4)]))
    assert together.lengths != clips.lengths[:4]
    for index, length in enumerate(together.lengths):
        alone = FeatureAugmentation().apply(clips.batch([index]), ClipRNG([[index]]))
        torch.testing.assert_close(
            together.values[index, :length], alone.values[0, :length], atol=1e-2, rtol=0
        )
