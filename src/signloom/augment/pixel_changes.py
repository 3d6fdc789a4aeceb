"""On-the-fly changes of video: one crop, one pace and one side for each clip."""

from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from signloom.augment.dice import Dice
from signloom.inputs.pixel_clips import resized
from signloom.inputs.pixels import Pixels
from signloom.settings import Settings

LONGEST_STRETCH = 400
"""Frames. A clip is not slowed beyond this, which bounds the memory of a pass."""


class PixelChanges(Settings):
    kind: Literal["pixels"] = "pixels"
    area: float = Field(0.7, gt=0.1, le=1)
    """The smallest share of the picture that a crop keeps."""
    pace: tuple[float, float] = (0.5, 1.5)
    """The least and the most that a clip's length is multiplied by."""
    mirror: float = Field(0, ge=0, le=1)
    """The share of clips that swap sides."""

    @model_validator(mode="after")
    def _pace_is_a_range(self) -> Self:
        if not 0 < self.pace[0] <= self.pace[1]:
            raise ValueError("pace is [least, most], both above 0")
        return self

    def apply(self, signs: Pixels, dice: Dice) -> Pixels:
        """A changed copy of a batch that is on the CPU. Its mask and its edits follow."""
        size, before = signs.frames.shape[1], signs.lengths
        after = (before * dice.uniform(*self.pace)).round().long()
        after = after.clamp(torch.ones_like(before), before.clamp(min=LONGEST_STRETCH))
        times = [
            ((torch.arange(new) + 0.5) * old / new).long()
            for old, new in zip(before.tolist(), after.tolist(), strict=True)
        ]
        area = dice.uniform(self.area, 1)
        width = area ** dice.uniform(0, 1)
        sides = (torch.stack([width, area / width], 1) * size).round().long()
        corners = (dice.uniform(0, 1, 2) * (size - sides + 1)).long()
        mirrored = dice.chance(self.mirror)

        def pictures(frames: Tensor) -> Tensor:
            crops = torch.cat([corners, corners + sides], 1).tolist()
            changed = []
            for i, (clip, (left, top, right, bottom)) in enumerate(
                zip(signs.by_clip(frames), crops, strict=True)
            ):
                clip = resized(clip[:, top:bottom, left:right].index_select(0, times[i]), size)
                changed.append(clip.flip(2) if mirrored[i] else clip)
            return torch.cat(changed)

        def boxes(protected: Tensor) -> Tensor:
            changed = []
            for i, clip in enumerate(signs.by_clip(protected)):
                clip = (clip[times[i]] * size - corners[i].repeat(2)) / sides[i].repeat(2)
                if mirrored[i]:
                    clip[..., [0, 2]] = 1 - clip[..., [2, 0]]
                changed.append(clip)
            return torch.cat(changed)

        return Pixels(
            after,
            pictures(signs.frames),
            None if signs.protected is None else boxes(signs.protected),
            None if signs.edited is None else pictures(signs.edited),
        )
