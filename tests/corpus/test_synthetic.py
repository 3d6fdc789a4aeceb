import csv
from collections import Counter
from dataclasses import astuple, replace
from itertools import combinations

import av
import numpy as np
import pytest
from pose_format import Pose

from signloom.corpus.synthetic import (
    SIGNS,
    Sentence,
    generate,
    make_signer,
    perform,
    with_tracker_faults,
)
from signloom.corpus.synthetic.drawing import VIDEO_PX, as_cartoon, draw, make_appearance
from signloom.corpus.synthetic.language import random_sentence
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.loading import load_track

PLAIN = Sentence("CAT BALL FIND")


def rows_of(table):
    return list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.*")}


def moved_points(one, other):
    """The points that differ between two sentences in the same take."""
    first, second = (perform(sentence, make_signer(1)).points for sentence in (one, other))
    return set(np.flatnonzero((np.abs(first - second) > 0.01).any(axis=(0, 2))))


@pytest.mark.parametrize(
    ("question", "negated", "text"),
    [
        (False, False, "The cat wants the red ball today."),
        (True, False, "Does the cat want the red ball today?"),
        (False, True, "The cat does not want the red ball today."),
        (True, True, "Does the cat not want the red ball today?"),
    ],
)
def test_translation(question, negated, text):
    assert Sentence("TODAY CAT BALL RED WANT", question, negated).text == text


@pytest.mark.parametrize("gloss", ["", "CAT BALL", "CAT WANT BALL", "CAT DOG BALL WANT", "COW"])
def test_a_sentence_outside_the_grammar_is_refused(gloss):
    with pytest.raises(UsageError, match="no sentence of the toy language"):
        Sentence(gloss)


def test_sentences_are_varied_and_use_every_sign():
    rng = np.random.default_rng(0)
    sentences = [random_sentence(rng) for _ in range(500)]
    assert len({sentence.text for sentence in sentences}) > 400
    assert {len(sentence.signs) for sentence in sentences} == {3, 4, 5}
    assert {name for sentence in sentences for name in sentence.gloss.split()} == set(SIGNS)


def test_signs_are_distinct_and_have_minimal_pairs():
    only_differences = Counter()
    for one, other in combinations(SIGNS.values(), 2):
        differs = np.array(astuple(one)[1:]) != np.array(astuple(other)[1:])
        assert differs[:3].any()
        if differs.sum() == 1 and one.role == other.role:
            only_differences[("shape", "place", "movement")[differs.argmax()]] += 1
    assert set(only_differences) == {"shape", "place", "movement"}


def test_a_question_moves_only_the_brows():
    assert moved_points(PLAIN, replace(PLAIN, question=True)) == set(skeleton.FACE_GROUPS["brows"])


def test_negation_moves_the_mouth_and_neither_hands_nor_brows():
    moved = moved_points(PLAIN, replace(PLAIN, negated=True))
    assert moved >= set(skeleton.FACE_GROUPS["mouth"])
    assert moved.isdisjoint([*range(len(skeleton.POINTS))[skeleton.HANDS]])
    assert moved.isdisjoint(skeleton.FACE_GROUPS["brows"])


def test_a_shape_pair_differs_in_the_fingers_and_not_the_wrist():
    moved = moved_points(PLAIN, Sentence("DOG BALL FIND"))
    assert {skeleton.POINTS[point][1].split("_")[0] for point in moved} == {"INDEX", "MIDDLE"}


def test_a_place_pair_differs_in_the_wrist_and_not_the_fingers():
    cat, bird = (
        perform(Sentence(f"{subject} BALL FIND"), make_signer(1)).points[:, skeleton.RIGHT_HAND]
        for subject in ("CAT", "BIRD")
    )
    np.testing.assert_allclose(cat - cat[:, :1], bird - bird[:, :1], atol=1e-3)
    assert np.abs(cat - bird).max() > 80


@pytest.mark.parametrize("number", range(1, 11))
def test_anatomy(number):
    points = perform(PLAIN, make_signer(number)).points
    missing = {skeleton.POINTS[point][1] for point in np.argwhere(np.isnan(points))[:, 1]}
    assert {name.split("_")[1] for name in missing} == {"KNEE", "ANKLE", "HEEL", "FOOT"}

    left_shoulder, right_shoulder = points[0, skeleton.body_pair("SHOULDER")]
    assert right_shoulder[0] < left_shoulder[0]
    assert points[0, skeleton.INDEX["face", "33"], 0] < points[0, skeleton.INDEX["face", "263"], 0]

    wrists = points[:, [skeleton.LEFT_HAND.start, skeleton.RIGHT_HAND.start]]
    np.testing.assert_array_equal(wrists, points[:, skeleton.body_pair("WRIST")])
    assert (wrists[[0, -1], :, 1] > points[0, skeleton.body_pair("ELBOW"), 1]).all()
    left_travel, right_travel = np.ptp(wrists[..., 1], axis=0)
    assert (left_travel > right_travel) == (number in (4, 9))


