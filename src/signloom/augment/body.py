"""The same signing in another body. Every change can be differentiated."""

from functools import cache

import torch
from torch import Tensor

from signloom.inputs.keypoints import Keypoints
from signloom.pose import skeleton

_SPREADS = {
    "bones": [0.08] * len(skeleton.HAND_POINTS),
    "hand_size": [0.1],
    "reach": [0.08, 0.08],
    "face": [0.06, 0.06],
    "features": [0.012] * len(skeleton.FACE_GROUPS),
}
"""How much each proportion differs between people: a log ratio, or face heights for `features`."""
PROPORTIONS = sum(map(len, _SPREADS.values()))
_ARMS = [
    i for name in ("ELBOW", "WRIST", "PINKY", "INDEX", "THUMB") for i in skeleton.body_pair(name)
]


@cache
def _chains() -> Tensor:
    """(bone, joint): 1 where the bone lies between the wrist and the joint."""
    chains = torch.eye(len(skeleton.HAND_PARENTS))
    for joint, parent in enumerate(skeleton.HAND_PARENTS):
        if joint:
            chains[:, joint] += chains[:, parent]
    return chains.to(torch.complex64)


def bend_bones(hands: Tensor, factors: Tensor) -> Tensor:
    """Multiply each bone by a complex factor, which stretches and turns it. The wrist stays."""
    bones = hands - hands[..., list(skeleton.HAND_PARENTS)]
    return hands[..., :1] + (bones * factors) @ _chains().to(hands.device)


def stretch(points: Tensor, log_ratios: Tensor) -> Tensor:
    """Scale (clips, frames, points) by (clips, x/y) about the origin."""
    x, y = log_ratios.exp()[:, :, None, None].unbind(1)
    return torch.complex(points.real * x, points.imag * y)


def rescale_signing_space(signs: Keypoints, log_ratios: Tensor) -> Keypoints:
    """Move hands and arms further from the neck or nearer to it. Hand shapes stay."""
    hands, _ = signs.hands()
    centres = hands.mean(-1)
    signs = signs.with_part("hands", hands + (stretch(centres, log_ratios) - centres)[..., None])
    if "body" not in signs.parts:
        return signs
    body = signs.part("body")[0].clone()
    body[..., _ARMS] = stretch(body[..., _ARMS], log_ratios)
    return signs.with_part("body", body)


def reshape(signs: Keypoints, change: Tensor) -> Keypoints:
    """Change limb, finger and face proportions by (clips, PROPORTIONS) standard deviations."""
    spreads = change.new_tensor([spread for group in _SPREADS.values() for spread in group])
    sizes = [len(group) for group in _SPREADS.values()]
    bones, hand_size, reach, face_size, features = (change * spreads).split(sizes, 1)
    hands = bend_bones(signs.hands()[0], (bones + hand_size).exp()[:, None, None])
    signs = rescale_signing_space(signs.with_part("hands", hands), reach)
    if "face" not in signs.parts:
        return signs
    face, seen = signs.part("face")
    centre = (face * seen).sum(-1, keepdim=True) / seen.sum(-1, keepdim=True).clamp(min=1)
    height = 2 * ((face - centre).imag.abs() * seen).amax(-1, keepdim=True).detach()
    group_of = [g for g, points in enumerate(skeleton.FACE_GROUPS.values()) for _ in points]
    lifted = face - centre + 1j * height * features[:, None, group_of]
    return signs.with_part("face", centre + stretch(lifted, face_size))
