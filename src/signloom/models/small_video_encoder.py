"""A video encoder that is small enough to train from scratch on a CPU."""

from itertools import pairwise

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from signloom.inputs.pixels import PixelInput, Pixels
from signloom.models.layers import Dropout, TimeConvolution, positions
from signloom.models.network import Encoded, Encoder, EncoderSettings
from signloom.plugins import register
from signloom.tensors import autocast_type, full_precision, padded_length, padding_mask, upload

PATCH_PX = 4


@register
class SmallVideoEncoderSettings(EncoderSettings):
    kind: str = "small-video"
    channels: tuple[PositiveInt, ...] = Field((16, 48, 96), min_length=2)
    """Those of the 4×4 patches, then those after each convolution, which halves the sides."""
    width: int = Field(128, gt=0, multiple_of=2)
    blocks: NonNegativeInt = 2
    """Convolutions along time, after one that halves the frame rate."""
    dropout: float = Field(0.1, ge=0, lt=1)

    reads = Pixels

    def build(self, inputs: PixelInput, labels: int, pretrained: bool) -> SmallVideoEncoder:
        return SmallVideoEncoder(self, labels)


class SmallVideoEncoder(Encoder):
    """Each frame becomes what is seen in it and where. Convolutions along time follow."""

    stride = 2

    def __init__(self, settings: SmallVideoEncoderSettings, labels: int) -> None:
        super().__init__()
        self.width = width = settings.width
        first, last = settings.channels[0], settings.channels[-1]
        self.patches = nn.Linear(3 * PATCH_PX**2, first, bias=False)
        self.picture = nn.Sequential(nn.BatchNorm2d(first), nn.ReLU(inplace=True))
        for before, after in pairwise(settings.channels):
            self.picture.extend([nn.Conv2d(before, after, 3, 2, 1, bias=False)])
            self.picture.extend([nn.BatchNorm2d(after), nn.ReLU(inplace=True)])
        self.to(memory_format=torch.channels_last)
        self.join = nn.Sequential(nn.Linear(3 * last, width), nn.BatchNorm1d(width))
        self.motion = TimeConvolution(width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(settings.blocks))
        self.blocks = nn.ModuleList(TimeConvolution(width, width) for _ in range(settings.blocks))
        self.dropout = Dropout(settings.dropout)
        self.norm = nn.LayerNorm(width)
        self.labels = nn.Linear(width, labels) if labels else None

    def forward(self, signs: Pixels) -> Encoded:
        rows, mask = self._frames(signs), padding_mask(signs.lengths)
        real, mask = (upload(each, rows.device) for each in (mask.flatten().nonzero()[:, 0], mask))
        states = rows.new_zeros(mask.numel(), self.width).index_copy_(0, real, rows)
        states = states.unflatten(0, mask.shape)
        states = states + self.motion(states, mask).relu() * mask[..., None]
        states, mask = states.unflatten(1, (-1, 2)).mean(2), mask[:, ::2]
        states = states + positions(states.shape[1], self.width, states.device)
        for norm, block in zip(self.norms, self.blocks, strict=True):
            states = states + self.dropout(block(norm(states), mask).relu())
        states = self.norm(states)
        return Encoded(states, mask, None if self.labels is None else self.labels(states))

    def _frames(self, signs: Pixels) -> Tensor:
        """(all frames, width)"""
        frames, device = signs.scaled(), signs.frames.device
        # As a matrix product, which on a CPU beats a convolution of so few channels.
        side = frames.shape[1] // PATCH_PX
        frames = frames.reshape(-1, side, PATCH_PX, side, 3 * PATCH_PX).transpose(2, 3).flatten(3)
        # Half precision would round away an adversarial change of the pixels.
        with full_precision(device):
            patches = self.patches(frames)
        patches = patches.to(autocast_type(device) or patches.dtype)
        # Taking away the clip's mean leaves what moves, and little of the room or the clothes.
        moving = [clip - clip.mean(0) for clip in signs.by_clip(patches)]
        # Repeating a few frames keeps the number of distinct shapes small.
        spare = torch.arange(padded_length(len(frames), 32) - len(frames), device=device)
        patches = torch.cat([*moving, moving[0].detach()[spare % len(moving[0])]])
        maps = self.picture(patches.permute(0, 3, 1, 2))
        features: Tensor = self.join(_what_and_where(maps.permute(0, 2, 3, 1)))
        return features[: len(frames)].float()


def _what_and_where(maps: Tensor) -> Tensor:
    """Each channel's peak and its first moments, from (frames, side, side, channels)."""
    line = torch.linspace(-1, 1, maps.shape[1], device=maps.device)
    places = torch.cartesian_prod(line, line).T / len(line)
    maps = maps.flatten(1, 2)
    return torch.cat([maps.max(1).values, (places @ maps).flatten(1)], 1)
