"""Plane geometry on (..., points, 2) tensors, which augmentation and features share."""

import torch
from torch import Tensor

from signloom.pose.skeleton import HAND_PARENTS
from signloom.tensors import constant


def point_map(weights: Tensor) -> Tensor:
    """From (points in, points out) weights, the matrix that `mix` takes."""
    return torch.kron(weights.contiguous(), torch.eye(2))


def mix(points: Tensor, matrix: Tensor) -> Tensor:
    """Weighted sums of points. One matrix product is far faster than indexing and subtracting."""
    mixed: Tensor = (points.flatten(-2) @ constant(matrix, points.device)).unflatten(-1, (-1, 2))
    return mixed


_JOINTS = torch.eye(len(HAND_PARENTS))
_PARENTS = _JOINTS[:, list(HAND_PARENTS)]
CENTRE = point_map(_JOINTS.mean(1, keepdim=True))
BONES = point_map(_JOINTS - _PARENTS)
"""From a hand's joints to the bone that ends in each. The wrist's is zero."""
CHAINS = point_map(torch.stack([_PARENTS.matrix_power(n) for n in range(4)]).sum(0).clamp(max=1))
"""From those bones back to the joints, as seen from the wrist."""


def centres(hands: Tensor) -> Tensor:
    """(..., 1, 2)"""
    return mix(hands, CENTRE)


def turn(points: Tensor, by: Tensor) -> Tensor:
    """Turn and scale each point by the map that takes (1, 0) to `by`."""
    (x, y), (cos, sin) = points.unbind(-1), by.unbind(-1)
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1)


def squared_lengths(vectors: Tensor) -> Tensor:
    squares = vectors.square()
    return squares[..., 0] + squares[..., 1]
