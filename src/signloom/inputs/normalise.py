"""Raw points to points that say nothing of the camera, as batched torch code that exports.

Points are (clips, frames, points, 2), both hands first. `seen` is (clips, frames, points).
"""

from functools import reduce
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from signloom.inputs.geometry import squared_lengths
from signloom.pose.skeleton import PALMS_IN_SHOULDER_WIDTH

HAND_JOINTS = 21
BOTH_HANDS = 2 * HAND_JOINTS
_FAR = 1e6


def complete_hands(points: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Make each hand whole or absent. A missing joint goes to the joint before it."""
    hands, found = _hands(points), _hands(seen)
    count = found.sum(-1, keepdim=True)
    centre = hands.sum(-2, keepdim=True) / count.clamp(min=1)[..., None]
    wrist = torch.where(found[..., :1, None], hands[..., :1, :], centre)
    numbers = torch.arange(1, HAND_JOINTS, device=points.device) * found[..., 1:]
    joints = accumulate(numbers.unflatten(-1, (5, 4)).unbind(-1), torch.maximum)
    nearest = torch.stack(list(joints), -1).flatten(-2)
    fingers = _gather(torch.cat([wrist, hands[..., 1:, :]], -2), -2, nearest)
    whole = (2 * count > HAND_JOINTS).expand_as(found)
    return (
        torch.cat([torch.cat([wrist, fingers], -2).flatten(2, 3), points[:, :, BOTH_HANDS:]], 2),
        torch.cat([whole.flatten(2), seen[:, :, BOTH_HANDS:]], 2),
    )


def fill_gaps(points: Tensor, seen: Tensor, longest: int) -> tuple[Tensor, Tensor]:
    """Interpolate each point over gaps of up to `longest` frames."""
    frames = seen.shape[1]
    now = torch.arange(frames, device=points.device, dtype=torch.float32)[:, None]
    # The last frame up to now in which it is seen, and the next. ONNX has no cummax.
    past = functional.pad(torch.where(seen, now, -_FAR), (0, 0, longest, 0), value=-_FAR)
    future = functional.pad(torch.where(seen, now, _FAR), (0, 0, 0, longest), value=_FAR)
    before = reduce(torch.maximum, (past.narrow(1, i, frames) for i in range(longest + 1)))
    after = reduce(torch.minimum, (future.narrow(1, i, frames) for i in range(longest + 1)))
    known = after - before <= longest + 1
    share = (now - before) / (after - before).clamp(min=1) * known
    start, end = (_gather(points, 1, (frame * known).long()) for frame in (before, after))
    return start + (end - start) * torch.stack([share, share], -1), known


def centre_and_scale(points: Tensor, seen: Tensor, shoulders: list[int]) -> Tensor:
    """One origin and one unit for each clip: from the shoulders, or else from the hands."""
    hands, found = _hands(points).flatten(1, 2), _hands(seen)[..., 0].flatten(1)
    count = found.sum(1, keepdim=True)
    origin = (hands.mean(2) * found[..., None]).sum(1) / count.clamp(min=1)
    palms = _length(hands[:, :, 5::4] - hands[:, :, :1]).amax(-1)
    # A palm that points at the camera looks short, so take one of the longer views of it.
    unit = PALMS_IN_SHOULDER_WIDTH * _ranked(palms, found, count * 3 // 4)
    if shoulders:
        left, right = (points[:, :, index] for index in shoulders)
        widths = _length(left - right)
        found = seen[:, :, shoulders[0]] & seen[:, :, shoulders[1]] & (widths > 0)
        neck = torch.cat([_median(axis, found) for axis in ((left + right) / 2).unbind(-1)], 1)
        origin = torch.where(found.any(1, keepdim=True), neck, origin)
        unit = torch.where(found.any(1, keepdim=True), _median(widths, found), unit)
    return (points - origin[:, None, None]) / torch.where(unit > 0, unit, 1.0)[..., None, None]


def left_hand_leads(points: Tensor, seen: Tensor) -> Tensor:
    """(clips,): the leading hand is the one that is in view and moves more."""
    hands, found = _hands(points), _hands(seen)[..., 0]
    steps = _length(hands[:, 1:] - hands[:, :-1]).mean(-1).sqrt()
    left, right = (steps * (found[:, 1:] & found[:, :-1])).sum(1).unbind(-1)
    return left > right


def right_lead(hands: Tensor, seen: Tensor) -> Tensor:
    """(clips,) from -1 where the left hand leads to 1 where the right does.

    The leading hand is taken to be the higher: in one-handed signs the other is low, or unseen.
    """
    left, right = torch.where(seen, hands[..., 1].mean(-1), torch.inf).unbind(-1)
    lowest = torch.where(seen, hands[..., 1].mean(-1), -torch.inf).flatten(1).amax(1, True)
    higher = (2 * (left.minimum(lowest) - right.minimum(lowest))).tanh() ** 3
    higher = higher + 0.1 * (seen[..., 1].float() - seen[..., 0].float())
    return higher.sum(1) / (higher.abs().sum(1) + 2)


def _hands(values: Tensor) -> Tensor:
    """(clips, frames, left/right, joints, ...)"""
    hands: Tensor = values[:, :, :BOTH_HANDS].unflatten(2, (2, HAND_JOINTS))
    return hands


def _length(vectors: Tensor) -> Tensor:
    return squared_lengths(vectors).sqrt()


def _gather(points: Tensor, dim: int, indices: Tensor) -> Tensor:
    return points.gather(dim, indices[..., None].expand(*indices.shape, 2))


def _ranked(values: Tensor, found: Tensor, ranks: Tensor) -> Tensor:
    """The found values of these ranks in each row, or 0 in a row that has none."""
    ordered = torch.where(found, values, torch.inf).sort(1).values
    return torch.where(found.any(1, keepdim=True), ordered.gather(1, ranks), 0.0)


def _median(values: Tensor, found: Tensor) -> Tensor:
    count = found.sum(1, keepdim=True)
    middle = torch.cat([(count - 1).clamp(min=0) // 2, count // 2], 1)
    return _ranked(values, found, middle).mean(1, keepdim=True)
