"""SDDA's view, for keypoints: another body, a harder body, and another signing style."""

from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from signloom.augment import body
from signloom.augment.dice import Dice
from signloom.augment.keypoint_changes import KeypointChanges
from signloom.corpus.clip import Clip
from signloom.inputs.keypoints import Keypoints
from signloom.inputs.signs import Clips


class KeypointView(KeypointChanges):
    epsilon: NonNegativeFloat = 3.0
    """The L2 norm, in standard deviations, of the change of proportions that raises the loss."""

    def equip(self, clips: Clips, records: Sequence[Clip], edits: Path | None) -> Clips:
        """The training clips with whatever else the view needs. This one needs nothing."""
        return clips

    def probe(self, signs: Keypoints) -> tuple[Keypoints, Tensor | None]:
        if not self.epsilon:
            return signs, None
        shape = len(signs.lengths), body.PROPORTIONS
        change = torch.zeros(shape, device=signs.points.device, requires_grad=True)
        return body.reshape(signs, change), change

    def make(self, signs: Keypoints, gradient: Tensor | None, dice: Dice) -> Keypoints:
        if gradient is not None:
            signs = body.reshape(signs, self.epsilon * functional.normalize(gradient.nan_to_num()))
        return self.apply(signs.to(torch.device("cpu")), dice).to(signs.points.device)
