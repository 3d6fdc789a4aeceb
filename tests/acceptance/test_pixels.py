"""The video models on real signers, and the paper's recipe at full size."""

import json
import math
import resource
import time
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
import torch
from small_runs import trainer_of

import signloom
from signloom.augment import mask
from signloom.corpus.split import Split
from signloom.corpus.table import read_corpus, write_corpus
from signloom.pose import skeleton
from signloom.pose.loading import load_tracks
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import load_recipe
from signloom.training.run import Run

pytestmark = pytest.mark.acceptance
FPS = 12.5


@pytest.fixture(scope="module")
def phoenix(corpora):
    return read_corpus(corpora / "phoenix14t" / "clips.csv").clips[::3]


def test_a_hand_that_is_hidden_from_the_mask_is_still_protected(phoenix):
    inside = []
    for track in load_tracks([clip.source for clip in phoenix], FPS):
        hidden, points = np.arange(len(track.points)) % 16 < 4, track.points.copy()
        points[hidden, skeleton.HANDS] = np.nan
        boxes = mask.boxes_of(replace(track, points=points), (210, 260), "features")
        protected = mask.protected_pixels(torch.from_numpy(boxes[hidden]), 260, 210).numpy()
        hands = track.points[hidden, skeleton.HANDS]
        frames, indices = np.nonzero(((hands >= 0) & (hands < (210, 260))).all(-1))
        x, y = hands[frames, indices].astype(int).T
        inside += protected[frames, y, x, 0].tolist()
    print(f"{np.mean(inside):.2%} of {len(inside)} hidden hand points are protected")
    assert np.mean(inside) > 0.995


def test_edit_and_a_reduced_sdda_run_on_phoenix(phoenix, tmp_path):
    corpus, edits = tmp_path / "clips.csv", tmp_path / "edits"
    write_corpus(corpus, phoenix)
    report = signloom.edit(
        corpus,
        edits,
        model=tiny_models.diffusion_pipeline(tmp_path / "pipeline"),
        overrides={
            "fps": FPS,
            "size": 32,
            "steps": 2,
            "protect": "features",
            "appearance": "frame",
        },
        test_signers=["Signer04"],
    )
    assert report.edited == report.clips > 10
    reduced = {
        **{"input.size": 48, "input.fps": FPS, "steps": 3, "batch_size": 2, "checks": 1},
        **{"encoder.weights": "random", "decoder.name": "google-t5/t5-small", "search.beams": 2},
    }
    folder = signloom.train(
        corpus,
        tmp_path / "model",
        recipe="sdda",
        overrides=reduced,
        edits=edits,
        test_signers=["Signer04"],
    ).folder
    checks = json.loads((folder / "curves.json").read_text())["checks"]
    assert [check["stage"] for check in checks] == ["recognise", "gloss_to_text", "joint"]
    assert 0 < checks[-1]["train_consistency"] < math.inf
    assert signloom.load(folder).translate(phoenix[0].source.path).text is not None


def test_video_small_reads_two_unseen_people(corpora, tmp_path):
    corpus = corpora / "lsa64-hands" / "clips.csv"
    started = time.process_time()
    training = signloom.train(
        corpus,
        tmp_path,
        recipe="video-small",
        overrides={"steps": 600},
        test_signers=["007", "008"],
    )
    cpu_s, clips = time.process_time() - started, training.split.test
    model = signloom.load(tmp_path).model
    readings = model.read_clips(model.settings.input.open([clip.source for clip in clips]))
    right = sum(reading.sentences[0] == clips[index].text for index, reading in readings)
    print(f"{right} of {len(clips)} clips are right, after {cpu_s:.0f} CPU-seconds")
    assert right >= 0.8 * len(clips)


def test_the_full_size_recipe_takes_a_step(phoenix, tmp_path):
    clip = phoenix[0]
    corpus, edits = tmp_path / "clips.csv", tmp_path / "edits"
    write_corpus(corpus, [clip])
    pipeline = tiny_models.diffusion_pipeline(tmp_path / "pipeline")
    overrides = {"size": 32, "steps": 2, "protect": "features"}
    signloom.edit(corpus, edits, model=pipeline, overrides=overrides, no_holdout=True)
    mbart = tiny_models.language_model(
        tmp_path / "mbart", weights=False, init_std=0.02, **tiny_models.MBART_LARGE
    )
    random = {"encoder.weights": "random", "decoder.weights": "random", "decoder.name": str(mbart)}
    split, group = Split([clip], [], [], ""), ProcessGroup(mixed_precision=True)
    trainer = trainer_of(Run("", split, load_recipe("sdda", random), group, edits=edits))
    [network] = trainer.model.networks
    watched = network.encoder.head.linear.weight, network.decoder.writer.layers[11].fc2.weight
    before, batches = [weight.clone() for weight in watched], trainer.load(0)
    started = time.process_time()
    terms = trainer.step(0, 10, batches)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    print(
        f"{parameters:,} parameters, {tuple(batches[0].signs.frames.shape)} pixels: "
        f"{time.process_time() - started:.0f} CPU-seconds, and a peak of "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
    )
    assert parameters > 350e6
    assert all(terms[name] > 0 for name in ("translation", "ctc", "consistency", "discriminator"))
    assert not any(map(torch.equal, before, watched, strict=True))
