"""Convolutions that spot signs at half the frame rate, then attention. It reads any vectors."""

from typing import Any

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.signs import Frames
from signloom.models.layers import Dropout, EncoderLayer, TimeConvolution, padding_bias, positions
from signloom.models.network import Encoded, Encoder, EncoderSettings
from signloom.models.packing import Packing, packed
from signloom.plugins import register
from signloom.tensors import length_mask

IMAGINED_NOISE = 0.7


@register
class SequenceEncoderSettings(EncoderSettings):
    kind: str = "sequence"
    width: int = Field(default=160, gt=0, multiple_of=8)
    blocks: NonNegativeInt = 2
    """Convolution blocks after the frame rate is halved. One more comes before."""
    dilation: PositiveInt = 1
    """Of the last of those. It lets a step see the whole of a slow sign."""
    layers: NonNegativeInt = 1
    """Attention layers."""
    dropout: float = Field(default=0.15, ge=0, lt=1)

    def build(self, inputs: Any, labels: int, pretrained: bool) -> SequenceEncoder:
        return SequenceEncoder(self, inputs, labels)


class ConvolutionBlock(nn.Module):
    def __init__(self, width: int, dropout: float, dilation: int = 1) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolution = TimeConvolution(width, width, dilation)
        self.out = nn.Sequential(nn.ReLU(), nn.Linear(width, width), Dropout(dropout))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        change: Tensor = self.out(self.convolution(self.norm(states), mask))
        return states + change


class SequenceEncoder(Encoder):
    """A subclass with other frame features overrides `add_frame_layers`, `prime` and `features`."""

    stride = 2
    mean: Tensor
    scale: Tensor

    def __init__(self, settings: SequenceEncoderSettings, inputs: Any, labels: int) -> None:
        super().__init__()
        self.width = width = settings.width
        dropout, self._gap = settings.dropout, settings.dilation
        self.join = nn.Linear(self.add_frame_layers(settings, inputs), width)
        self.first_block = ConvolutionBlock(width, dropout)
        self.blocks = nn.ModuleList(
            ConvolutionBlock(width, dropout, 1 if left else settings.dilation)
            for left in reversed(range(settings.blocks))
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

    def add_frame_layers(self, settings: Any, inputs: Any) -> int:
        """Add what `features` needs, and return its width."""
        size: int = inputs.vector_size
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.dropout = Dropout(settings.dropout)
        return size

    def prime(self, signs: Any) -> None:
        variance, mean = torch.var_mean(signs.vectors[signs.mask], 0, correction=0)
        # A dimension that hardly varies in the sample must not be blown up.
        self.scale.copy_((variance + 0.1 * variance.mean() + 1e-12).rsqrt())
        self.mean.copy_(mean)

    def features(self, signs: Any) -> Tensor:
        """(clips, frames, features)"""
        features: Tensor = self.dropout((signs.vectors - self.mean).mul_(self.scale))
        return features

    def forward(self, signs: Frames) -> Encoded:
        frames = signs.mask.shape[1]
        steps, most_steps = (signs.mask.sum(1) + 1) // 2, (frames + 1) // 2 + self._gap
        packing = packed(length_mask(steps + self._gap, most_steps))

        def end_to_end(values: Tensor) -> Tensor:
            """All clips as one, with more blank frames after each than a convolution spans."""
            padding = (0, 0) * (values.ndim - 2) + (0, 2 * most_steps - frames)
            pairs = functional.pad(values, padding).unflatten(1, (most_steps, 2))
            return packing.pack(pairs).flatten(0, 1)[None]

        states = self._spot_signs(signs.map(end_to_end))
        return self._relate_signs(states, length_mask(steps, most_steps), packing)

    def imagine(self, labels: Tensor, mask: Tensor) -> Encoded | None:
        """Make up states for labels with no clip: a sign's lies near its label's weights."""
        if self.labels is None:
            return None
        directions = functional.normalize(self.labels.weight - self.labels.weight.mean(0))
        states, packing = directions[labels] * self.width**0.5, packed(mask)
        noise = torch.randn_like(states) + torch.randn_like(states[:, :1])
        states = self.sign_norm(packing.pack(states + IMAGINED_NOISE * noise))
        return self._relate_signs(states, mask, packing)

    def _relate_signs(self, states: Tensor, mask: Tensor, packing: Packing) -> Encoded:
        label_logits = None
        if self.labels is not None:
            logits = self.labels(states)
            states = states + self.from_labels(logits.softmax(-1))
            label_logits = packing.unpack(logits)
        where = positions(mask.shape[1], self.width, states.device).expand(mask.shape[0], -1, -1)
        states, bias = states + packing.pack(where), padding_bias(mask)
        for layer in self.layers:
            states = layer(states, bias, packing)
        return Encoded(packing.unpack(self.norm(states)), mask, label_logits)

    def _spot_signs(self, signs: Frames) -> Tensor:
        """(steps, width) at half the frame rate. Each step sees a second or two of its clip."""
        states = self.first_block(self.join(self.features(signs)).float(), signs.mask)
        states = (states * signs.mask[..., None]).unflatten(1, (-1, 2)).mean(2)
        for block in self.blocks:
            states = block(states, signs.mask[:, ::2])
        spotted: Tensor = self.sign_norm(states[0])
        return spotted
