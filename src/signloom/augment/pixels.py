"""Augmentation and SDDA's view for video: the diffusion edit (DADM) and a perturbation (DAAT)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor

from signloom.augment.base import CPU, Augmentation, ClipRNG, View
from signloom.augment.edit.folder import EditFolder
from signloom.augment.mask import (
    NO_KEYPOINTS_ADVICE,
    Protect,
    clip_boxes,
    for_frames,
    protected_pixels,
)
from signloom.corpus.clip import Clip
from signloom.errors import ClipError, SignloomError, UsageError, needs_extra
from signloom.inputs.pixels import PixelClips, Pixels, resized
from signloom.inputs.signs import Clips
from signloom.media.source import Source
from signloom.plugins import register
from signloom.tensors import upload

LONGEST_STRETCH = 400
"""Frames. A clip is not slowed beyond this, which bounds the memory of a pass."""
IMPULSE_SHARE = 0.05
_POLICIES = {"auto": "AutoAugment", "rand": "RandAugment", "trivial": "TrivialAugmentWide"}


@register
class PixelAugmentation(Augmentation):
    """One crop, one pace and one side for each clip. Its mask and its edit follow."""

    kind: str = "pixels"
    area: float = Field(0.7, gt=0.1, le=1)
    """The smallest share of the picture that a crop keeps."""
    pace: tuple[float, float] = (0.5, 1.5)
    """The least and the most that a clip's length is multiplied by."""
    mirror: float = Field(0, ge=0, le=1)
    """The share of clips that swap sides."""

    reads = Pixels

    @model_validator(mode="after")
    def _pace_is_a_range(self) -> Self:
        if not 0 < self.pace[0] <= self.pace[1]:
            raise ValueError("pace is [least, most], both above 0")
        return self

    def apply(self, signs: Pixels, rng: ClipRNG) -> Pixels:
        size, before, device = signs.frames.shape[1], torch.tensor(signs.lengths), rng.device
        rng = rng.to(CPU)
        after = (before * rng.uniform(*self.pace)).round().long()
        lengths = after.clamp(torch.ones_like(before), before.clamp(min=LONGEST_STRETCH)).tolist()
        times = [
            upload(((torch.arange(new) + 0.5) * old / new).long(), device)
            for old, new in zip(signs.lengths, lengths, strict=True)
        ]
        area = rng.uniform(self.area, 1)
        width = area ** rng.uniform(0, 1)
        sides = (torch.stack([width, area / width], 1) * size).round().long()
        corners = (rng.uniform(0, 1, 2) * (size - sides + 1)).long()
        crops, mirrored = torch.cat([corners, corners + sides], 1), rng.chance(self.mirror).tolist()

        def pictures(clip: Tensor, i: int) -> Tensor:
            left, top, right, bottom = crops[i].tolist()
            clip = resized(clip[:, top:bottom, left:right].index_select(0, times[i]), size)
            return clip.flip(2) if mirrored[i] else clip

        def boxes(clip: Tensor, i: int) -> Tensor:
            corner, side = upload(torch.stack([corners[i], sides[i]]).tile(2), device)
            x0, y0, x1, y1 = ((clip[times[i]] * size - corner) / side).unbind(-1)
            return torch.stack([1 - x1, y0, 1 - x0, y1] if mirrored[i] else [x0, y0, x1, y1], -1)

        changed = {
            name: torch.cat([change(clip, i) for i, clip in enumerate(signs.by_clip(rows))])
            for name, change in {"frames": pictures, "protected": boxes, "edited": pictures}.items()
            if (rows := getattr(signs, name)) is not None
        }
        return Pixels(lengths, **changed)


