import json
from itertools import permutations

import h5py
import numpy as np
import pytest
from bodies import as_layout, part_of, signing
from numpy.testing import assert_allclose, assert_array_equal
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderDimensions
from pose_format.utils.cocowholebody133_header import cocowholebody_components
from pose_format.utils.openpose_135 import OpenPose_Components

from signloom.errors import ClipError
from signloom.inputs.keypoints import KeypointInput
from signloom.media.source import Source
from signloom.pose.layouts import LAYOUTS
from signloom.pose.loading import load_track, load_tracks
from signloom.pose.pose_file import write_pose
from signloom.pose.skeleton import BODY, FACE, HANDS, LEFT_HAND, MIRROR, PARTS, RIGHT_HAND
from signloom.pose.track import Track

SIGNING = signing()


@pytest.fixture
def read(tmp_path):
    def read(values, layout=None):
        np.save(tmp_path / "a.npy", values)
        return load_track(Source(tmp_path / "a.npy", fps=25, layout=layout), 25)

    return read


@pytest.fixture
def read_as_pose(tmp_path):
    def read(points, size=(0, 0)):
        write_pose(tmp_path / "a.pose", Track(points, 25, "holistic"), size)
        return load_track(Source(tmp_path / "a.pose"), 25)

    return read


def scored(values, confidence=0.9):
    return np.concatenate([values, np.full((*values.shape[:2], 1), confidence)], axis=2)


def assert_is_the_signer(track):
    assert_allclose(track.points[:, HANDS], SIGNING[:, HANDS], atol=1e-3)
    assert_allclose(track.points[:, 11:17], SIGNING[:, 11:17], atol=1e-3)


@pytest.mark.parametrize("lost", [None, "left_hand", "right_hand", "face"])
@pytest.mark.parametrize("name", ["holistic-543", "holistic-75", "coco-wholebody-133"])
def test_every_order_of_the_parts_is_told_by_its_geometry(read, name, lost):
    values = as_layout(name)
    values[:, part_of(name, lost)] = 0
    for order in permutations(PARTS):
        track = read(values[:, [place for part in order for place in part_of(name, part)]])
        assert_array_equal(track.points, LAYOUTS[name].to_skeleton(values))


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_read_in_each_arrangement(read, name):
    values = as_layout(name)
    for saved in (values, scored(values), values[:, None], values[None]):
        assert_is_the_signer(read(saved))
    assert_is_the_signer(read(values.reshape(len(values), -1), name))


def test_geometry_overrules_a_wrong_layout(read, read_as_pose):
    assert_is_the_signer(read(as_layout("kaggle-543"), "holistic-543"))
    swapped = SIGNING.copy()
    swapped[:, HANDS] = SIGNING[:, MIRROR[HANDS]]
    track = read_as_pose(swapped)
    assert_is_the_signer(track)
    assert "swapped" in track.notes[0]


def test_what_fits_no_body_is_refused_in_any_file(read, read_as_pose):
    noise = np.random.default_rng(0).uniform(1, 500, (40, 543, 2)).astype(np.float32)
    for count in (543, 75, 133, 135, 137):
        with pytest.raises(ClipError, match=r"fit no body|none puts a hand on an arm"):
            read(noise[:, :count])
    apart = SIGNING.copy()
    apart[:, HANDS] -= SIGNING[:, :1]
    for points, cause in [
        (noise[:, :122], "fit no body"),
        (apart, "hands are far from the wrists"),
        (SIGNING * np.float32([1, -1]), "head is below the shoulders"),
    ]:
        with pytest.raises(ClipError, match=cause):
            read_as_pose(points)


def test_a_part_on_one_spot_is_missing(read, read_as_pose):
    values = as_layout("holistic-543")
    values[:, part_of("holistic-543", "left_hand")] = 0
    values[5:, part_of("holistic-543", "face")] = 0
    points = read(values - values[:, 11:13].mean(axis=1, keepdims=True)).points
    assert np.isnan(points[:, LEFT_HAND]).all() and np.isfinite(points[:, RIGHT_HAND]).all()
    assert np.isnan(points[5:, FACE]).all() and np.isfinite(points[:5, FACE]).all()
    hands = np.full_like(SIGNING, -1)
    hands[:, RIGHT_HAND] = SIGNING[:, RIGHT_HAND]
    assert np.isfinite(read_as_pose(hands).points[..., 0]).sum() == 21 * len(hands)


@pytest.mark.parametrize("size", [(1280, 720), (960, 720), (720, 720), (405, 720)])
@pytest.mark.parametrize("name", ["holistic-543", "holistic-75", "coco-wholebody-133"])
def test_the_pictures_shape_is_told_from_the_body(read, name, size):
    for signer in range(1, 6):
        pixels = as_layout(name, signer) * 0.7
        pixels[0, 0, 0] = -1  # MediaPipe places points outside the picture too.
        track = read(pixels / size)
        assert_allclose(track.points, read(pixels).points, atol=1e-3)
        assert "by the body's proportions" in track.notes[0]


