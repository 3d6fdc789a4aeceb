"""Points as complex numbers x + iy, which makes each step on them a single fast pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.pose import skeleton

Plane = NDArray[np.complex64]
"""(frames, points), with y down, and NaN where a point is missing."""

PALMS_IN_SHOULDER_WIDTH = 4.0
_KNUCKLES = [5, 9, 13, 17]


def as_plane(points: NDArray[Any]) -> Plane:
    """(..., 2) as (...). The result may share its memory with `points`."""
    return np.ascontiguousarray(points, np.float32).view(np.complex64)[..., 0]


def hands_of(points: Plane) -> Plane:
    """(frames, left/right, 21)"""
    return points[:, skeleton.HANDS].reshape(len(points), 2, -1)


def palm_lengths(hands: Plane) -> NDArray[np.float32]:
    """For each hand of (..., 21), from the wrist to the farthest knuckle."""
    return np.asarray(np.abs(hands[..., _KNUCKLES] - hands[..., :1]).max(-1))


def necks_and_widths(points: Plane) -> tuple[Plane, NDArray[np.float32]]:
    """For each frame, the middle of the shoulders and the distance between them."""
    shoulders = points[:, skeleton.SHOULDERS]
    return shoulders.mean(1), np.abs(shoulders[:, 0] - shoulders[:, 1])
