"""SDDA's view of video: the diffusion edit (DADM) plus a masked perturbation (DAAT)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from signloom.augment.dice import Dice
from signloom.augment.edit.folder import EditFolder
from signloom.augment.mask import Protect, protected_pixels
from signloom.augment.view_clips import ViewClips
from signloom.corpus.clip import Clip
from signloom.errors import UsageError, needs_extra
from signloom.inputs.pixel_clips import PixelClips
from signloom.inputs.pixels import Pixels
from signloom.inputs.signs import Clips
from signloom.settings import Settings

IMPULSE_SHARE = 0.05
_POLICIES = {"auto": "AutoAugment", "rand": "RandAugment", "trivial": "TrivialAugmentWide"}


class PixelView(Settings):
    kind: Literal["pixels"] = "pixels"
    perturbation: Literal["gradient", "gaussian", "impulse", "none"] = "gradient"
    epsilon: NonNegativeFloat = 3.0
    """The L2 norm of each clip's perturbation, with pixels from -1 to 1."""
    raw_gradient: bool = False
    """Add epsilon times the gradient as it is, instead of scaling it to that norm."""
    mask: bool = True
    """Whether the perturbation spares what is protected. Edits always do."""
    protect: Protect = "face"
    edits: bool = True
    """Start from the clip's diffusion edit."""
    policy: Literal["none", "auto", "rand", "trivial"] = "none"
    """An augmentation policy of torchvision, in place of both the edit and the perturbation."""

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
        """The training clips, with the masks and the edits that this view needs."""
        assert isinstance(clips, PixelClips)
        self.check_edits(edits)
        if not (self.uses_edits or (self.mask and self._perturbs)):
            return clips
        folder = EditFolder(edits) if edits and self.uses_edits else None
        return ViewClips(clips, records, self.protect, folder)

    def probe(self, signs: Pixels) -> tuple[Pixels, Tensor | None]:
        if not (self._perturbs and self.perturbation == "gradient"):
            return signs, None
        leaf = signs.scaled().detach().requires_grad_()
        return replace(signs, frames=leaf), leaf

    def make(self, signs: Pixels, gradient: Tensor | None, dice: Dice) -> Pixels:
        seeds = [int(generator.integers(2**63)) for generator in dice.generators]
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
        change = self._noise(signs, seeds) if gradient is None else gradient
        if self.mask:
            assert protected is not None
            change = change * ~protected
        frames = view.scaled().clone() if view.frames.is_floating_point() else view.scaled()
        for clip, direction in zip(signs.by_clip(frames), signs.by_clip(change), strict=True):
            # By rows first: one float32 sum over a whole clip would lose several digits.
            norm = float(direction.flatten(2).norm(dim=2).cpu().double().norm())
            if 0 < norm < torch.inf:  # In float16, a step overflows now and then.
                raw = self.raw_gradient and gradient is not None
                clip.add_(direction, alpha=self.epsilon / (1 if raw else norm))
        return replace(view, frames=frames)

    def _noise(self, signs: Pixels, seeds: list[int]) -> Tensor:
        noise = torch.empty_like(signs.frames, dtype=torch.float32)
        for clip, seed in zip(signs.by_clip(noise), seeds, strict=True):
            generator = torch.Generator(noise.device).manual_seed(seed)
            if self.perturbation == "gaussian":
                clip.normal_(generator=generator)
            else:
                draws = clip.uniform_(-1, 1, generator=generator)
                clip.copy_(draws.sign() * (draws.abs() < IMPULSE_SHARE))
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