@pytest.mark.parametrize("width", [500, 575, 625, 830, 1080, 1110, 1680])
def test_a_picture_of_an_uncommon_shape_is_not_refused(read, width):
    for signer in range(1, 6):
        points = read(as_layout("holistic-75", signer) * 0.7 / (width, 720)).points
        true = signing(signer)[:, BODY]
        stretch_x, stretch_y = np.nanmedian(points[:, BODY] / true, axis=(0, 1))
        assert 0.75 < stretch_x / stretch_y < 1.25


def test_the_pictures_shape_can_be_stated_and_without_a_body_must_be(read, read_as_pose):
    values = as_layout("holistic-75")
    for layout in ("900x600", "holistic-75@900x600", "Holistic-75 900×600"):
        track = read(values / (900, 600), layout)
        assert_is_the_signer(track)
        assert track.notes == ()
    assert_is_the_signer(read(values, "900x600"))
    assert_is_the_signer(read_as_pose(SIGNING / np.float32([900, 600]), (900, 600)))
    values[:, BODY] = np.nan
    with pytest.raises(ClipError, match="shape cannot be told"):
        read(values / (1080, 720))
    assert_allclose(read(values / (1080, 720), "3:2").points, read(values).points, atol=1e-3)


@pytest.mark.parametrize(("name", "width"), [("holistic-543", 1662), ("holistic-75", 258)])
def test_tutorial_rows_in_one_file_or_one_a_frame(read, tmp_path, name, width):
    values = scored(as_layout(name) / (960, 720), 0)
    body, rest = scored(values[:, BODY]), values[:, BODY.stop :]
    rows = np.hstack([body.reshape(len(body), -1), rest.reshape(len(rest), -1)])
    assert rows.shape[1] == width
    assert_is_the_signer(read(rows))
    assert_is_the_signer(read(np.roll(rows, -33 * 4, axis=1)))
    (tmp_path / "take").mkdir()
    for number, row in enumerate(rows):
        np.save(tmp_path / f"take/{number}.npy", row)
    assert_is_the_signer(load_track(Source(tmp_path / "take"), 25))


def test_nan_zeros_and_low_confidence_all_mean_missing(read, tmp_path):
    values = scored(as_layout("coco-wholebody-133"))
    values[1, 91:112, 0], values[2, 91:112, :2], values[3, 91:112, 2] = np.nan, 0, 0.02
    np.savez(tmp_path / "a.npz", keypoints=values[..., :2], scores=values[..., 2])
    for track in (read(values), load_track(Source(tmp_path / "a.npz"), 25)):
        assert np.isnan(track.points[:5, LEFT_HAND]).all(axis=(1, 2)).tolist() == [0, 1, 1, 1, 0]
        assert np.isfinite(track.points[:, RIGHT_HAND]).all()


def test_lsat_entry(tmp_path):
    values = scored(scored(as_layout("lsat-543")), 0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a.mp4/signer_1/keypoints"] = values.reshape(len(values), -1)
        file["a.mp4/signer_1/boxes"] = np.ones((len(values), 4))
    assert_is_the_signer(load_track(Source(tmp_path / "a.h5", member="a.mp4/signer_1"), 25))
    with pytest.raises(ClipError, match=r"no entry a\.mp4/signer_2"):
        load_track(Source(tmp_path / "a.h5", member="a.mp4/signer_2"), 25)


@pytest.mark.parametrize(
    ("name", "components"),
    [("coco-wholebody-133", cocowholebody_components()), ("openpose-135", OpenPose_Components)],
)
def test_pose_files_of_other_estimators(tmp_path, name, components):
    values = as_layout(name)[:, None]
    header = PoseHeader(0.2, PoseHeaderDimensions(512, 512), components)
    with (tmp_path / "a.pose").open("wb") as file:
        Pose(header, NumPyPoseBody(25, values, np.ones(values.shape[:-1]))).write(file)
    track = load_track(Source(tmp_path / "a.pose"), 25)
    assert_is_the_signer(track)
    assert track.estimator == LAYOUTS[name].estimator


def test_openposes_first_keys(tmp_path):
    for number, row in enumerate(scored(as_layout("openpose-137"))):
        parts = np.split(np.delete(row, [8, *range(19, 25)], axis=0).ravel(), [54, 264, 327])
        keys = (f"{part}_keypoints" for part in ("pose", "face", "hand_left", "hand_right"))
        person = {key: part.tolist() for key, part in zip(keys, parts, strict=True)}
        (tmp_path / f"a_{number:012}_keypoints.json").write_text(json.dumps({"people": [person]}))
    assert_is_the_signer(load_track(Source(tmp_path), 25))


def test_real_points_pass_unchanged(corpora):
    files = sorted((corpora / "msl4emergency/poses").iterdir())
    for file, track in zip(files, load_tracks([Source(f, fps=15) for f in files], 15), strict=True):
        assert_array_equal(track.points[:, :75], np.load(file))


@pytest.mark.parametrize("row", [0, 1])
def test_a_clip_without_a_face_is_accepted_in_any_row(tmp_path, row):
    np.save(tmp_path / "face.npy", as_layout("holistic-543")[20:24])
    np.save(tmp_path / "none.npy", as_layout("holistic-75")[20:24])
    sources = [Source(tmp_path / "face.npy")] * 200
    sources.insert(row, Source(tmp_path / "none.npy"))
    settings = KeypointInput().fitted(sources)
    assert "face" in settings.parts and not settings.open_training(sources).errors
