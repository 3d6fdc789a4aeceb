"""Playing each clip faster or slower as a whole, and unevenly within it."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from signloom.augment.base import CPU, ClipRNG
from signloom.inputs.signs import Frames
from signloom.tensors import padding_mask

SIGN_FRAMES = 6
"""About the length of one sign. Habits drift at this rate, so each sign gets its own change."""


@dataclass(frozen=True)
class TimeWarp:
    lengths: list[int]
    mask: Tensor
    before: Tensor
    """(clips, new frames): the old frame before each, counted through the whole batch."""
    after: Tensor
    share: Tensor
    """(clips, new frames, 1): how far each lies towards the old frame after it."""

    @classmethod
    def draw(cls, signs: Frames, spread: float, rng: ClipRNG) -> Self:
        factors = (spread * rng.to(CPU).normal().clamp(-2, 2)).exp()
        lengths = (torch.tensor(signs.lengths) * factors).round().long().clamp(min=1).tolist()
        mask = padding_mask(lengths, rng.device)
        wobble = rng.drift(lengths, mask.shape[1], 1, SIGN_FRAMES // 2)[..., 0]
        steps, last = (1.5 * spread * wobble).exp() * mask, signs.mask.sum(1, keepdim=True) - 1
        times = (steps.cumsum(1) - steps / 2) / steps.sum(1, keepdim=True) * last
        before = times.long().minimum(last)
        first = torch.arange(len(lengths), device=rng.device)[:, None] * signs.mask.shape[1]
        after, share = (before + 1).minimum(last), (times - before)[..., None]
        return cls(lengths, mask, first + before, first + after, share)

    def neighbours(self, values: Tensor) -> list[Tensor]:
        """Of (clips, old frames, ...), the frames before and after each new one."""
        rows = values.flatten(0, 1)
        return [
            rows.index_select(0, frames.flatten()).unflatten(0, frames.shape)
            for frames in (self.before, self.after)
        ]
