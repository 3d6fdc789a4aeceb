"""`.pose` files, the field's exchange format, through pose-format."""

import struct
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.files import atomic
from signloom.media import info
from signloom.media.source import Source
from signloom.pose import layouts, skeleton
from signloom.pose.layouts import Layout
from signloom.pose.limbs import COLOURS, limbs
from signloom.pose.recording import Recording
from signloom.pose.track import Track

_HOLISTIC_PARTS = {
    "POSE_LANDMARKS": "body",
    "FACE_LANDMARKS": "face",
    "LEFT_HAND_LANDMARKS": "left_hand",
    "RIGHT_HAND_LANDMARKS": "right_hand",
}
_ESTIMATOR_MARK = "ESTIMATOR:"
"""Names an empty component, where points under Holistic's names came from another estimator."""
_FAULTS = (struct.error, ValueError, TypeError, IndexError, ArithmeticError, NotImplementedError)


def read_pose(source: Source) -> Recording:
    from pose_format import Pose

    with info.reading(source.path, "a .pose file: it is damaged, or of a newer version", *_FAULTS):
        pose = Pose.read(source.path.read_bytes())
        layout = _layout(pose.header)
        if layout is None:
            found = ", ".join(f"{c.name} ({len(c.points)} points)" for c in pose.header.components)
            raise ClipError(
                f"{source.path}: its parts are {found}, but signloom knows only those of "
                "MediaPipe Holistic and OpenPose. Extract poses from the video instead."
            )
        values, confidence = np.asarray(pose.body.data), np.asarray(pose.body.confidence)
        people = layout.to_skeleton(values, confidence)
    width, height = pose.header.dimensions.width, pose.header.dimensions.height
    size = (width, height) if min(width, height) > 1 else None
    if info.MIN_FPS <= pose.body.fps <= info.MAX_FPS:
        # The file holds 29.97 as the nearest 32-bit number.
        return Recording(people, float(str(np.float32(pose.body.fps))), layout.estimator, size)
    return Recording.unrated(source, people, layout.estimator, size)


@lru_cache(maxsize=8)  # pose-format hands back the same header object for files that share one.
def _layout(header: Any) -> Layout | None:
    names: layouts.Names = ()
    estimator = "holistic"
    for component in header.components:
        known = layouts.OPENPOSE_PARTS.get(component.name, {}).get(len(component.points))
        if known:
            estimator = "openpose"
        elif component.name.startswith(_ESTIMATOR_MARK):
            estimator = component.name.removeprefix(_ESTIMATOR_MARK)
        names += known or layouts.named(_HOLISTIC_PARTS.get(component.name, ""), component.points)
    usable = skeleton.INDEX.keys() & names and header.num_dims() >= 2
    return Layout(estimator, names) if usable else None


def write_pose(path: str | Path, track: Track, size: tuple[int, int]) -> None:
    """Write the skeleton's points, as a reduced Holistic file. `size` is (width, height)."""
    order = [
        index
        for part in _HOLISTIC_PARTS.values()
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
    for title, part in _HOLISTIC_PARTS.items():
        names = [name for owner, name in layout.names if owner == part]
        lines = [(names.index(one), names.index(other)) for one, other in limbs(part)]
        components.append(PoseHeaderComponent(title, names, lines, [COLOURS[part]], form))
    if layout.estimator != "holistic":
        mark = _ESTIMATOR_MARK + layout.estimator
        components.append(PoseHeaderComponent(mark, [], [], [(0, 0, 0)], form))
    values = np.nan_to_num(values)[:, None]
    header = PoseHeader(0.2, PoseHeaderDimensions(*size), components)
    with atomic(path) as partial, partial.open("wb") as file:
        Pose(header, NumPyPoseBody(fps, values[..., :-1], values[..., -1])).write(file)
