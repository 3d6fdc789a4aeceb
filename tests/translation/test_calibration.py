import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from performances import FPS, GLOSSES, pause, saved, scrambled, track_of

import signloom
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError
from signloom.inputs.dataset import Dataset
from signloom.media.source import Source
from signloom.models import folder as model_folder
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.pose.loading import load_track
from signloom.translation.calibration import calibrate, fit_scale
from signloom.translation.confidence import (
    FIGURES,
    NOT_LISTED,
    REASONS,
    TENSORS,
    UNCALIBRATED,
    UNFAMILIAR,
    UNSURE,
    Calibration,
    Evidence,
    Figures,
)
from signloom.translation.familiarity import NoveltyBaseline


@pytest.fixture(scope="module")
def clips(toy_corpus):
    return read_corpus(toy_corpus).clips


@pytest.fixture
def folder(toy_model, tmp_path):
    return shutil.copytree(toy_model, tmp_path / "model")


def recalibrated(folder, train, base=None, dev=()):
    model, provenance = model_folder.load(folder), model_folder.load_provenance(folder)
    calibrate(folder, model, *(Dataset.open(c, model.settings.input) for c in (train, dev)), base)
    model_folder.save(model, provenance, folder)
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


def test_one_easy_dev_signer_does_not_make_the_next_a_stranger(folder, clips):
    own, dev = ([clip for clip in clips if clip.signer == f"signer-{n}"][:30] for n in (2, 3))
    calibration = recalibrated(folder, own, dev=dev).calibration
    assert calibration.figures.basis == "dev"
    assert calibration.excess(torch.tensor([2.4, 5.0])).bool().tolist() == [False, True]


def test_the_pace_of_signs_is_measured_without_the_rests(folder, clips, tmp_path):
    resting = []
    for number, clip in enumerate(clips[-10:]):
        points = load_track(clip.source, FPS).points
        track = track_of(points[[0] * 3 * FPS], points)
        resting.append(replace(clip, source=Source(saved(track, tmp_path / f"{number}.pose"))))
    plain, late = (
        recalibrated(folder, each).calibration.figures for each in (clips[-10:], resting)
    )
    assert 0.3 < plain.sign_s < 1
    assert late.sign_s == pytest.approx(plain.sign_s, abs=0.1)


def simulated_dev(chance_of_being_right):
    rng = np.random.default_rng(0)
    certainties = rng.uniform(0.2, 1, 600)
    right = rng.random(600) < chance_of_being_right(certainties)
    references = [str(rng.integers(10**8, 10**9)) for _ in right]
    sentences = np.where(right, references, "wrong").tolist()
    return certainties, right, *fit_scale(torch.tensor(certainties), sentences, references)


def test_the_scale_gives_the_chrf_to_expect_and_never_falls():
    _, _, scale, _ = simulated_dev(np.square)
    expected = scale.confidence(torch.tensor([0.3, 0.6, 0.9])).tolist()
    assert expected == pytest.approx([0.09, 0.36, 0.81], abs=0.1)
    assert (np.diff(scale.confidences) >= 0).all()


def test_doubt_spares_most_right_sentences_and_marks_most_wrong_ones():
    certainties, right, _, unsure_below = simulated_dev(lambda c: np.where(c > 0.6, 0.95, 0.05))
    assert np.mean(certainties[right] < unsure_below) == pytest.approx(0.15, abs=0.02)
    assert np.mean(certainties[~right] < unsure_below) > 0.9


def test_a_model_that_is_no_better_than_chance_is_unsure_of_everything():
    _, unsure_below = fit_scale(torch.linspace(0.5, 0.99, 90), ["no idea"] * 90, ["it rains"] * 90)
    assert unsure_below > 0.99


def test_a_close_rival_makes_a_probable_sentence_doubtful():
    yes = torch.tensor([True, True])
    evidence = Evidence(
        torch.tensor([-0.9, -0.9]), torch.tensor([6, 6]), torch.tensor([-9, -1.0]), yes, yes
    )
    verdict = Calibration(Figures()).judge(evidence, torch.zeros(2), has_phrases=False)
    assert [REASONS[index] for index in verdict.reason] == [None, UNSURE]
    assert verdict.confidence[0] > verdict.confidence[1]


def test_unfamiliar_signing_gets_a_phrase_only_where_it_is_read_clearly():
    yes, rival = torch.tensor([True, True]), torch.tensor([-9.0, -9.0])
    evidence = Evidence(torch.tensor([-0.5, -3.0]), torch.tensor([5, 5]), rival, yes, yes)
    figures = Figures(ordinary=NoveltyBaseline(means={}, spreads={}, limit=7))
    verdict = Calibration(figures).judge(evidence, torch.tensor([10.0, 10.0]), has_phrases=True)
    assert [REASONS[index] for index in verdict.reason] == [UNFAMILIAR, NOT_LISTED]


@pytest.mark.parametrize("count", [1, 10, 40])
def test_without_dev_clips_it_says_so_and_trusts_its_training_clips(folder, clips, count):
    train = [clip for clip in clips if clip.signer == "signer-2"][:count]
    translator = recalibrated(folder, train)
    results = translator.translate_all([clip.source.path for clip in train])
    assert np.mean([result.doubtful for result in results]) <= 0.1
    assert {result.notes for result in results} == {(UNCALIBRATED,)}
    if count > 1:
        assert np.mean([r.doubtful for r in translations(translator, train[:10], True)]) >= 0.9


def test_a_few_lessons_keep_the_calibration_of_the_model_that_they_start_from(
    toy_model, folder, clips
):
    lessons = [clip for clip in clips if clip.signer == "signer-1"][:20]
    taught, base = recalibrated(folder, lessons, toy_model), signloom.load(toy_model)
    assert taught.calibration.figures.scale == base.calibration.figures.scale
    assert np.mean([result.doubtful for result in translations(taught, clips[-20:])]) <= 0.15
    strange = replace(track := track_of(scrambled(GLOSSES[1])), points=track.points[::2], fps=12.5)
    assert UNFAMILIAR in taught.translate_track(strange, clips[0].source).reason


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


def test_a_newer_or_damaged_calibration_is_named(folder):
    figures = json.loads((folder / FIGURES).read_text())
    (folder / TENSORS).write_bytes(b"cut short")
    with pytest.raises(SignloomError, match=r"calibration .* is damaged"):
        Calibration.load(folder)
    (folder / FIGURES).write_text(json.dumps(figures | {"format": 99}))
    with pytest.raises(SignloomError, match="Upgrade"):
        Calibration.load(folder)


def test_the_first_format_keeps_its_confidence_and_its_threshold(tmp_path):
    scale = {"probabilities": [0, 0.5, 1], "confidences": [0, 0.2, 0.8], "unsure_below": 0.5}
    stored = {"format": 1, "basis": "dev", "dev_clips": 40, "scale": scale, "ordinary": None}
    (tmp_path / FIGURES).write_text(json.dumps(stored | {"rest_s": 1, "signs_move": True}))
    log_probability, yes = 4 * torch.tensor([0.7, 0.8]).log(), torch.tensor([True, True])
    evidence = Evidence(log_probability, torch.tensor([4, 4]), log_probability, yes, yes)
    verdict = Calibration.load(tmp_path).judge(evidence, torch.zeros(2), has_phrases=False)
    assert verdict.confidence.tolist() == pytest.approx([0.44, 0.56])
    assert [REASONS[index] for index in verdict.reason] == [UNSURE, None]