def test_tracker_faults_are_slight_jitter_and_short_gaps():
    exact = perform(PLAIN, make_signer(1))
    gaps = set()
    for seed in range(60):
        points = with_tracker_faults(exact, seed).points
        assert 0.2 < np.nanstd(points - exact.points) < 1
        gaps.add(int(np.isnan(points[:, skeleton.RIGHT_HAND]).all(axis=(1, 2)).sum()))
    assert {0} < gaps <= {0, 1, 2, 3}


def test_a_corpus_is_the_same_for_the_same_seed(tmp_path):
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        table = generate(tmp_path / name, signers=2, clips_per_signer=3, seed=seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(table.parent)
    rows = rows_of(table)
    assert list(rows[0]) == ["id", "path", "text", "gloss", "signer"]
    assert Counter(row["signer"] for row in rows) == {"signer-1": 3, "signer-2": 3}
    assert all((table.parent / row["path"]).is_file() for row in rows)


def test_only_a_generated_corpus_is_overwritten(tmp_path):
    generate(tmp_path / "toy", signers=1, clips_per_signer=1)
    assert len(rows_of(generate(tmp_path / "toy", signers=1, clips_per_signer=2))) == 2
    (tmp_path / "clips.csv").write_text("mine")
    with pytest.raises(UsageError, match="was not generated"):
        generate(tmp_path)
    assert (tmp_path / "clips.csv").read_text() == "mine"


def test_an_empty_corpus_is_refused(tmp_path):
    with pytest.raises(UsageError, match="at least 1"):
        generate(tmp_path, signers=0)


def test_videos_show_the_signer_where_their_side_files_say(tmp_path):
    table = generate(tmp_path, signers=3, clips_per_signer=1, video=True)
    skins = []
    for number, row in enumerate(rows_of(table), 1):
        path = tmp_path / row["path"]
        with av.open(path) as video:
            frames = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
        pose = Pose.read(path.with_suffix(".pose").read_bytes())
        assert frames.shape == (len(pose.body.data), VIDEO_PX, VIDEO_PX, 3)
        noses = pose.get_components(["POSE_LANDMARKS"]).body.data[:, 0, 0, :2].astype(int)
        skins.append(frames[np.arange(len(frames)), noses[:, 1], noses[:, 0]].mean(axis=0))
        np.testing.assert_allclose(skins[-1], make_appearance(number).skin, atol=25)
    assert min(np.linalg.norm(one - other) for one, other in combinations(skins, 2)) > 30


@pytest.mark.parametrize(
    "other",
    [replace(PLAIN, question=True), replace(PLAIN, negated=True), Sentence("DOG BALL FIND")],
)
@pytest.mark.parametrize("number", [1, 2, 3])
def test_brows_mouth_and_fingers_can_be_seen_in_the_drawings(other, number):
    def frame(sentence):
        track = perform(sentence, as_cartoon(make_signer(number)), size_px=VIDEO_PX)
        during_first_sign = replace(track, points=track.points[12:13])
        return next(draw(during_first_sign, make_appearance(number))).astype(int)

    assert (np.abs(frame(PLAIN) - frame(other)).max(axis=2) > 40).sum() >= 15


def test_face_pairs_differ_in_the_face_alone(tmp_path):
    table = generate(tmp_path, signers=1, clips_per_signer=4, face_pairs=True)
    clips = read_corpus(table).clips
    first, *others = (load_track(clip.source, 25).points for clip in clips)
    assert (len({clip.text for clip in clips}), len({clip.gloss for clip in clips})) == (4, 1)
    for points in others:
        np.testing.assert_array_equal(points[:, skeleton.HANDS], first[:, skeleton.HANDS])
        np.testing.assert_array_equal(points[:, skeleton.SHOULDERS], first[:, skeleton.SHOULDERS])
        assert np.abs(points - first)[:, skeleton.FACE].max() > 3


def test_any_signer_can_be_left_handed(tmp_path):
    generate(tmp_path, signers=4, clips_per_signer=3, left_handed=[1])

    def is_left_handed(number):
        files = tmp_path.glob(f"clips/signer-{number}-*.pose")
        moves = sum(np.nanstd(load_track(Source(f), 25).points, axis=0) for f in files)
        return moves[skeleton.LEFT_HAND].sum() > moves[skeleton.RIGHT_HAND].sum()

    assert [is_left_handed(number) for number in (1, 4)] == [True, False]
