"""The default encoder: each body part on its own, then convolutions, then attention."""

from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.keypoint_clips import KeypointInput
from signloom.inputs.keypoints import Keypoints, Part
from signloom.inputs.signs import Signs, length_mask
from signloom.models import part_features
from signloom.models.layers import Dropout, EncoderLayer, TimeConvolution, padding_bias, positions
from signloom.models.network import Encoded, Encoder
from signloom.models.packing import Unpadded
from signloom.settings import Settings

FACE_WIDTH = 32
FACE_GAIN = 10.0
"""Expressions move points by about a tenth of the distance between the eyes."""


class PartEncoderSettings(Settings):
    kind: Literal["parts"] = "parts"
    width: int = Field(default=160, gt=0, multiple_of=8)
    hand_width: PositiveInt = 96
    blocks: NonNegativeInt = 2
    """Convolution blocks after the frame rate is halved. One more comes before."""
    layers: NonNegativeInt = 1
    """Attention layers."""
    dropout: float = Field(default=0.15, ge=0, lt=1)

    reads: ClassVar[str] = "keypoints"

    def build(self, inputs: KeypointInput, labels: int, pretrained: bool) -> PartEncoder:
        return PartEncoder(self, inputs.parts, labels)


class ConvolutionBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolution = TimeConvolution(width, width)
        self.out = nn.Sequential(nn.ReLU(), nn.Linear(width, width), Dropout(dropout))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        change: Tensor = self.out(self.convolution(self.norm(states), mask))
        return states + change


def _join(signs: Keypoints, row: Unpadded) -> tuple[Keypoints, Tensor]:
    """All clips as one, with two or three blank frames after each, and a mask of the real ones."""

    def pack(frames: Tensor) -> Tensor:
        pairs = functional.pad(frames, (0, 0, 0, 2)).unflatten(1, (-1, 2))
        return row.pack(pairs).flatten(0, 1)[None]

    real = length_mask(signs.lengths, signs.points.shape[1])[..., None]
    return replace(signs, points=pack(signs.points), seen=pack(signs.seen)), pack(real)[..., 0]


class PartEncoder(Encoder):
    mean_face: Tensor

    def __init__(self, settings: PartEncoderSettings, parts: tuple[Part, ...], labels: int) -> None:
        super().__init__()
        self.width = width = settings.width
        hand_width, dropout = settings.hand_width, settings.dropout
        self.hand = nn.Sequential(
            nn.Linear(part_features.HAND_SHAPE_SIZE, hand_width), nn.ReLU(), Dropout(dropout)
        )
        features = 2 * hand_width + part_features.HAND_MOTION_SIZE
        if "body" in parts:
            features += part_features.BODY_SIZE
        if "face" in parts:
            features += FACE_WIDTH
            self.face = nn.Sequential(nn.Linear(part_features.FACE_SIZE, FACE_WIDTH), nn.ReLU())
            self.register_buffer("mean_face", torch.zeros(part_features.FACE_SIZE))
        self.join = nn.Linear(features, width)
        self.first_block = ConvolutionBlock(width, dropout)
        self.blocks = nn.ModuleList(
            ConvolutionBlock(width, dropout) for _ in range(settings.blocks)
        )
        self.sign_norm = nn.LayerNorm(width)
        self.labels = nn.Linear(width, labels) if labels else None
        if labels:  # The later layers are told which labels the convolutions think they see.
            self.from_labels = nn.Linear(labels, width, bias=False)
            nn.init.normal_(self.from_labels.weight, std=0.5)
        self.layers = nn.ModuleList(
            EncoderLayer(width, 2, 2 * width, dropout) for _ in range(settings.layers)
        )
        self.norm = nn.LayerNorm(width)

    def prime(self, signs: Signs) -> None:
        assert isinstance(signs, Keypoints)
        if "face" in signs.parts:
            shape, known = part_features.face_shape(*signs.part("face"))
            self.mean_face.copy_((shape * known).sum((0, 1)) / known.sum((0, 1)).clamp(min=1))

    def forward(self, signs: Keypoints) -> Encoded:
        steps, most_steps = (signs.lengths + 1) // 2, signs.points.shape[1] // 2 + 1
        row = Unpadded(length_mask(steps + 1, most_steps))
        states, label_logits = self._spot_signs(*_join(signs, row)), None
        if self.labels is not None:
            logits = self.labels(states)
            states = states + self.from_labels(logits.softmax(-1))
            label_logits = row.unpack(logits)
        mask = length_mask(steps, most_steps)
        where = positions(most_steps, self.width, states.device).expand(len(steps), -1, -1)
        states, bias = states + row.pack(where), padding_bias(mask)
        for layer in self.layers:
            states = layer(states, bias, row)
        return Encoded(row.unpack(self.norm(states)), mask, label_logits)

    def _spot_signs(self, joined: Keypoints, mask: Tensor) -> Tensor:
        """(steps, width) at half the frame rate. Each step sees about a second of its clip."""
        states = self.first_block(self.join(self._features(joined)).float(), mask)
        states = (states * mask[..., None]).unflatten(1, (-1, 2)).mean(2)
        for block in self.blocks:
            states = block(states, mask[:, ::2])
        spotted: Tensor = self.sign_norm(states[0])
        return spotted

    def _features(self, signs: Keypoints) -> Tensor:
        hands, seen = signs.hands()
        shapes, sizes = part_features.hand_shapes(hands)
        shapes = self.hand(shapes)
        features = [
            (shapes * seen[..., None].to(shapes.dtype)).flatten(2),
            part_features.hand_motion(hands, seen, sizes),
        ]
        if "body" in signs.parts:
            features.append(part_features.body_pose(*signs.part("body"), hands, seen))
        if "face" in signs.parts:
            shape, known = part_features.face_shape(*signs.part("face"))
            features.append(self.face(((shape - self.mean_face) * FACE_GAIN).clamp(-5, 5) * known))
        return torch.cat([feature.to(shapes.dtype) for feature in features], -1)
