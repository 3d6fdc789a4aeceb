from dataclasses import replace

import numpy as np
import pytest
import torch

from signloom.corpus.synthetic import Sentence, make_signer, perform
from signloom.errors import NoSigningError
from signloom.inputs.keypoints import KeypointInput, skeleton_indices
from signloom.pose import skeleton

ALL_PARTS = "hands", "body", "face"


def normalise(track, lead_with_right=True):
    """As complex numbers, in the order of the skeleton."""
    kind = KeypointInput(fps=track.fps, lead_with_right=lead_with_right)
    points = kind.open_tracks([track]).read(0)[:, np.argsort(skeleton_indices(ALL_PARTS))]
    return points[..., 0] + 1j * points[..., 1]


def mirror(points):
    return -points[:, skeleton.MIRROR].conj()


@pytest.fixture
def track():
    return perform(Sentence("TODAY CAT BALL RED WANT", False, False), make_signer(1))


def without(track, part, frames=slice(None)):
    points = track.points.copy()
    points[frames, part] = np.nan
    return replace(track, points=points)


@pytest.mark.parametrize("hands_only", [False, True])
def test_the_camera_and_the_leading_side_are_taken_out(track, hands_only):
    if hands_only:
        track = without(without(track, skeleton.BODY), skeleton.FACE)
    selfie = (track.points[:, skeleton.MIRROR] * [-2.25, 2.25] + [900, 40]).astype("f4")
    expected = normalise(track)
    np.testing.assert_allclose(normalise(replace(track, points=selfie)), expected, atol=1e-4)


def test_sides_can_be_kept(track):
    selfie = replace(track, points=(track.points[:, skeleton.MIRROR] * [-1, 1]).astype("f4"))
    kept = normalise(selfie, lead_with_right=False)
    np.testing.assert_allclose(kept, mirror(normalise(track)), atol=1e-4)


def test_the_shoulders_are_one_unit_apart_about_the_origin(track):
    left, right = normalise(track)[:, skeleton.body_pair("SHOULDER")].T
    assert np.median(abs(left - right)) == pytest.approx(1, abs=1e-4)
    assert abs((left + right).mean()) < 0.05


def test_mirroring_swaps_sides_and_twice_is_the_identity(track):
    points = normalise(track)
    np.testing.assert_array_equal(mirror(mirror(points)), points)
    np.testing.assert_array_equal(
        mirror(points)[:, skeleton.LEFT_HAND], -points[:, skeleton.RIGHT_HAND].conj()
    )
    batch = KeypointInput().open_tracks([track, track]).batch([0, 1])
    flipped = batch.mirrored(torch.tensor([True, False]))
    assert torch.equal(flipped.points[1], batch.points[1])
    face = mirror(points)[:, skeleton.FACE]
    own = torch.view_as_complex(flipped.part("face")[0][0, : len(points)])
    np.testing.assert_allclose(own, face, atol=1e-6)


def test_a_short_gap_is_filled_and_a_long_one_is_masked(track):
    gaps = without(
        without(track, skeleton.RIGHT_HAND, slice(10, 12)), skeleton.RIGHT_HAND, slice(20, 35)
    )
    batch = KeypointInput().open_tracks([gaps]).batch([0])
    hands, seen = batch.hands()
    assert seen[0, :20, 1].all()
    assert not seen[0, 20:35, 1].any()
    assert batch.points.isfinite().all()
    torch.testing.assert_close(hands[0, 10, 1], (2 * hands[0, 9, 1] + hands[0, 12, 1]) / 3)


def test_a_missing_fingertip_goes_to_its_joint(track):
    tip = skeleton.INDEX["right_hand", "PINKY_TIP"]
    points = normalise(without(track, tip))
    np.testing.assert_array_equal(points[:, tip], points[:, tip - 1])


def test_a_part_that_the_model_does_not_use_has_no_say(track):
    bare = without(without(track, skeleton.BODY), skeleton.FACE)
    batch = KeypointInput(parts=("hands",)).open_tracks([track, bare]).batch([0, 1])
    assert torch.equal(batch.points[0], batch.points[1])


def test_other_estimators_are_mapped_and_said_or_refused(track):
    settings = KeypointInput(required=("hands", "body", "face"), estimator="holistic")
    other = replace(track, estimator="openpose")
    tracks = [other, without(other, skeleton.FACE), without(track, skeleton.HANDS)]
    clips = settings.open_tracks(tracks)
    assert "mapped by name" in clips.notes[0][0]
    assert all(word in str(clips.errors[1]) for word in ("openpose", "holistic", "no face"))
    assert isinstance(clips.errors[2], NoSigningError)
    assert clips.lengths == [len(track.points), 0, 0]
