"""A batch of keypoints."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from signloom.inputs.signs import Signs
from signloom.pose import skeleton

Part = Literal["hands", "body", "face"]
PART_POINTS: dict[Part, slice] = {
    "hands": skeleton.HANDS,
    "body": skeleton.BODY,
    "face": skeleton.FACE,
}


@cache
def skeleton_indices(parts: tuple[Part, ...]) -> list[int]:
    """Where each point of a batch with these parts stands in the full skeleton."""
    return [i for part in parts for i in range(len(skeleton.POINTS))[PART_POINTS[part]]]


@dataclass(frozen=True)
class Keypoints(Signs):
    points: Tensor
    """(clips, frames, points), complex: x + iy in shoulder widths from the neck, y down."""
    seen: Tensor
    """(clips, frames, points). Where it is False the point is finite but means nothing."""
    parts: tuple[Part, ...]
    """The parts, in the order of their points. The hands come first."""

    def span(self, part: Part) -> slice:
        before = len(skeleton_indices(self.parts[: self.parts.index(part)]))
        return slice(before, before + len(skeleton_indices((part,))))

    def part(self, part: Part) -> tuple[Tensor, Tensor]:
        return self.points[..., self.span(part)], self.seen[..., self.span(part)]

    def hands(self) -> tuple[Tensor, Tensor]:
        """Points (clips, frames, left/right, 21), and whether each hand is seen as a whole."""
        points, seen = self.part("hands")
        return points.unflatten(-1, (2, -1)), seen[..., :: len(skeleton.HAND_POINTS)]

    def with_part(self, part: Part, points: Tensor) -> Self:
        span = self.span(part)
        pieces = self.points[..., : span.start], points.flatten(2), self.points[..., span.stop :]
        return replace(self, points=torch.cat(pieces, -1))

    def mirrored(self, chosen: Tensor) -> Self:
        """Swap the sides of the `chosen` clips."""
        indices = skeleton_indices(self.parts)
        order = np.argsort(indices)
        opposite = order[np.searchsorted(indices, skeleton.MIRROR[indices], sorter=order)].tolist()
        points, seen = self.points.clone(), self.seen.clone()
        points[chosen] = -self.points[chosen][..., opposite].conj()
        seen[chosen] = self.seen[chosen][..., opposite]
        return replace(self, points=points, seen=seen)
