"""Augmentation and SDDA's view for keypoints: another body, pace, camera, habit and side."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from signloom.augment.base import Augmentation, ClipRNG, View
from signloom.augment.pace import SIGN_FRAMES, TimeWarp
from signloom.inputs.geometry import BONES, CHAINS, centres, mix, turn
from signloom.inputs.keypoints import Keypoints
from signloom.inputs.normalise import HAND_JOINTS
from signloom.inputs.signs import Signs
from signloom.plugins import register
from signloom.pose import skeleton
from signloom.tensors import constant, take

_SPREADS = {
    "bones": [0.08] * HAND_JOINTS,
    "hand_size": [0.1],
    "reach": [0.08, 0.08],
    "face": [0.06, 0.06],
    "features": [0.012] * len(skeleton.FACE_GROUPS),
}
"""How much each proportion differs between people: a log ratio, or face heights for `features`."""
_ALL_SPREADS = torch.tensor([spread for group in _SPREADS.values() for spread in group])
PROPORTIONS = len(_ALL_SPREADS)
_ARMS = ("ELBOW", "WRIST", "PINKY", "INDEX", "THUMB")
_IS_ARM = torch.tensor([[float(name.endswith(_ARMS))] for name in skeleton.BODY_POINTS])
_FACE_GROUP = torch.tensor([g for g, own in enumerate(skeleton.FACE_GROUPS.values()) for _ in own])


@register
class KeypointAugmentation(Augmentation):
    """Spreads are standard deviations: log ratios, radians, or shoulder widths. 0 is no change."""

    kind: str = "keypoints"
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
    swapped_hands: float = Field(default=0.0, ge=0, lt=0.5)
    """The share of frames in which the hands are taken for each other, as trackers do."""
    mirror: float = Field(default=0.0, ge=0, le=1)
    """The share of clips that swap sides."""

    reads: ClassVar[type[Signs]] = Keypoints

    def apply(self, signs: Keypoints, rng: ClipRNG) -> Keypoints:
        if self.pace:
            signs = _change_pace(signs, TimeWarp.draw(signs, self.pace, rng))
        if self.body:
            signs = reshape_body(signs, self.body * rng.normal(PROPORTIONS))
        if self.space:
            signs = rescale_signing_space(signs, self.space * rng.normal(2))
        if self.hand_tilt or self.hand_place or self.fingers:
            signs = self._change_habits(signs, rng)
        if self.lost_hands:
            signs = _lose_hands(signs, self.lost_hands, rng)
        if self.swapped_hands:
            signs = _swap_hands(signs, self.swapped_hands, rng)
        if self.camera:
            amounts = self.camera * rng.normal(3, 2)
            moved = _affine(signs.points.flatten(1, 2), _distortion(amounts), amounts[:, 2:])
            signs = replace(signs, points=moved.view_as(signs.points))
        return signs.mirrored(rng.chance(self.mirror)) if self.mirror else signs

    def _change_habits(self, signs: Keypoints, rng: ClipRNG) -> Keypoints:
        hands, _ = signs.hands()
        noise = rng.drift(signs.lengths, hands.shape[1], 4 * (HAND_JOINTS + 3), SIGN_FRAMES)
        fingers, tilt, place = noise.unflatten(-1, (2, -1, 2)).split([HAND_JOINTS, 2, 1], -2)
        bent = hands + mix(turn(mix(hands, BONES), self.fingers * fingers), CHAINS)
        centre, matrix = centres(hands), _distortion(self.hand_tilt * tilt)
        shift = centre + self.hand_place * place - centre @ matrix
        return signs.with_part("hands", _affine(bent, matrix, shift))


@register
class KeypointView(KeypointAugmentation, View):
    """Another augmentation of the clip, in the body that raises its loss the most."""

    family = "view"
    epsilon: NonNegativeFloat = 3.0
    """The L2 norm, in standard deviations, of that change of proportions."""

    def probe(self, signs: Keypoints) -> tuple[Keypoints, Tensor | None]:
        if not self.epsilon:
            return signs, None
        change = signs.points.new_zeros(len(signs.lengths), PROPORTIONS).requires_grad_()
        return reshape_body(signs, change), change

    def make(self, signs: Keypoints, gradient: Tensor | None, rng: ClipRNG) -> Keypoints:
        if gradient is not None:
            signs = reshape_body(signs, self.epsilon * functional.normalize(gradient.nan_to_num()))
        return self.apply(signs, rng)


def reshape_body(signs: Keypoints, change: Tensor) -> Keypoints:
    """Change limb, finger and face proportions by (clips, PROPORTIONS) standard deviations."""
    change = change * constant(_ALL_SPREADS, change.device)
    bones, hand_size, reach, face_size, lift = change.split([*map(len, _SPREADS.values())], 1)
    growth = (bones + hand_size).expm1().repeat_interleave(2, 1).view(-1, 1, 1, HAND_JOINTS, 2)
    hands, _ = signs.hands()
    hands = hands + mix(mix(hands, BONES) * growth, CHAINS)
    signs = rescale_signing_space(signs.with_part("hands", hands), reach)
    if "face" not in signs.parts:
        return signs
    face, seen = signs.part("face")
    x, y = face.unbind(-1)
    count = seen.sum(-1, keepdim=True).clamp(min=1)
    mid_x, mid_y = ((axis * seen).sum(-1, keepdim=True) / count for axis in (x, y))
    height = 2 * ((y - mid_y).abs() * seen).amax(-1, keepdim=True).detach()
    y = y + height * take(lift, 1, _FACE_GROUP)[:, None]
    wider, taller = face_size.exp()[:, :, None, None].unbind(1)
    return signs.with_part("face", torch.stack([mid_x.lerp(x, wider), mid_y.lerp(y, taller)], -1))


def rescale_signing_space(signs: Keypoints, log_ratios: Tensor) -> Keypoints:
    """Move hands and arms away from the neck by (clips, x/y). Hand shapes stay."""
    growth, (hands, _) = log_ratios.expm1()[:, None, None], signs.hands()
    signs = signs.with_part("hands", _shifted(hands, centres(hands) * growth[:, None]))
    if "body" not in signs.parts:
        return signs
    factors = 1 + growth * constant(_IS_ARM, growth.device)
    return signs.with_part("body", signs.part("body")[0] * factors)


def _distortion(amounts: Tensor) -> Tensor:
    """(..., 2, 2) near the identity, from (..., 2, 2): zoom and roll, then stretch and slant."""
    zoom, roll, stretch, slant = amounts[..., :2, :].flatten(-2).unbind(-1)
    cos, sin = zoom.exp() * roll.cos(), zoom.exp() * roll.sin()
    wide, tall, slant = 1 + stretch / 2, 1 - stretch / 2, slant / 2
    x_row = [wide * cos - slant * sin, wide * sin + slant * cos]
    y_row = [slant * cos - tall * sin, slant * sin + tall * cos]
    matrix: Tensor = torch.stack(x_row + y_row, -1).unflatten(-1, (2, 2))
    return matrix


def _affine(points: Tensor, matrix: Tensor, shift: Tensor) -> Tensor:
    """points @ matrix + shift. A matrix product this narrow would be several times slower."""
    x, y = points.unbind(-1)
    by_x, by_y, plus = (row.unbind(-1) for row in (matrix[..., :1, :], matrix[..., 1:, :], shift))
    return torch.stack([plus[i].addcmul(x, by_x[i]).addcmul_(y, by_y[i]) for i in (0, 1)], -1)


def _shifted(hands: Tensor, shift: Tensor) -> Tensor:
    """hands + shift. Broadcasting over a last axis of 2 would be several times slower."""
    return (hands.flatten(-2) + shift[..., 0, :].tile(HAND_JOINTS)).view_as(hands)


def _change_pace(signs: Keypoints, warp: TimeWarp) -> Keypoints:
    seen_before, seen_after = warp.neighbours(signs.seen)
    late = warp.share >= 0.5
    seen = ((seen_before & ~late) | (seen_after & late)) & warp.mask[..., None]
    share = torch.where(seen_before & seen_after, warp.share, warp.share.round())
    before, after = warp.neighbours(signs.points)
    points = before.lerp_(after, torch.stack([share, share], -1))
    return Keypoints(warp.lengths, warp.mask, points, seen, signs.parts)


def _lose_hands(signs: Keypoints, share: float, rng: ClipRNG) -> Keypoints:
    """Hide each hand now and then: the right one briefly, the left for whole signs."""
    frames = signs.seen.shape[1]
    noise = torch.cat([rng.drift(signs.lengths, frames, 1, n) for n in (SIGN_FRAMES, 1)], -1)
    seen = signs.seen.clone()
    hands = seen[..., signs.span("hands")].unflatten(-1, (2, -1))
    hands &= (torch.special.ndtr(noise) >= share)[..., None]
    return replace(signs, seen=seen)


def _swap_hands(signs: Keypoints, share: float, rng: ClipRNG) -> Keypoints:
    noise = rng.drift(signs.lengths, signs.seen.shape[1], 1, 2 * SIGN_FRAMES)
    swapped, span = torch.special.ndtr(noise) < share, signs.span("hands")
    hands, seen = signs.points[:, :, span], signs.seen.clone()
    seen[..., span] = torch.where(swapped, seen[..., span].roll(HAND_JOINTS, 2), seen[..., span])
    hands = torch.where(swapped[..., None], hands.roll(HAND_JOINTS, 2), hands)
    return replace(signs.with_part("hands", hands), seen=seen)
