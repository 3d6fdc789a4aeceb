"""Augmentations and views, and the random numbers that they draw. All run on the model's device."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from signloom.corpus.clip import Clip
from signloom.errors import UsageError
from signloom.inputs.signs import Clips, Signs
from signloom.plugins import Part, register
from signloom.tensors import upload

CPU = torch.device("cpu")


class ClipRNG:
    """One generator for each clip, so that its changes do not depend on the clips beside it.

    Every result has the clips as its first axis.
    """

    def __init__(self, seeds: Sequence[Sequence[int]], device: torch.device = CPU) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.device = device

    def to(self, device: torch.device) -> Self:
        """The same generators. Draw on the CPU whatever decides a shape."""
        moved = copy(self)
        moved.device = device
        return moved

    def normal(self, *shape: int) -> Tensor:
        return self._stack([each.standard_normal(shape, np.float32) for each in self.generators])

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        draws = self._stack([each.random(shape, np.float32) for each in self.generators])
        return low + (high - low) * draws

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def drift(self, lengths: Sequence[int], frames: int, channels: int, every: int) -> Tensor:
        """(clips, frames, channels) of noise that is drawn afresh `every` few frames."""
        knots = np.zeros((len(lengths), frames // every + 2, channels), np.float32)
        for row, each, length in zip(knots, self.generators, lengths, strict=True):
            each.standard_normal(dtype=np.float32, out=row[: length // every + 2])
        times, places = (torch.arange(n, device=self.device) for n in (frames, knots.shape[1]))
        # The root keeps the variance at 1.
        weights = (1 - (times[:, None] / every - places).abs()).clamp(min=0).sqrt()
        return weights @ upload(torch.from_numpy(knots), self.device)

    def _stack(self, draws: list[Any]) -> Tensor:
        return upload(torch.from_numpy(np.array(draws)), self.device)


@register
class Augmentation(Part):
    """Random changes to each training batch."""

    family = "augment"
    reads: ClassVar[type[Signs]] = Signs
    kind: str = "none"

    def apply(self, signs: Any, rng: ClipRNG) -> Signs:
        return signs  # type: ignore[no-any-return]


@register
class View(Part):
    """The same signing by a seemingly different signer."""

    family = "view"
    reads: ClassVar[type[Signs]] = Signs
    kind: str = "none"

    def check_edits(self, edits: Path | None) -> None:
        if edits:
            raise UsageError("--edits is for a recipe with views of pixels, such as sdda.")

    def equip(self, clips: Clips, records: Sequence[Clip], edits: Path | None) -> Clips:
        """The training clips, with whatever else the view needs in a batch."""
        return clips

    def probe(self, signs: Any) -> tuple[Signs, Tensor | None]:
        """The batch for the clean pass, and a leaf of it whose gradient `make` needs, if any."""
        return signs, None

    def make(self, signs: Any, gradient: Tensor | None, rng: ClipRNG) -> Signs:
        """The view. The gradient is that of the clean loss, summed over the clips."""
        return signs  # type: ignore[no-any-return]
