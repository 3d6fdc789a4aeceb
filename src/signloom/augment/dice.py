"""Random numbers for a batch, such that a clip's do not depend on the clips beside it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Dice:
    """One generator for each clip. Every result has the clips as its first axis, on the CPU."""

    def __init__(self, seeds: Sequence[Sequence[int]]) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]

    def normal(self, *shape: int) -> Tensor:
        draws = [each.standard_normal(shape, np.float32) for each in self.generators]
        return torch.from_numpy(np.stack(draws))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        draws = [each.random(shape, np.float32) for each in self.generators]
        return low + (high - low) * torch.from_numpy(np.stack(draws))

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def drift(self, lengths: Tensor, frames: int, channels: int, every: int) -> Tensor:
        """(clips, frames, channels) of noise that is drawn afresh `every` few frames."""
        knots = np.zeros((len(lengths), frames // every + 2, channels), np.float32)
        for row, each, length in zip(knots, self.generators, lengths.tolist(), strict=True):
            each.standard_normal(dtype=np.float32, out=row[: length // every + 2])
        distances = torch.arange(frames)[:, None] / every - torch.arange(knots.shape[1])
        weights = (1 - distances.abs()).clamp(min=0).sqrt()  # The root keeps the variance at 1.
        return weights @ torch.from_numpy(knots)
