import pickle

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose.features import load_features
from signloom.pose.loading import load_track, source_info
from signloom.pose.readers import source_kind

MATRIX = np.arange(50 * 64, dtype=np.float32).reshape(50, 64)


@pytest.mark.parametrize(
    ("shape", "layout", "kind"),
    [
        ((9, 1024), None, "features"),
        ((1, 1024), None, "features"),
        ((1, 9, 1024), None, "features"),
        ((9, 1024, 1, 1), None, "features"),
        ((9, 258), None, "points"),
        ((9, 1662), None, "points"),
        ((9, 258), "features", "features"),
        ((9, 150), "features", "features"),
        ((9, 150), "holistic-75", "points"),
        ((1, 75, 2), None, "points"),
        ((9, 1, 133, 3), None, "points"),
    ],
)
def test_an_arrays_kind(tmp_path, shape, layout, kind):
    np.save(tmp_path / "a.npy", np.ones(shape))
    assert source_kind(Source(tmp_path / "a.npy", layout=layout)) == kind


@pytest.mark.parametrize("width", [150, 225, 399, 411, 1629])
def test_a_width_that_could_be_points_is_refused(tmp_path, width):
    np.save(tmp_path / "a.npy", np.ones((9, width)))
    with pytest.raises(ClipError, match=r"points or features. Set layout to .* or features"):
        source_kind(Source(tmp_path / "a.npy"))


def test_other_kinds(tmp_path):
    for name in ("1.png", "2.png", "3.png", "features.npy"):
        (tmp_path / name).touch()
    kinds = [source_kind(Source(tmp_path / name)) for name in ("", "a.mp4", "a.POSE")]
    assert kinds == ["video", "video", "points"]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([1]))
    with pytest.raises(ClipError, match="it is a pickle"):
        source_kind(Source(tmp_path / "a.pkl"))


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("a.npy", None),
        ("batch.npy", None),
        ("one.npz", None),
        ("many.npz", "b"),
        ("many.h5", "b"),
        ("many.h5", "group"),
        ("many.h5", "batch"),
        ("frames", None),
    ],
)
def test_every_container_gives_the_same_span(tmp_path, name, member):
    np.save(tmp_path / "a.npy", np.asfortranarray(MATRIX.astype(">f8")))
    np.save(tmp_path / "batch.npy", MATRIX[None])
    np.savez_compressed(tmp_path / "one.npz", MATRIX)
    np.savez(tmp_path / "many.npz", a=-MATRIX, b=MATRIX)
    with h5py.File(tmp_path / "many.h5", "w") as file:
        file["a"], file["b"], file["group/features"] = -MATRIX, MATRIX, MATRIX
        file["batch/features"], file["batch/scores/left"] = MATRIX[None], MATRIX
    (tmp_path / "frames").mkdir()
    for number, row in enumerate(MATRIX):
        np.save(tmp_path / f"frames/{number}.npy", row)
    assert_array_equal(load_features(Source(tmp_path / name, member=member)), MATRIX, strict=True)
    span = Source(tmp_path / name, 2.9, 4.1, fps=10, member=member)
    assert source_kind(span) == "features"
    assert_array_equal(load_features(span), MATRIX[29:41])
    assert source_info(span).duration_s == pytest.approx(1.2)


def test_bad_features_are_refused_with_their_cause(tmp_path):
    np.savez(tmp_path / "a.npz", a=np.where(MATRIX == 200, np.nan, MATRIX), b=np.array([{}]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:500])
    with h5py.File(tmp_path / "index.h5", "w") as file:
        file["a"] = h5py.ExternalLink("not-copied.h5", "a")
    for name, member, cause in [
        ("a.npz", "a", "frame 3 of the features holds NaN"),
        ("a.npz", "b", "pickled objects are never loaded"),
        ("a.npz", "c", "no entry c"),
        ("a.npz", None, "2 entries. Name one in the table's member column"),
        ("cut.npz", "a", "cannot be read as an array"),
        ("index.h5", "a", "cannot be read as an array"),
    ]:
        with pytest.raises(ClipError, match=cause):
            load_features(Source(tmp_path / name, member=member))
    with pytest.raises(ClipError, match="it holds features, 64 numbers a frame"):
        load_track(Source(tmp_path / "a.npz", member="a"), 25)
