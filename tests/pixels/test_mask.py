import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from signloom.augment import mask
from signloom.augment.base import ClipRNG
from signloom.augment.pixels import PixelAugmentation
from signloom.errors import SignloomError
from signloom.inputs.pixels import Pixels
from signloom.media.source import Crop, Source
from signloom.pose import skeleton
from signloom.pose.loading import load_track
from signloom.pose.pose_file import write_pose

SIDE = 96


@pytest.fixture
def track(training_clips):
    return load_track(Source(training_clips[0].source.path.with_suffix(".pose")), 25)


def covered(track, points, protect="face"):
    """Whether each of the points that lie in the picture is protected, and the protected share."""
    boxes = torch.from_numpy(mask.boxes_of(track, (SIDE, SIDE), protect))
    protected = mask.protected_pixels(boxes, SIDE, SIDE)[..., 0].numpy()
    frames, indices = np.nonzero(((points >= 0) & (points < SIDE)).all(-1))
    x, y = points[frames, indices].astype(int).T
    return protected[frames, y, x], protected.mean()


def without(track, frames, points):
    hidden = track.points.copy()
    hidden[frames, points] = np.nan
    return replace(track, points=hidden)


def test_hands_and_face_are_protected_and_most_of_the_picture_is_not(track):
    inside, share = covered(track, track.points[:, skeleton.HANDS.start :])
    assert inside.all()
    assert share < 0.35


def test_the_papers_setting_frees_the_jaw_but_not_the_features(track):
    groups = skeleton.FACE_GROUPS
    features = track.points[:, groups["eyes"] + groups["brows"] + groups["mouth"]]
    assert covered(track, features, "features")[0].all()
    assert covered(track, track.points[:, groups["jaw"]], "features")[0].mean() < 0.5


@pytest.mark.parametrize("also", [[], ["WRIST"], ["WRIST", "ELBOW"]])
def test_a_missed_hand_is_still_protected(track, also):
    lost = without(track, slice(10, 18), skeleton.HANDS)
    for joint in also:
        lost = without(lost, slice(10, 18), skeleton.body_pair(joint))
    assert covered(lost, track.points[:, skeleton.HANDS])[0].all()


def test_a_missed_face_is_protected_from_the_bodys_points(track):
    lost = without(track, slice(None), skeleton.FACE)
    assert covered(lost, track.points[:, skeleton.FACE_GROUPS["mouth"]], "features")[0].all()


def test_a_frame_with_nobody_found_is_left_alone(track):
    boxes = mask.boxes_of(without(track, 3, slice(None)), (SIDE, SIDE), "face")
    whole = mask.protected_pixels(torch.from_numpy(boxes), 8, 8).flatten(1).all(1)
    assert whole.nonzero().tolist() == [[3]]


def test_the_mask_and_the_edit_follow_crop_flip_and_pace():
    lengths = torch.tensor([9, 14] * 4)
    corners = torch.randint(4, 22, (int(lengths.sum()), 1, 2), generator=torch.manual_seed(0))
    boxes = torch.cat([corners, corners + 6], -1) / 32
    frames = mask.protected_pixels(boxes, 32, 32).expand(-1, -1, -1, 3).byte() * 255
    changes = PixelAugmentation(area=0.5, mirror=0.5)
    signs = changes.apply(
        Pixels(lengths.tolist(), frames, boxes, frames), ClipRNG([[i] for i in range(8)])
    )
    assert signs.lengths != lengths.tolist()
    assert torch.equal(signs.edited, signs.frames)
    protected = mask.protected_pixels(signs.protected, 32, 32)[..., 0]
    brightness = signs.frames[..., 0]
    assert brightness[~protected].max() < 128
    assert (brightness[protected] > 0).float().mean() > 0.95


def test_a_side_file_follows_the_span_the_crop_and_its_own_scale(training_clips, track, tmp_path):
    source = training_clips[0].source
    cut = replace(source, start_s=0.4, end_s=1.2, crop=Crop(8, 0, 80, 96))
    halved = Source(shutil.copy(source.path, tmp_path / "a.mp4"))
    write_pose(tmp_path / "a.pose", replace(track, points=track.points / 2), (48, 48))
    sources = [source, cut, halved, replace(cut, path=halved.path)]
    whole, part, scaled, scaled_part = mask.clip_boxes(sources, 25, "face")
    np.testing.assert_allclose(scaled, whole, atol=1e-4)
    np.testing.assert_allclose(scaled_part, part, atol=1e-4)
    np.testing.assert_allclose(part[:, 0, 0] * 80 + 8, whole[10:30, 0, 0] * 96, atol=0.2)


def test_a_frame_folder_with_a_dot_in_its_name_gets_its_own_side_file(track, tmp_path):
    (folder := tmp_path / "take.1").mkdir()
    for frame in range(len(track.points)):
        Image.new("RGB", (SIDE, SIDE)).save(folder / f"{frame}.png")
    write_pose(tmp_path / "take.1.pose", track, (SIDE, SIDE))
    write_pose(tmp_path / "take.pose", replace(track, points=track.points[::-1]), (SIDE, SIDE))
    [boxes] = mask.clip_boxes([Source(folder)], 25, "face")
    np.testing.assert_allclose(boxes, mask.boxes_of(track, (SIDE, SIDE), "face"), atol=1e-4)


def test_clips_with_no_keypoints_are_named_and_too_many_stop_the_run(
    training_clips, track, run_of, tmp_path
):
    path = shutil.copy(training_clips[0].source.path, tmp_path / "a.mp4")
    write_pose(tmp_path / "a.pose", without(track, slice(None), slice(None)), (SIDE, SIDE))
    nobody = replace(training_clips[0], id="nobody", source=Source(path))
    train = run_of(clips=[nobody, *training_clips]).datasets()[0]
    assert train.notes[0].startswith("nobody: Nobody was found in view.")
    assert mask.protected_pixels(train.view_clips.batch([0]).protected, 8, 8).all()
    with pytest.raises(SignloomError, match=r"1 of 1 training clips have no key.*view.mask=false"):
        run_of(clips=[nobody]).datasets()
