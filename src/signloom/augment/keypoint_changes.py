"""On-the-fly changes of body, pace, camera, habit and handedness."""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from signloom.augment import body
from signloom.augment.dice import Dice
from signloom.inputs.keypoints import Keypoints
from signloom.inputs.signs import length_mask, padded_length
from signloom.pose import skeleton
from signloom.settings import Settings

SIGN_FRAMES = 6
"""About the length of one sign. Habits drift at this rate, so each sign gets its own change."""


class KeypointChanges(Settings):
    """Spreads are standard deviations: log ratios, radians, or shoulder widths. 0 is no change."""

    kind: Literal["keypoints"] = "keypoints"
    body: NonNegativeFloat = 1.0
    """Limb, finger and face proportions, as a multiple of how much people differ."""
    pace: float = Field(default=0.2, ge=0, le=1)
    space: NonNegativeFloat = 0.15
    """The size of the signing space."""
    camera: NonNegativeFloat = 0.07
    """Roll, zoom, slant and shift."""
    hand_tilt: NonNegativeFloat = 0.2
    hand_place: NonNegativeFloat = 0.07
    fingers: NonNegativeFloat = 0.12
    lost_hands: float = Field(default=0.1, ge=0, lt=1)
    """The share of frames in which a hand is hidden."""
    mirror: float = Field(default=0.0, ge=0, le=1)
    """The share of clips that swap sides. With `lead_with_right`, it only doubles what to learn."""

    def apply(self, signs: Keypoints, dice: Dice) -> Keypoints:
        """A changed copy of a batch that is on the CPU."""
        if self.pace:
            signs = _change_pace(signs, self.pace, dice)
        if self.body:
            signs = body.reshape(signs, self.body * dice.normal(body.PROPORTIONS))
        if self.space:
            signs = body.rescale_signing_space(signs, self.space * dice.normal(2))
        if self.hand_tilt or self.hand_place or self.fingers:
            signs = self._change_habits(signs, dice)
        if self.lost_hands:
            signs = _lose_hands(signs, self.lost_hands, dice)
        if self.camera:
            amounts = torch.view_as_complex(self.camera * dice.normal(3, 2))[:, None]
            signs = replace(signs, points=_distort(signs.points, amounts) + amounts[..., 2:])
        return signs.mirrored(dice.chance(self.mirror)) if self.mirror else signs

    def _change_habits(self, signs: Keypoints, dice: Dice) -> Keypoints:
        hands, _ = signs.hands()
        joints = len(skeleton.HAND_POINTS)
        noise = dice.drift(signs.lengths, hands.shape[1], 4 * (joints + 3), SIGN_FRAMES)
        fingers, tilt, place = torch.view_as_complex(noise.unflatten(-1, (2, -1, 2))).split(
            [joints, 2, 1], -1
        )
        centres = hands.mean(-1, keepdim=True)
        shapes = body.bend_bones(hands - centres, 1 + self.fingers * fingers)
        shapes = _distort(shapes, self.hand_tilt * tilt)
        return signs.with_part("hands", shapes + (centres + self.hand_place * place))


def _distort(points: Tensor, amounts: Tensor) -> Tensor:
    """A linear map near the identity: one amount turns and zooms, the other slants."""
    return amounts[..., :1].exp() * (points + amounts[..., 1:2] / 2 * points.conj())


def _change_pace(signs: Keypoints, spread: float, dice: Dice) -> Keypoints:
    """Play each clip faster or slower as a whole, and unevenly within it."""
    factors = (spread * dice.normal().clamp(-2, 2)).exp()
    lengths = (signs.lengths * factors).round().long().clamp(min=1)
    frames = padded_length(int(lengths.max()))
    mask = length_mask(lengths, frames)
    steps = (1.5 * spread * dice.drift(lengths, frames, 1, SIGN_FRAMES // 2)[..., 0]).exp() * mask
    last = signs.lengths[:, None] - 1
    times = (steps.cumsum(1) - steps / 2) / steps.sum(1, keepdim=True) * last
    clips, before = torch.arange(len(lengths))[:, None], times.long().clamp(max=last)
    after, share = (before + 1).clamp(max=last), (times - before)[..., None]
    seen_before, seen_after = signs.seen[clips, before], signs.seen[clips, after]
    seen = torch.where(share < 0.5, seen_before, seen_after) & mask[..., None]
    share = torch.where(seen_before & seen_after, share, share.round())
    start = signs.points[clips, before]
    points = start + (signs.points[clips, after] - start) * share
    return replace(signs, points=points, seen=seen, lengths=lengths)


def _lose_hands(signs: Keypoints, share: float, dice: Dice) -> Keypoints:
    """Hide each hand now and then: the leading one briefly, the other for whole signs."""
    frames = signs.seen.shape[1]
    noise = torch.cat([dice.drift(signs.lengths, frames, 1, n) for n in (SIGN_FRAMES, 1)], -1)
    kept = torch.special.ndtr(noise) >= share
    seen = signs.seen.clone()
    seen[..., signs.span("hands")] &= kept.repeat_interleave(len(skeleton.HAND_POINTS), -1)
    return replace(signs, seen=seen)
