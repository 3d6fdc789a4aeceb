"""Skeletons in the form in which the pages draw them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.pose import skeleton
from signloom.pose.limbs import COLOURS, limbs

LIMBS = [
    (skeleton.INDEX[part, one], skeleton.INDEX[part, other], "#" + bytes(colour).hex())
    for part, colour in COLOURS.items()
    for one, other in limbs(part)
]


def drawable(points: NDArray[np.float32], size: tuple[float, float] = (1, 1)) -> list[Any]:
    """(..., points, 2) as lists of x, y, x, y… over the picture's sides, with None for NaN."""
    flat = (points / np.array(size)).round(4).reshape(*points.shape[:-2], -1)
    values: list[Any] = np.where(np.isfinite(flat), flat.astype(object), np.array(None)).tolist()
    return values
