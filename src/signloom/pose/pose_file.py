"""`.pose` files, the field's exchange format, through pose-format."""

import struct
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.files import atomic
from signloom.media import info
from signloom.media.opening import check_file, reading
from signloom.media.source import Source
from signloom.pose import layouts, skeleton
from signloom.pose.layouts import Layout
from signloom.pose.limbs import COLOURS, limbs
from signloom.pose.recording import Recording
from signloom.pose.track import Track

HOLISTIC_PARTS = {
    "POSE_LANDMARKS": "body",
    "FACE_LANDMARKS": "face",
    "LEFT_HAND_LANDMARKS": "left_hand",
    "RIGHT_HAND_LANDMARKS": "right_hand",
}
_ESTIMATOR_MARK = "ESTIMATOR:"
"""Names an empty component, where points under Holistic's names came from another estimator."""
_VERSION = 0.2
_HEADER_BYTES = 2**15
"""Enough for the names and limbs of all Holistic's points."""
_BODY_START = struct.Struct("<fIH")
"""In this version: the frame rate, the frames and the people. Then come 32-bit values."""
_FAULTS = (struct.error, ValueError, TypeError, IndexError, ArithmeticError, NotImplementedError)


def read_pose(source: Source) -> Recording:
    from pose_format import Pose

    with reading(source.path, "a .pose file: it is damaged, or of a newer version", *_FAULTS):
        check_file(source.path)
        pose = Pose.read(source.path.read_bytes())
        layout = _layout(pose.header)
        if layout is None:
            found = ", ".join(f"{c.name} ({len(c.points)} points)" for c in pose.header.components)
            raise ClipError(
                f"{source.path}: its parts are {found}, but signloom knows only those of "
                "MediaPipe Holistic, OpenPose and COCO-WholeBody. Extract poses from the video."
            )
        values, confidence = np.asarray(pose.body.data), np.asarray(pose.body.confidence)
        people = layout.to_skeleton(values, confidence)
    if fps := _own_rate(pose.body.fps):
        return Recording(people, fps, layout.estimator, _size(pose.header))
    return Recording.unrated(source, people, layout.estimator, _size(pose.header))


def peek_pose(path: Path) -> info.MediaInfo | None:
    """A file's figures from its first bytes. None for an older or unsound one: read that whole."""
    with suppress(OSError, ClipError, *_FAULTS):
        check_file(path)
        header, rate, frames, stated_bytes = _read_head(path)
        fps = _own_rate(rate)
        if frames and path.stat().st_size >= stated_bytes and fps and _layout(header):
            width, height = _size(header) or (None, None)
            return info.MediaInfo(width, height, fps, frames / fps)
    return None


def is_cut_short(path: Path, written_bytes: int = 0) -> bool:
    """Whether a file that we wrote has lost its end, as against being edited or replaced."""
    with path.open("rb") as file:
        if not struct.pack("<f", _VERSION).startswith(file.read(4)):
            return False
    try:
        *_, stated_bytes = _read_head(path)
    except _FAULTS:
        return path.stat().st_size < _HEADER_BYTES
    # Another tool that saves the file writes the size in the header, without the stamp we append.
    size_bytes = path.stat().st_size
    return size_bytes != stated_bytes and size_bytes < max(stated_bytes, written_bytes)


def _read_head(path: Path) -> tuple[Any, float, int, int]:
    """The header, the frame rate, the frames, and the size in bytes that follows from them."""
    from pose_format.pose_header import PoseHeader
    from pose_format.utils.reader import BufferReader

    with path.open("rb") as file:
        reader = BufferReader(file.read(_HEADER_BYTES))
    header = PoseHeader.read(reader)
    if round(header.version, 3) != _VERSION:
        raise NotImplementedError
    rate, frames, people = _BODY_START.unpack_from(reader.buffer, reader.read_offset)
    values = frames * people * header.total_points() * (header.num_dims() + 1)
    return header, rate, frames if values else 0, reader.read_offset + _BODY_START.size + 4 * values


def _own_rate(stored: float) -> float | None:
    # The file holds 29.97 as the nearest 32-bit number.
    return float(str(np.float32(stored))) if info.MIN_FPS <= stored <= info.MAX_FPS else None


def _size(header: Any) -> tuple[int, int] | None:
    size = header.dimensions.width, header.dimensions.height
    return size if min(size) > 1 else None


@lru_cache(maxsize=8)  # pose-format hands back the same header object for files that share one.
def _layout(header: Any) -> Layout | None:
    names: layouts.Names = ()
    estimator = "holistic"
    for component in header.components:
        own = layouts.named(HOLISTIC_PARTS.get(component.name, ""), component.points)
        for maker, parts in layouts.COMPONENTS.items():
            if known := parts.get(component.name, {}).get(len(own)):
                estimator, own = maker, known
        if component.name.startswith(_ESTIMATOR_MARK):
            estimator = component.name.removeprefix(_ESTIMATOR_MARK)
        names += own
    usable = skeleton.INDEX.keys() & names and header.num_dims() >= 2
    return Layout(estimator, names) if usable else None


def write_pose(path: str | Path, track: Track, size: tuple[int, int]) -> None:
    """Write the skeleton's points, as a reduced Holistic file. `size` is (width, height)."""
    order = [
        index
        for part in HOLISTIC_PARTS.values()
        for index in range(len(skeleton.POINTS))[skeleton.PARTS[part]]
    ]
    points = track.points[:, order]
    values = np.concatenate([points, ~np.isnan(points).any(axis=2, keepdims=True)], axis=2)
    layout = Layout(track.estimator, tuple(skeleton.POINTS[index] for index in order))
    write_points(Path(path), values, layout, track.fps, size)


def write_points(
    path: Path, values: NDArray[np.float32], layout: Layout, fps: float, size: tuple[int, int]
) -> None:
    """Write (frames, points, x y [z] confidence), in the order body, face, left and right hand."""
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    form = "XYZC" if values.shape[2] == 4 else "XYC"
    components = []
    for title, part in HOLISTIC_PARTS.items():
        names = [name for owner, name in layout.names if owner == part]
        lines = [(names.index(one), names.index(other)) for one, other in limbs(part)]
        components.append(PoseHeaderComponent(title, names, lines, [COLOURS[part]], form))
    if layout.estimator != "holistic":
        mark = _ESTIMATOR_MARK + layout.estimator
        components.append(PoseHeaderComponent(mark, [], [], [(0, 0, 0)], form))
    values = np.nan_to_num(values)[:, None]
    header = PoseHeader(_VERSION, PoseHeaderDimensions(*size), components)
    with atomic(path) as partial, partial.open("wb") as file:
        Pose(header, NumPyPoseBody(fps, values[..., :-1], values[..., -1])).write(file)
