import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from bodies import as_layout, signing
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

from signloom.errors import ClipError
from signloom.media.source import Crop, Source
from signloom.pose import skeleton
from signloom.pose.layouts import LAYOUTS
from signloom.pose.loading import load_track, load_tracks, source_info, stream_track
from signloom.pose.pose_file import peek_pose, write_pose
from signloom.pose.readers import read_recording
from signloom.pose.skeleton import FACE, INDEX, LEFT_HAND, RIGHT_HAND
from signloom.pose.track import Track


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("poses")


def numbered(count, frames=2):
    """Each point's x is 1 more than its place in the file."""
    return np.broadcast_to(np.arange(1.0, count + 1)[:, None], (frames, count, 2)).copy()


def standing(frames):
    return np.repeat(as_layout("holistic-75")[:1], frames, axis=0)


def load_array(folder, values, **details):
    np.save(folder / "a.npy", values)
    return load_track(Source(folder / "a.npy", **details), 25)


def write_components(path, parts, values, confidence):
    components = [PoseHeaderComponent(name, points, [], [], "XYC") for name, points in parts]
    header = PoseHeader(0.2, PoseHeaderDimensions(640, 480), components)
    with path.open("wb") as file:
        Pose(header, NumPyPoseBody(25, values[:, None], confidence[:, None])).write(file)
    return Source(path)


@pytest.mark.parametrize(
    ("layout", "left_shoulder", "left_hand", "right_hand", "chin"),
    [
        ("holistic-543", 11, 501, 522, 33 + 152),
        ("lsat-543", 11, 522, 501, 33 + 152),
        ("kaggle-543", 500, 468, 522, 152),
        ("holistic-75", 11, 33, 54, np.nan),
        ("coco-wholebody-133", 5, 91, 112, 23 + 8),
        ("holistic-553", 11, 511, 532, 33 + 152),
        ("openpose-135", 5, 24, 44, 65 + 8),
        ("openpose-137", 5, 95, 116, 25 + 8),
    ],
)
def test_layouts_map_by_name(layout, left_shoulder, left_hand, right_hand, chin):
    values = numbered(int(layout.rpartition("-")[2]))
    places = LAYOUTS[layout].to_skeleton(values)[0, :, 0] - 1
    assert places[INDEX["body", "LEFT_SHOULDER"]] == left_shoulder
    assert_array_equal(places[LEFT_HAND][1:], left_hand + np.arange(1, 21))
    assert_array_equal(places[RIGHT_HAND][1:], right_hand + np.arange(1, 21))
    assert_array_equal(places[INDEX["face", "152"]], chin)


def test_an_assumed_rate_is_said(folder):
    assert "25 fps is assumed" in load_array(folder, standing(2)).notes[0]
    stated = load_array(folder, standing(10), fps=10)
    assert (stated.notes, stated.duration_s) == ((), 1)


@pytest.mark.parametrize(
    ("values", "layout", "cause"),
    [
        (np.ones((5, 150)), None, r"\(5, 150\) does not tell its layout"),
        (np.ones((5, 50, 3)), None, "does not tell its layout"),
        (np.ones((5, 75, 2)), "holistic-543", "does not fit holistic-543"),
        (np.ones((5, 75, 2)), "mine", "no layout 'mine'"),
        (np.ones((0, 75, 2)), None, "no frames"),
        (np.array([{"a": 1}]), None, "pickled objects"),
        (np.array(["a"]), None, "not numbers"),
    ],
)
def test_a_bad_array_is_refused_with_its_cause(folder, values, layout, cause):
    with pytest.raises(ClipError, match=cause):
        load_array(folder, values, layout=layout)


