"""The arithmetic between the networks: rotated crops, detections, heatmaps and smoothing.

Points are rows of x, y and perhaps z, in pixels. x runs right and y down.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating[Any]]


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # The usual form overflows.


def angle_across(left: Array, right: Array) -> float:
    """The angle of a region in which one point lies straight to the right of the other."""
    return math.atan2(right[1] - left[1], right[0] - left[0])


def angle_up(bottom: Array, top: Array) -> float:
    """The angle of a region in which one point lies straight above the other."""
    return angle_across(bottom, top) + math.pi / 2


def _axes(angle: float) -> Array:
    """Rows that point right and down in a region with this angle."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


class Tolerance(NamedTuple):
    """How far two regions may differ and still show the same thing. Lengths are in sides."""

    degrees: float
    shift: float
    side: float
    margin: float


@dataclass(frozen=True)
class Region:
    """A square of the picture, turned clockwise by `angle` radians about its centre."""

    centre: Array
    side: float
    angle: float = 0

    @classmethod
    def whole(cls, width: int, height: int) -> Self:
        return cls(np.array([width, height]) / 2, max(width, height))

    @classmethod
    def from_radius(cls, centre: Array, top: Array) -> Self:
        """The square whose top edge has `top` at its middle."""
        return cls(centre[:2], 2 * math.dist(centre[:2], top[:2]), angle_up(centre, top))

    @classmethod
    def around(cls, points: Array, angle: float, rise: float = 0, box_angle: float = 0) -> Self:
        """The square on the longer side of the points' box, moved up by `rise` of its height.

        The box is measured along the axes of `box_angle`.
        """
        axes = _axes(box_angle)
        turned = points[:, :2] @ axes.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        width, height = high - low
        centre = (low + high) / 2 @ axes - rise * height * _axes(angle)[1]
        return cls(centre, float(max(width, height)), angle)

    @cached_property
    def axes(self) -> Array:
        return _axes(self.angle)

    def scaled(self, factor: float) -> Self:
        return replace(self, side=self.side * factor)

    def raised(self, sides: float) -> Self:
        return replace(self, centre=self.centre - sides * self.side * self.axes[1])

    def matrix(self, size: int) -> Array:
        """The 2×3 affine map from a crop of `size` pixels to the picture."""
        corner = self.centre - self.side / 2 * self.axes.sum(axis=0)
        return np.column_stack([self.axes.T * self.side / size, corner])

    def to_picture(self, points: Array, size: int) -> Array:
        """Points in a crop of `size` pixels, as points of the picture."""
        result = points * np.float64(self.side / size)
        result[:, :2] = (result[:, :2] - self.side / 2) @ self.axes + self.centre
        return result

    def reach(self, points: Array) -> float:
        """How far the points lie from the centre along either axis: 0.5 is on the edge."""
        return float(np.abs((points[..., :2] - self.centre) @ self.axes.T).max()) / self.side

    def agrees_with(self, earlier: Region, points: Array, tolerance: Tolerance) -> bool:
        """Whether an earlier region is close to this one, and its points lie well within this."""
        turn = math.remainder(earlier.angle - self.angle, math.tau)
        return (
            abs(math.degrees(turn)) <= tolerance.degrees
            and self.reach(earlier.centre) <= tolerance.shift
            and abs(earlier.side / self.side - 1) <= tolerance.side
            and self.reach(points) < (1 - tolerance.margin) / 2
        )


def anchors(size: int, per_cell: dict[int, int]) -> Array:
    """The points from which a detector measures, given how many a cell holds at each stride."""
    grids = []
    for stride, count in per_cell.items():
        centres = np.arange(stride / 2, size, stride)
        cells = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        grids.append(cells.repeat(count, axis=0))
    return np.concatenate(grids)


def detections(offsets: Array, logits: Array, anchors: Array) -> list[Array]:
    """The key points of each thing that a detector found, the surest first.

    For each anchor, `offsets` holds a box's centre, its size, and the key points. Boxes that
    overlap the best one are averaged with it, by score.
    """
    found = np.flatnonzero(logits >= 0)
    found = found[np.argsort(-logits[found], kind="stable")]
    rows, scores = offsets.reshape(len(anchors), -1, 2)[found], sigmoid(logits[found])
    centres, sizes = rows[:, 0] + anchors[found], rows[:, 1]
    key_points = rows[:, 2:] + anchors[found, None]
    lows, highs, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(axis=1)
    results, left = [], np.ones(len(found), bool)
    while left.any():
        best = left.argmax()
        shared = (np.minimum(highs, highs[best]) - np.maximum(lows, lows[best])).clip(0).prod(1)
        same = left & (shared > 0.3 * (areas + areas[best] - shared))
        same[best] = True
        results.append(np.average(key_points[same], axis=0, weights=scores[same]))
        left &= ~same
    return results


def refined(points: Array, heatmaps: Array, size: int) -> Array:
    """Move each point to the centre of the heat around it, where its heatmap is sure.

    `points` are x and y in a crop of `size` pixels; `heatmaps` is (rows, columns, points) logits.
    """
    cells = len(heatmaps)
    near = (points * cells / size).astype(int)[..., None] + np.arange(-3, 4)
    inside = (near >= 0) & (near < cells)
    columns, rows = near.clip(0, cells - 1).swapaxes(0, 1)
    heat = sigmoid(heatmaps[rows[..., None], columns[:, None], np.arange(len(near))[:, None, None]])
    heat *= inside[:, 1, :, None] & inside[:, 0, None]
    sure = inside[..., 3].all(axis=1) & (heat.max(axis=(1, 2)) >= 0.5)
    weights = np.stack([heat.sum(axis=1), heat.sum(axis=2)], axis=1)[sure]
    result = points.copy()
    result[sure] = np.average(near[sure], axis=2, weights=weights) * size / cells
    return result


class OneEuroFilter:
    """Smooths much while points are still, and little while they move (Casiez et al., 2012)."""

    def __init__(self, min_cutoff_hz: float, beta: float) -> None:
        self._min_cutoff_hz, self._beta = min_cutoff_hz, beta
        self._last: tuple[float, Array, Array, Array] | None = None

    def __call__(self, values: Array, time_s: float, scale: float) -> Array:
        """Speed is measured in units of `scale`, so that the picture's size does not matter."""
        smooth, speed = values, np.zeros_like(values)
        if self._last and time_s > self._last[0]:
            last_s, last_values, smooth, speed = self._last
            step_s = time_s - last_s
            speed = _low_pass(speed, (values - last_values) / (scale * step_s), 1, step_s)
            cutoff_hz = self._min_cutoff_hz + self._beta * np.abs(speed)
            smooth = _low_pass(smooth, values, cutoff_hz, step_s)
        self._last = time_s, values, smooth, speed
        return smooth


def _low_pass(old: Array, new: Array, cutoff_hz: Array | float, step_s: float) -> Array:
    return old + (new - old) / (1 + 1 / (math.tau * cutoff_hz * step_s))
