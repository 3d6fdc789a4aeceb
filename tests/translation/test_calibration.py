import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from performances import GLOSSES, pause, saved, signed, track_of

import signloom
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError
from signloom.inputs.material import Material
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.pose.loading import load_track
from signloom.translation.calibration import calibrate, fit_scale
from signloom.translation.confidence import FIGURES, GAUSSIANS, UNCALIBRATED


@pytest.fixture(scope="module")
def clips(toy_corpus):
    return read_corpus(toy_corpus).clips


@pytest.fixture
def folder(toy_model, tmp_path):
    return shutil.copytree(toy_model, tmp_path / "model")


def recalibrated(folder, train):
    model = signloom.load(folder).model
    splits = [Material(c, model.settings.input.open([x.source for x in c])) for c in (train, [])]
    calibrate(folder, model, *splits)
    return signloom.load(folder)


def translations(translator, clips, shuffle=False):
    tracks = [load_track(clip.source, translator.pose_fps) for clip in clips]
    if shuffle:
        tracks = [replace(t, points=np.random.default_rng(0).permutation(t.points)) for t in tracks]
    return [translator.translate_track(track, clips[0].source) for track in tracks]


def test_a_new_signer_is_trusted_and_shuffled_frames_are_not(toy_model, clips):
    translator, unseen = signloom.load(toy_model), [c for c in clips if c.signer == "signer-1"][:30]
    ordinary, shuffled = (translations(translator, unseen, shuffle) for shuffle in (False, True))
    assert np.mean([result.doubtful for result in ordinary]) <= 0.15
    assert np.mean([result.doubtful for result in shuffled]) >= 0.9
    assert max(result.confidence for result in shuffled if result.doubtful) < 0.75


def test_the_scale_gives_the_chrf_to_expect_and_never_falls():
    rng = np.random.default_rng(0)
    probabilities = rng.uniform(0.2, 1, 600)
    right = rng.random(600) < probabilities**2
    references = [str(rng.integers(10**8, 10**9)) for _ in right]
    sentences = np.where(right, references, "wrong").tolist()
    scale = fit_scale(probabilities.tolist(), sentences, references)
    assert [scale.confidence(p) for p in (0.3, 0.6, 0.9)] == pytest.approx(
        [0.09, 0.36, 0.81], abs=0.1
    )
    assert (np.diff(scale.confidences) >= 0).all()


def test_a_model_that_is_no_better_than_chance_is_unsure_of_everything():
    scale = fit_scale(np.linspace(0.5, 1, 90).tolist(), ["no idea"] * 90, ["it rains"] * 90)
    assert scale.confidence(1) < scale.unsure_below


@pytest.mark.parametrize("count", [1, 10, 40])
def test_without_dev_clips_it_says_so_and_trusts_its_training_clips(folder, clips, count):
    train = [clip for clip in clips if clip.signer == "signer-2"][:count]
    translator = recalibrated(folder, train)
    for result in translator.translate_all([clip.source.path for clip in train]):
        assert (result.doubtful, result.notes) == (False, (UNCALIBRATED,))
        assert 0.5 < result.confidence <= 1
    if count > 1:
        assert np.mean([r.doubtful for r in translations(translator, train[:10], True)]) >= 0.9


def test_a_refitted_model_borrows_its_twins_scale(toy_model, folder, clips):
    shutil.copytree(toy_model, folder / HELD_OUT_TWIN)
    refitted, twin = recalibrated(folder, clips[::5]), signloom.load(toy_model)
    assert refitted.calibration.figures.basis == "twin"
    assert refitted.calibration.figures.scale == twin.calibration.figures.scale
    assert refitted.translate(clips[0].source.path).notes == ()
    assert translations(refitted, clips[:1], shuffle=True)[0].doubtful


def test_a_corpus_of_held_shapes_is_not_taken_for_nobody_signing(folder, clips, tmp_path):
    path = saved(track_of(pause("held", 2)), tmp_path / "held.pose")
    assert signloom.load(folder).translate(path).text is None
    held = replace(clips[0], source=replace(clips[0].source, path=path))
    assert recalibrated(folder, [held]).translate(path).text


def test_a_newer_or_damaged_calibration_is_named(folder, tmp_path):
    figures = json.loads((folder / FIGURES).read_text())
    (folder / GAUSSIANS).write_bytes(b"cut short")
    with pytest.raises(SignloomError, match=r"calibration .* is damaged"):
        signloom.load(folder)
    (folder / FIGURES).write_text(json.dumps(figures | {"format": 99}))
    with pytest.raises(SignloomError, match="Upgrade"):
        signloom.load(folder)
    (folder / FIGURES).unlink()
    clip = saved(track_of(signed(GLOSSES[0])), tmp_path / "clip.pose")
    assert signloom.load(folder).translate(clip).notes == (UNCALIBRATED,)