def test_hands_only_file_with_points_in_another_order(folder):
    parts = [("RIGHT_HAND_LANDMARKS", list(skeleton.HAND_POINTS[::-1]))]
    confidence = np.array([[1.0] * 21, [0] * 21])
    track = load_track(write_components(folder / "h.pose", parts, numbered(21), confidence), 25)
    assert_array_equal(track.points[0, RIGHT_HAND, 0], np.arange(21, 0, -1))
    assert np.isfinite(track.points).sum() == 42


def test_an_unknown_estimator_is_refused_naming_both(folder):
    source = write_components(folder / "k.pose", [("KINECT", ["a"])], numbered(1), np.ones((2, 1)))
    with pytest.raises(ClipError, match=r"KINECT \(1 points\).*Holistic, OpenPose"):
        load_track(source, 25)


def test_openpose_follows_one_person_or_the_one_in_the_crop(tmp_path):
    def person(x):
        return {"pose_keypoints_2d": [v for n in range(25) for v in (x + 10 * n, 50, 0.9)]}

    for frame in (0, 1, 3, 10):
        people = [person(100), person(700)][:: -1 if frame % 2 else 1]
        (tmp_path / f"clip7_{frame}_keypoints.json").write_text(json.dumps({"people": people}))
    track = load_track(Source(tmp_path, fps=25), 25)
    assert_array_equal(track.points[:, 0, 0], [100, 100, np.nan, 100, *[np.nan] * 6, 100])
    assert track.estimator == "openpose" and "--crop" in track.notes[0]
    cropped = load_track(Source(tmp_path, crop=Crop(600, 10, 400, 90), fps=25), 25)
    assert (cropped.points[1, 0].tolist(), cropped.notes) == ([100, 40], ())


def test_a_jump_between_people_is_reported(folder):
    values = standing(50)
    assert not load_array(folder, values, fps=25).notes
    values[30:, :, 0] += 400
    assert "jumps between people or shots, first at 1.2 s" in load_array(folder, values).notes[1]


def test_a_clip_over_the_limit_is_refused_but_streams(folder):
    np.save(folder / "long.npy", standing(2000))
    source = Source(folder / "long.npy", fps=1)
    with pytest.raises(ClipError, match="limit of 30 minutes"):
        load_track(source, 1)
    assert sum(len(piece.points) for piece in stream_track(source, 1)) == 2000
    with pytest.raises(ClipError, match="past the end"):
        source_info(Source(source.path, 1999, 2001, fps=1))


