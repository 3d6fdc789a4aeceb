"""Augmentation and SDDA's view for features, whose dimensions have no known meaning."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from signloom.augment.base import Augmentation, ClipRNG, View
from signloom.augment.pace import SIGN_FRAMES, TimeWarp
from signloom.inputs.features import Features
from signloom.inputs.signs import Signs
from signloom.plugins import register


@register
class FeatureAugmentation(Augmentation):
    kind: str = "features"
    pace: float = Field(default=0.2, ge=0, le=1)
    shift: NonNegativeFloat = 0.3
    """An offset for the whole clip, as a share of how much each dimension varies in it."""
    lost_frames: float = Field(default=0.1, ge=0, lt=1)
    """The share of frames, in runs, that the clip's mean replaces."""

    reads: ClassVar[type[Signs]] = Features

    def apply(self, signs: Features, rng: ClipRNG) -> Features:
        mean, spread = _mean_and_spread(signs)
        if self.pace:
            warp = TimeWarp.draw(signs, self.pace, rng)
            before, after = warp.neighbours(signs.values)
            signs = Features(warp.lengths, warp.mask, before.lerp_(after, warp.share))
        values = signs.values
        if self.lost_frames:
            noise = rng.drift(signs.lengths, values.shape[1], 1, SIGN_FRAMES // 2)
            values = values.lerp(mean, (torch.special.ndtr(noise) < self.lost_frames).float())
        if self.shift:
            values = values + self.shift * spread * rng.normal(1, values.shape[2])
        return replace(signs, values=values)


@register
class FeatureView(FeatureAugmentation, View):
    """Another augmentation of the clip, after the offset that raises its loss the most."""

    family = "view"
    epsilon: NonNegativeFloat = 0.1
    """The root mean square of that offset, in the units of `shift`."""

    def probe(self, signs: Features) -> tuple[Features, Tensor | None]:
        if not self.epsilon:
            return signs, None
        spread = _mean_and_spread(signs)[1]
        offset = torch.zeros_like(spread, requires_grad=True)
        return replace(signs, values=signs.values + offset * spread), offset

    def make(self, signs: Features, gradient: Tensor | None, rng: ClipRNG) -> Features:
        if gradient is not None:
            direction = torch.nn.functional.normalize(gradient.nan_to_num(), dim=2)
            offset = self.epsilon * direction.shape[2] ** 0.5 * direction
            signs = replace(signs, values=signs.values + offset * _mean_and_spread(signs)[1])
        return self.apply(signs, rng)


def _mean_and_spread(signs: Features) -> tuple[Tensor, Tensor]:
    """Each (clips, 1, dimensions), over a clip's own frames."""
    weights = (signs.mask / signs.mask.sum(1, keepdim=True))[:, None]
    mean = weights @ signs.values
    return mean, (weights @ (signs.values - mean).square_()).sqrt()