@register
class PixelView(View):
    kind: str = "pixels"
    perturbation: Literal["gradient", "gaussian", "impulse", "none"] = "gradient"
    epsilon: NonNegativeFloat = 3.0
    """The L2 norm of each clip's perturbation, with pixels from -1 to 1."""
    noise: float | None = Field(None, gt=0, le=1)
    """The standard deviation of "gaussian", or the share of values that "impulse" sets to -1 or 1.
    Without it they have the norm `epsilon`, which is far below one grey level."""
    raw_gradient: bool = False
    """Add epsilon times the gradient as it is, instead of scaling it to that norm."""
    mask: bool = True
    """Whether the perturbation spares what is protected. Edits always do."""
    protect: Protect = "face"
    edits: bool = True
    """Start from the clip's diffusion edit."""
    policy: Literal["none", "auto", "rand", "trivial"] = "none"
    """An augmentation policy of torchvision, in place of both the edit and the perturbation."""

    reads = Pixels

    @property
    def uses_edits(self) -> bool:
        return self.edits and self.policy == "none"

    @property
    def _perturbs(self) -> bool:
        return self.policy == "none" and self.perturbation != "none" and self.epsilon > 0

    def check_edits(self, edits: Path | None) -> None:
        if self.uses_edits and edits is None:
            raise UsageError(
                "This recipe needs --edits DIR. `signloom edit` makes one. "
                "To train without diffusion edits, give --set view.edits=false."
            )

    def equip(self, clips: Clips, records: Sequence[Clip], edits: Path | None) -> Clips:
        assert isinstance(clips, PixelClips)
        self.check_edits(edits)
        if not (self.uses_edits or (self.mask and self._perturbs)):
            return clips
        folder = EditFolder(edits) if edits and self.uses_edits else None
        return MaskedClips(clips, records, self.protect, folder)

    def probe(self, signs: Pixels) -> tuple[Pixels, Tensor | None]:
        if not (self._perturbs and self.perturbation == "gradient"):
            return signs, None
        leaf = signs.scaled().detach().requires_grad_()
        return replace(signs, frames=leaf), leaf

    def make(self, signs: Pixels, gradient: Tensor | None, rng: ClipRNG) -> Pixels:
        seeds = [int(generator.integers(2**63)) for generator in rng.generators]
        if self.policy != "none":
            return Pixels(signs.lengths, self._by_policy(signs, seeds))
        protected = None
        if signs.protected is not None:
            protected = protected_pixels(signs.protected, *signs.frames.shape[1:3])
        view = Pixels(signs.lengths, signs.frames)
        if self.uses_edits:
            assert protected is not None and signs.edited is not None
            # Video compression has touched the protected pixels of the stored edit.
            view = replace(view, frames=torch.where(protected, signs.frames, signs.edited))
        if not self._perturbs:
            return view
        frames = view.scaled().clone() if view.frames.is_floating_point() else view.scaled()
        change = self._noise(signs, frames, seeds) if gradient is None else gradient
        if self.mask:
            assert protected is not None
            change = change * ~protected
        if gradient is None and self.noise:
            return replace(view, frames=frames.add_(change).clamp_(-1, 1))
        for clip, direction in zip(signs.by_clip(frames), signs.by_clip(change), strict=True):
            # By rows first: one float32 sum over a whole clip would lose several digits.
            norm = direction.flatten(2).norm(dim=2).norm(dim=1).norm()
            size = (
                self.epsilon if self.raw_gradient and gradient is not None else self.epsilon / norm
            )
            usable = (norm > 0) & norm.isfinite()  # In float16, a step overflows now and then.
            clip.addcmul_(direction.nan_to_num(0, 0, 0), torch.where(usable, size, 0.0))
        return replace(view, frames=frames)

    def _noise(self, signs: Pixels, frames: Tensor, seeds: list[int]) -> Tensor:
        noise = torch.empty_like(frames)
        for clip, seed in zip(signs.by_clip(noise), seeds, strict=True):
            generator = torch.Generator(noise.device).manual_seed(seed)
            if self.perturbation == "gaussian":
                clip.normal_(0, self.noise or 1, generator=generator)
            else:
                draws = clip.uniform_(-1, 1, generator=generator)
                # A step of 2 reaches black or white from any grey.
                clip.copy_(2 * draws.sign() * (draws.abs() < (self.noise or IMPULSE_SHARE)))
        return noise

    def _by_policy(self, signs: Pixels, seeds: list[int]) -> Tensor:
        with needs_extra("video"):
            from torchvision.transforms import v2

        policy, changed = getattr(v2, _POLICIES[self.policy])(), []
        for clip, seed in zip(signs.by_clip(signs.frames), seeds, strict=True):
            with torch.random.fork_rng(devices=[]):  # A call draws once, from the global generator.
                torch.default_generator.manual_seed(seed)
                changed.append(policy(clip.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return torch.cat(changed).contiguous()


class MaskedClips(Clips):
    """Training clips whose batches carry their keypoint masks and their diffusion edits."""

    def __init__(
        self, clips: PixelClips, records: Sequence[Clip], protect: Protect, edits: EditFolder | None
    ) -> None:
        self.kind, self.lengths, self.errors = clips.kind, clips.lengths, clips.errors
        self.notes, self._clips = dict(clips.notes), clips
        usable = [index for index in range(len(records)) if index not in clips.errors]
        self._edits: dict[int, Source | None] = {}
        if edits:
            found = edits.videos([records[index] for index in usable], clips.kind.fps)
            self._edits = dict(zip(usable, found, strict=True))
        self._boxes: dict[int, Tensor] = {}
        faults = []
        sources = [records[index].source for index in usable]
        for index, boxes in zip(usable, clip_boxes(sources, clips.kind.fps, protect), strict=True):
            self._boxes[index] = for_frames(boxes, self.lengths[index])
            if isinstance(boxes, ClipError):
                faults.append(f"{records[index].id}: {boxes}")
                note = f"{boxes} So its view leaves it as it is. {NO_KEYPOINTS_ADVICE}"
                self.notes[index] = (*self.notes.get(index, ()), note)
            elif edits and self._edits[index] is None:
                note = "`signloom edit` left it out, so its view starts from the original."
                self.notes[index] = (*self.notes.get(index, ()), note)
        if 2 * len(faults) > len(usable):
            raise SignloomError(
                f"{len(faults)} of {len(usable)} training clips have no keypoints for the mask. "
                f"First, {faults[0]} {NO_KEYPOINTS_ADVICE} To train with no mask, give "
                "--set view.mask=false --set view.edits=false."
            )

    def batch(self, indices: Sequence[int]) -> Pixels:
        clips = [self._clips.read(index) for index in indices]
        protected = torch.cat([self._boxes[index] for index in indices])
        signs = replace(self._clips.kind.collate(clips), protected=protected)
        if not self._edits:
            return signs
        edited = [
            self._clips.matching(index, video) if (video := self._edits[index]) else frames
            for index, frames in zip(indices, clips, strict=True)
        ]
        return replace(signs, edited=torch.from_numpy(np.concatenate(edited)))
