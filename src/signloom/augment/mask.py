"""SDDA's keypoint mask: boxes around the hands and the face, which no view may change."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from signloom.errors import ClipError, NoSigningError
from signloom.media.frames import probe
from signloom.media.info import END_SLACK_S, frame_count
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.loading import load_tracks
from signloom.pose.readers import read_recording
from signloom.pose.track import Points, Track

Protect = Literal["face", "features"]
"""Beside the hands: the whole face, or only the eyes, brows and mouth."""
Boxes = NDArray[np.float32]
"""(frames, boxes, 4): left, top, right, bottom. NaN is no box."""

BOXES = 8
"""A frame has three for each hand, and two for the face."""
KEYPOINT_SUFFIXES = ".pose", ".npy"
NO_KEYPOINTS_ADVICE = (
    "Check the signer's framing with `signloom preview`, or put keypoints beside the video in a "
    ".pose file of the same name."
)
# In shoulder widths.
HAND_MARGIN, FACE_MARGIN, FEATURE_MARGIN, HEAD_MARGIN = 0.1, 0.07, 0.04, 0.25
HAND_LENGTH = 0.5
NEIGHBOUR_S = 0.25
_HEAD = slice(0, skeleton.body_pair("SHOULDER")[0])
_EVERYTHING = np.array([-1, -1, 2, 2], np.float32)


def protected_pixels(boxes: Tensor, height: int, width: int) -> Tensor:
    """(frames, height, width, 1), True where a box touches the pixel: the paper's 1 - M."""

    def touched(low: Tensor, high: Tensor, size: int) -> Tensor:
        edges = torch.arange(size + 1, device=boxes.device) / size
        return ((edges[1:] > low[..., None]) & (edges[:-1] < high[..., None])).float()

    left, top, right, bottom = boxes.unbind(-1)
    return (touched(top, bottom, height).mT @ touched(left, right, width))[..., None] > 0


def clip_boxes(
    sources: Sequence[Source], fps: float, protect: Protect
) -> Iterator[Boxes | ClipError]:
    """Each video's boxes as fractions of its picture, or why it has none."""
    files = [_keypoint_file(source) for source in sources]
    videos = [source for source, file in zip(sources, files, strict=True) if file is None]
    with closing(load_tracks(videos, fps)) as extracted:
        for source, file in zip(sources, files, strict=True):
            try:
                track = _track_from_file(source, file, fps) if file else next(extracted)
                if isinstance(track, ClipError):
                    raise track
                picture = probe(source)
                assert picture.width and picture.height
                yield boxes_of(track, (picture.width, picture.height), protect)
            except ClipError as error:
                yield type(error)(*error.args)  # A copy, as its traceback would hold the points.


def for_frames(boxes: Boxes | ClipError, frames: int) -> Tensor:
    """A row for each of a clip's frames. A frame with no keypoints is protected as a whole."""
    rows = np.tile(_EVERYTHING, (frames, BOXES, 1))
    if not isinstance(boxes, ClipError):
        rows[: len(boxes)] = boxes[:frames]
    return torch.from_numpy(rows)


def boxes_of(track: Track, size: tuple[int, int], protect: Protect) -> Boxes:
    points = track.points
    shoulders = np.hypot(*np.diff(points[:, skeleton.body_pair("SHOULDER")], axis=1)[:, 0].T)
    if np.isnan(shoulders).all():
        raise NoSigningError("Nobody was found in view.")
    unit = float(np.nanmedian(shoulders))
    if unit < 2:
        raise ClipError("Its keypoints are not in pixels.")
    hands = [_hand_boxes(track, side, unit) for side in (0, 1)]
    face = _face_boxes(points, protect, unit)
    boxes = np.concatenate([*hands, face], 1) / np.tile(size, 2)
    # Without the body, or without the face, nothing says where the signing is.
    unknown = np.isnan(shoulders) | np.isnan(face[:, 0, 0])
    if unknown.all():
        raise NoSigningError("No face was found.")
    boxes[unknown] = _EVERYTHING
    return np.asarray(boxes, np.float32)


