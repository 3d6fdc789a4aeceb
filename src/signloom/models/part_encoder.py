"""The default encoder: each body part is normalised on its own, then read as a sequence."""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.geometry import BONES, mix, point_map, squared_lengths, turn
from signloom.inputs.keypoints import Keypoints
from signloom.inputs.normalise import HAND_JOINTS
from signloom.models.layers import Dropout
from signloom.models.sequence_encoder import SequenceEncoder, SequenceEncoderSettings
from signloom.plugins import register
from signloom.pose import skeleton
from signloom.tensors import constant, full_precision, take

_EPSILON = 1e-6
_JOINTS = torch.eye(HAND_JOINTS)
_CENTRED = point_map(_JOINTS - 1 / HAND_JOINTS)
_FIRST, _SECOND = torch.combinations(torch.arange(0, HAND_JOINTS, 4)).T
_SPANS = point_map(_JOINTS[:, _FIRST] - _JOINTS[:, _SECOND])
"""Between each two of the wrist and the fingertips."""
_LANDMARKS = point_map(torch.stack([_JOINTS.mean(1), _JOINTS[0], _JOINTS[8]], 1))
"""A hand's centre, wrist and index fingertip."""
_AS_RIGHT_HAND = torch.tensor([[-1.0, 1.0], [1.0, 1.0]]).tile(HAND_JOINTS)
_UPPER_BODY = torch.tensor(
    [skeleton.INDEX["body", "NOSE"]]
    + [i for name in ("SHOULDER", "ELBOW", "WRIST") for i in skeleton.body_pair(name)]
)
_RIGHT_EYE, _LEFT_EYE = (skeleton.FACE_POINTS.index(corner) for corner in ("33", "263"))

HAND_SHAPE_SIZE = 2 * (21 + 20) + len(_FIRST)
HAND_MOTION_SIZE = 2 * 9 + 4
BODY_SIZE = 3 * len(_UPPER_BODY) + 4
FACE_SIZE = 2 * len(skeleton.FACE_POINTS) + 2
FACE_WIDTH = 32
FACE_GAIN = 10.0
"""Expressions move points by about a tenth of the distance between the eyes."""


@register
class PartEncoderSettings(SequenceEncoderSettings):
    kind: str = "parts"
    hand_width: PositiveInt = 96

    reads = Keypoints

    def build(self, inputs: Any, labels: int, pretrained: bool) -> PartEncoder:
        return PartEncoder(self, inputs, labels)


class PartEncoder(SequenceEncoder):
    mean_face: Tensor

    def add_frame_layers(self, settings: Any, inputs: Any) -> int:
        hand_width: int = settings.hand_width
        self.hand = nn.Sequential(
            nn.Linear(HAND_SHAPE_SIZE, hand_width), nn.ReLU(), Dropout(settings.dropout)
        )
        size = 2 * hand_width + HAND_MOTION_SIZE + (BODY_SIZE if "body" in inputs.parts else 0)
        if "face" not in inputs.parts:
            return size
        self.face = nn.Sequential(nn.Linear(FACE_SIZE, FACE_WIDTH), nn.ReLU())
        self.register_buffer("mean_face", torch.zeros(FACE_SIZE))
        return size + FACE_WIDTH

    def prime(self, signs: Keypoints) -> None:
        if "face" in signs.parts:
            shape, known = face_shape(*signs.part("face"))
            self.mean_face.copy_((shape * known).sum((0, 1)) / known.sum((0, 1)).clamp(min=1))

    def features(self, signs: Keypoints) -> Tensor:
        hands, seen = signs.hands()
        with full_precision(hands.device):  # A finger's bone is small beside its coordinates.
            hands = hands.contiguous()
            shapes, sizes = hand_shapes(hands)
            landmarks = mix(hands, _LANDMARKS)
        shapes = self.hand(shapes)
        features = [
            (shapes * seen[..., None].to(shapes.dtype)).flatten(2),
            hand_motion(landmarks, seen, sizes),
        ]
        if "body" in signs.parts:
            features.append(body_pose(*signs.part("body"), landmarks[..., 0, :], seen))
        if "face" in signs.parts:
            shape, known = face_shape(*signs.part("face"))
            features.append(self.face(((shape - self.mean_face) * FACE_GAIN).clamp(-5, 5) * known))
        return torch.cat([feature.to(shapes.dtype) for feature in features], -1)


def hand_shapes(hands: Tensor) -> tuple[Tensor, Tensor]:
    """Each hand's shape, free of its place and size, and that size.

    The left hand is mirrored, so that one network can read both.
    """
    shape = mix(hands, _CENTRED).flatten(-2) * constant(_AS_RIGHT_HAND, hands.device)
    size = (2 * shape.square().mean(-1, keepdim=True) + _EPSILON).sqrt()
    shape = (shape / size).view_as(hands)
    directions = _shortened(mix(shape, BONES)[..., 1:, :], 0.02)
    spans = (squared_lengths(mix(shape, _SPANS)) + _EPSILON).sqrt() - 1.5
    return torch.cat([shape.flatten(-2), directions.flatten(-2), spans], -1), size[..., 0]


def hand_motion(landmarks: Tensor, seen: Tensor, size: Tensor) -> Tensor:
    """Where the hands are, how they move and how they stand to each other."""
    centres = landmarks[..., 0, :]
    steps = (landmarks[:, 1:] - landmarks[:, :-1]) * (seen[:, 1:] & seen[:, :-1])[..., None, None]
    steps = functional.pad(_shortened(steps, 0.01).flatten(2), (0, 0, 1, 0))
    apart = (centres[:, :, 0] - centres[:, :, 1]) * (seen[..., :1] & seen[..., 1:])
    places = torch.cat([(centres * seen[..., None]).flatten(2), steps, apart], -1)
    return torch.cat([2 * places, seen.float(), 6 * size * seen], -1)


def body_pose(body: Tensor, body_seen: Tensor, hands: Tensor, hands_seen: Tensor) -> Tensor:
    """The upper body, and each hand's centre as seen from the nose, where many signs are made."""
    points, seen = take(body, 2, _UPPER_BODY), take(body_seen, 2, _UPPER_BODY)
    from_nose = 2 * (hands - points[:, :, :1]) * (hands_seen & seen[..., :1])[..., None]
    return torch.cat(
        [(points * seen[..., None]).flatten(2), seen.float(), from_nose.flatten(2)], -1
    )


def face_shape(face: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The face with its eyes level and one unit apart, its tilt, and where these are known."""
    right, left = face[:, :, _RIGHT_EYE, None], face[:, :, _LEFT_EYE, None]
    known = seen[..., _RIGHT_EYE, None] & seen[..., _LEFT_EYE, None]
    axis = left - right
    squared = squared_lengths(axis)[..., None] + _EPSILON
    levelling = torch.stack([axis[..., 0], -axis[..., 1]], -1) / squared
    shape = torch.cat([turn(face - (left + right) / 2, levelling), axis * squared.rsqrt()], 2)
    known = torch.cat([seen & known, known], -1)
    return shape.flatten(2), torch.stack([known, known], -1).flatten(2)


def _shortened(vectors: Tensor, softness: float) -> Tensor:
    """To about unit length. Those much shorter than the root of `softness` stay short."""
    factor = (squared_lengths(vectors) + (softness + _EPSILON)).rsqrt()
    return vectors * torch.stack([factor, factor], -1)
