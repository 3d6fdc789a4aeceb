"""What the default encoder sees of each body part. Each is normalised on its own."""

import torch
from torch import Tensor
from torch.nn import functional

from signloom.pose import skeleton

_EPSILON = 1e-6
_TIPS_AND_WRIST = [0, 4, 8, 12, 16, 20]
_FIRST, _SECOND = torch.combinations(torch.tensor(_TIPS_AND_WRIST)).T.tolist()
_UPPER_BODY = [
    skeleton.INDEX["body", "NOSE"],
    *(i for name in ("SHOULDER", "ELBOW", "WRIST") for i in skeleton.body_pair(name)),
]
_EYE_CORNERS = [skeleton.FACE_POINTS.index(point) for point in ("33", "263")]

HAND_SHAPE_SIZE = 2 * (21 + 20) + len(_FIRST)
HAND_MOTION_SIZE = 2 * 9 + 4
BODY_SIZE = 3 * len(_UPPER_BODY) + 4
FACE_SIZE = 2 * len(skeleton.FACE_POINTS) + 2


def _real(points: Tensor) -> Tensor:
    return torch.view_as_real(points.resolve_conj()).flatten(-2)


def _squared(points: Tensor) -> Tensor:
    return points.real.square() + points.imag.square() + _EPSILON


def hand_shapes(hands: Tensor) -> tuple[Tensor, Tensor]:
    """Each hand's shape, free of its place and size, and that size.

    The left hand is mirrored, so that one network can read both.
    """
    shape = hands - hands.mean(-1, keepdim=True)
    shape = torch.stack([-shape[:, :, 0].conj(), shape[:, :, 1]], 2)
    size = _squared(shape).mean(-1, keepdim=True).sqrt()
    shape = shape * size.reciprocal()
    bones = shape[..., 1:] - shape[..., list(skeleton.HAND_PARENTS[1:])]
    directions = bones * (_squared(bones) + 0.02).rsqrt()
    spans = _squared(shape[..., _FIRST] - shape[..., _SECOND]).sqrt() - 1.5
    return torch.cat([_real(shape), _real(directions), spans], -1), size[..., 0]


def hand_motion(hands: Tensor, seen: Tensor, size: Tensor) -> Tensor:
    """Where the hands are, how they move and how they stand to each other."""
    centres = hands.mean(-1)
    followed = functional.pad(seen[:, 1:] & seen[:, :-1], (0, 0, 1, 0))
    landmarks = torch.stack([centres, hands[..., 0], hands[..., 8]], -1)
    steps = (landmarks - landmarks.roll(1, 1)) * followed[..., None]
    steps = steps * (_squared(steps) + 0.01).rsqrt() * 2
    apart = (landmarks[:, :, 0] - landmarks[:, :, 1]) * seen.all(-1, keepdim=True)
    places = torch.cat([2 * centres * seen, steps.flatten(2), 2 * apart[..., :1]], -1)
    return torch.cat([_real(places), seen, 6 * size * seen], -1)


def body_pose(body: Tensor, body_seen: Tensor, hands: Tensor, hands_seen: Tensor) -> Tensor:
    """The upper body, and each hand as seen from the nose, near which many signs are made."""
    points, seen = body[..., _UPPER_BODY], body_seen[..., _UPPER_BODY]
    from_nose = (hands.mean(-1) - points[..., :1]) * (hands_seen & seen[..., :1])
    return torch.cat([_real(points * seen), seen, _real(2 * from_nose)], -1)


def face_shape(face: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The face with its eyes level and one unit apart, its tilt, and where these are known."""
    right, left = face[..., _EYE_CORNERS].unbind(-1)
    known = seen[..., _EYE_CORNERS].all(-1, keepdim=True)
    axis = (left - right)[..., None]
    shape = (face - (left + right)[..., None] / 2) * axis.conj() / _squared(axis)
    tilt = axis * _squared(axis).rsqrt()
    known = torch.cat([seen & known, known], -1).repeat_interleave(2, -1)
    return _real(torch.cat([shape, tilt], -1)), known