def _around(points: Points, margin: float) -> NDArray[np.float32]:
    """(frames, 4) around those of (frames, points, 2) that are seen."""
    low, high = np.fmin.reduce(points, 1) - margin, np.fmax.reduce(points, 1) + margin
    return np.concatenate([low, high], 1)


def _face_boxes(points: Points, protect: Protect, unit: float) -> Boxes:
    if protect == "face":
        whole = _around(points[:, skeleton.FACE], FACE_MARGIN * unit)
        whole[:, 1] -= FACE_MARGIN * unit  # The highest points are the brows, not the forehead.
        boxes = np.stack([whole, whole], 1)
    else:
        groups = skeleton.FACE_GROUPS
        features = groups["brows"] + groups["eyes"], groups["mouth"]
        boxes = np.stack([_around(points[:, each], FEATURE_MARGIN * unit) for each in features], 1)
    return np.where(np.isnan(boxes), _around(points[:, _HEAD], HEAD_MARGIN * unit)[:, None], boxes)


def _hand_boxes(track: Track, side: int, unit: float) -> Boxes:
    """The hand and, where it is lost, the area past its wrist and that between its sightings."""
    points = track.points
    hand = points[:, (skeleton.LEFT_HAND, skeleton.RIGHT_HAND)[side]]
    shoulder, elbow, wrist = (
        points[:, skeleton.body_pair(name)[side]] for name in ("SHOULDER", "ELBOW", "WRIST")
    )
    seen = _around(hand, HAND_MARGIN * unit)
    # A hand that lies far from its wrist may be the other one, found twice.
    lost = np.isnan(hand).any((1, 2)) | (np.hypot(*(hand[:, 0] - wrist).T) > 0.3 * unit)
    reach = np.stack([wrist, wrist + 0.25 * (wrist - elbow)], 1)
    # The fingers may point any way, and some signers' hands are larger than most.
    lengths = np.linalg.norm(hand - hand[:, :1], axis=-1)
    by_wrist = _around(reach, float(np.fmax.reduce(lengths, None, initial=HAND_LENGTH * unit)))
    # With no wrist either, the hand is anywhere within a forearm of the elbow, or an arm's length.
    for joint, length in (elbow, 1.4), (shoulder, 2.2):
        by_wrist = np.where(np.isnan(by_wrist), _around(joint[:, None], length * unit), by_wrist)
    window = frame_count(NEIGHBOUR_S, track.fps)
    nearby = np.arange(len(hand))[:, None] + np.arange(-window, window + 1)
    corners = seen[nearby.clip(0, len(hand) - 1)].reshape(len(hand), -1, 2)
    guesses = np.stack([by_wrist, _around(corners, 0)], 1)
    return np.concatenate([seen[:, None], np.where(lost[:, None, None], guesses, np.nan)], 1)


def _keypoint_file(source: Source) -> Source | None:
    path = source.path
    names = path.name, path.stem  # The dot in a folder's name, as in take.1, starts no suffix.
    beside = (path.parent / f"{name}{suffix}" for name in names for suffix in KEYPOINT_SUFFIXES)
    return next((replace(source, path=file) for file in beside if file.is_file()), None)


def _track_from_file(source: Source, file: Source, fps: float) -> Track:
    """The points of a file beside the video, which must describe the same picture, at any size."""
    video = probe(replace(source, crop=None))
    assert video.width and video.height
    file, size = replace(file, fps=file.fps or video.fps), (video.width, video.height)
    recording = read_recording(file)
    if recording.size and recording.size != size:  # The crop is in the video's pixels.
        scale = np.divide(size, recording.size, dtype=np.float32)
        recording = replace(recording, people=recording.people * scale, size=size)
    track = recording.track(file, fps)
    if abs(track.duration_s - (video.duration_s or track.duration_s)) > END_SLACK_S:
        raise ClipError(
            f"{file.path} lasts {track.duration_s:.1f} s, and its video {video.duration_s:.1f} s."
        )
    return track