def test_reading_a_pose_file_imports_nothing_heavy(folder):
    write_pose(folder / "a.pose", Track(signing()[:2], 25, "holistic"), (9, 9))
    code = (
        "import pathlib, sys; from signloom.pose.loading import Source, load_tracks;"
        "(track,) = load_tracks([Source(pathlib.Path(sys.argv[1]))], 25); track.points;"
        "assert not {'mediapipe', 'av', 'torch', 'scipy', 'cv2', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder / "a.pose"], check=True)


@given(
    st.integers(0, 99), st.sampled_from([12.5, 29.97]), st.sampled_from(["holistic", "openpose"])
)
def test_written_pose_reads_back_the_same(folder, seed, fps, estimator):
    rng = np.random.default_rng(seed)
    points = signing()[: 1 + seed]
    points[rng.random(points.shape[:2]) < 0.3] = np.nan
    write_pose(folder / "a.pose", Track(points, fps, estimator), (640, 480))
    track = load_track(Source(folder / "a.pose"), fps)
    assert_array_equal(track.points, points)
    assert track.estimator == estimator
    source = Source(folder / "a.pose")
    assert peek_pose(source.path) == read_recording(source).info(source)


def test_the_header_alone_does_not_vouch_for_an_unusable_file(folder):
    write_pose(folder / "a.pose", Track(signing()[:2], 25, "holistic"), (9, 9))
    (folder / "cut.pose").write_bytes((folder / "a.pose").read_bytes()[:-4])
    with pytest.raises(ClipError, match="damaged"):
        source_info(Source(folder / "cut.pose"))
    other = write_components(folder / "b.pose", [("TAIL", ["TIP"])], numbered(1), np.ones((2, 1)))
    with pytest.raises(ClipError, match="its parts are TAIL"):
        source_info(other)


@given(st.floats(10, 60), st.floats(5, 50), st.floats(0, 1))
def test_row_k_is_the_pose_at_start_plus_k_over_fps(folder, own_fps, fps, start_s):
    np.save(folder / "ramp.npy", standing(200) + np.arange(200)[:, None, None] / own_fps)
    points = load_track(Source(folder / "ramp.npy", start_s, start_s + 1, fps=own_fps), fps).points
    assert abs(len(points) - fps) <= 1
    assert_allclose(
        points[:, 0, 0] - standing(1)[0, 0, 0], start_s + np.arange(len(points)) / fps, atol=2e-3
    )


def assert_loads_or_is_refused(source):
    with suppress(ClipError):
        points = load_track(source, 25).points
        assert points.shape[1:] == (len(INDEX), 2) and points.dtype == np.float32
        assert len(points) and not np.isinf(points).any()


@given(
    st.sampled_from(["pose", "npy"]),
    st.lists(
        st.tuples(st.integers(0, 130) | st.integers(0, 6000), st.integers(0, 255)), max_size=4
    ),
    st.none() | st.integers(0, 6000),
)
def test_damaged_files_load_or_are_refused(folder, suffix, changes, length):
    write_pose(folder / "a.pose", Track(signing()[:2], 25, "holistic"), (9, 9))
    np.save(folder / "a.npy", standing(2))
    path = folder / f"a.{suffix}"
    content = bytearray(path.read_bytes())
    for place, byte in changes:
        content[place % len(content)] = byte
    path.write_bytes(content[:length])
    assert_loads_or_is_refused(Source(path))


@given(
    arrays(
        st.sampled_from(["f2", "f8", "i4"]),
        array_shapes(min_dims=0, min_side=0)
        | st.tuples(st.integers(0, 3), st.sampled_from([75, 133, 543]), st.integers(1, 5)),
    ),
    st.sampled_from([None, *LAYOUTS]),
)
def test_any_array_loads_or_is_refused(folder, values, layout):
    np.save(folder / "a.npy", values)
    assert_loads_or_is_refused(Source(folder / "a.npy", layout=layout))


JSON = st.recursive(
    st.none() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | inner.map(lambda value: [value] * 75),
    max_leaves=3,
)


@given(JSON | st.lists(st.fixed_dictionaries({"pose_keypoints_2d": JSON}), max_size=2))
def test_any_openpose_json_loads_or_is_refused(folder, people):
    (folder / "frames").mkdir(exist_ok=True)
    (folder / "frames/a_0_keypoints.json").write_text(json.dumps({"people": people}))
    assert_loads_or_is_refused(Source(folder / "frames"))


def test_real_files_put_each_part_where_it_belongs(corpora):
    names = "holistic-543.pose", "holistic-other.pose", "openpose.pose", "openpose-frames"
    for track in load_tracks([Source(corpora / "formats" / name) for name in names], 12.5):
        left, right = np.nanmedian(track.points[:, skeleton.body_pair("SHOULDER")], axis=0)
        assert left[0] > right[0]
        gap = track.points[:, RIGHT_HAND.start] - track.points[:, INDEX["body", "RIGHT_WRIST"]]
        assert np.nanmedian(np.abs(gap)) < 0.15 * (left[0] - right[0])
        if np.isfinite(track.points[:, FACE]).any():
            face = np.nanmean(track.points[:, FACE], axis=0)
            opposite = face[skeleton.MIRROR[FACE] - FACE.start]
            assert np.abs(face - opposite)[:, 1].max() < 0.15 * (left[0] - right[0])
            heights = [face[INDEX["face", n] - FACE.start, 1] for n in ("105", "33", "0", "152")]
            assert heights == sorted(heights)
