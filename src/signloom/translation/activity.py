"""Where the hands sign and where they pause, as pure functions of tensors.

Points are (frames, skeleton.POINTS, 2) with NaN where missing, and distances are in shoulder
widths. A pause is known from its own frames alone, so a live stream is cut as a file is.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from signloom.pose import skeleton

PAUSE_S = 0.88
"""Raised hands that are still for this long pause. Shorter holds occur within sentences."""
LOWERED_PAUSE_S = 0.4
STILL = 0.04
"""In a pause, hands stray less than this from their median place."""
BRISK = 0.08
"""Signing moves this much at some point. A tracker that wavers over still hands does not."""
SLIPS = 0.2
"""The share of a pause's frames in which the tracker may go astray."""
FINGER_WEIGHT = 0.6
"""The tracker places a still hand's fingers less steadily than its wrist."""
LOW, LOWERED = 0.9, 1.4
"""Between these depths below the shoulders, a hand's movement counts for less and less."""

_HANDS = skeleton.LEFT_HAND.start, skeleton.RIGHT_HAND.start
_WRISTS_AND_TIPS = [
    [wrist, *(hand + joint for joint in (0, 4, 8, 12, 16, 20))]
    for wrist, hand in zip(skeleton.body_pair("WRIST"), _HANDS, strict=True)
]
"""For each side: the body's wrist, which is found even when the hand is a blur, then the hand."""
_PALMS = [[hand + joint for joint in (0, 5, 9, 13, 17)] for hand in _HANDS]


class Activity(NamedTuple):
    movement: Tensor
    """(frames,) how far the hands stray in the stillest pause-long window that holds the frame."""
    pause_start: Tensor
    """(frames,) the first frame of a pause that ends with this frame, or -1."""


def measure(points: Tensor, fps: float, window: int, numbers: Tensor | None = None) -> Activity:
    """`window` is the frames in a pause, and there are at least as many `points`.

    For several clips end to end, `numbers` counts the frames of each from 0.
    """
    after = (torch.arange(points.shape[0]) if numbers is None else numbers) + 1
    strays, lowered = _strays(points, window), _lowered(points)
    run = max(round(LOWERED_PAUSE_S * fps), 2)
    # Each of these is about the stretch that ends with the frame.
    strays = functional.pad(strays, (window - 1, 0)).where(after >= window, torch.inf)
    lowered = _least_ahead(functional.pad(lowered.float(), (run - 1, 0)), run)[: 1 - run] > 0
    lowered = lowered & (after >= run)

    movement = _least_ahead(strays, window) * _least_ahead((~lowered).float(), run)
    pause_start = torch.where(strays <= STILL, after - window, after - run)
    return Activity(movement, pause_start.where(lowered | (strays <= STILL), -1))


def signing_span(activity: Activity) -> tuple[Tensor, Tensor]:
    """A clip's first signing frame, and the frame after its last."""
    signing = activity.movement > STILL
    return first(signing), signing.shape[0] - first(signing.flip(0))


def first_stretch(activity: Activity) -> tuple[Tensor, Tensor]:
    """Where the first signing starts and where a pause ends it; the frame count if not yet."""
    start = first(activity.movement > STILL)
    pause_starts = torch.cat([activity.pause_start, torch.full((1,), activity.movement.shape[0])])
    return start, pause_starts.gather(0, first(activity.pause_start > start)[None])[0]


def stillest(movement: Tensor) -> Tensor:
    """The middle of the frames that move least."""
    least = (movement == movement.min()).cumsum(0)
    return first(2 * least > least[-1])


def first(flags: Tensor) -> Tensor:
    """The index of the first True, or the length."""
    return (flags.cumsum(0) == 0).sum()


def _strays(points: Tensor, window: int) -> Tensor:
    """For each window of frames, how far the busier hand strays from its median place."""
    shoulders = points[:, skeleton.SHOULDERS].unfold(0, window, 1)  # (windows, 2, xy, window)
    necks = shoulders.mean(1)
    necks = necks.where(necks.isfinite(), _mean(necks, -1)[..., None])
    widths = _mean(_length(shoulders[:, 0] - shoulders[:, 1], 1), -1)
    has_body = widths > 0
    palms = points[:, _PALMS]
    palms = _length(palms[:, :, 1:] - palms[:, :, :1], -1).amax(-1).unfold(0, window, 1)
    units = widths.where(has_body, skeleton.PALMS_IN_SHOULDER_WIDTH * _mean(palms, (1, 2)))

    places = points[:, _WRISTS_AND_TIPS].unfold(0, window, 1) - necks[:, None, None]
    places = places / units[:, None, None, None, None]  # (windows, sides, points, xy, window)
    known = places.nan_to_num(torch.inf, torch.inf, torch.inf)
    middle = places.isfinite().sum(-1, keepdim=True) // 2
    strays = _length(places - known.sort().values.gather(-1, middle), 3).nan_to_num(0, 0, 0)
    strays = strays[:, :, 0].maximum(FINGER_WEIGHT * strays[:, :, 1:].mean(2))
    # Without shoulders there is no depth, and every hand counts as raised.
    depths = known[:, :, :, 1].amin(2).where(has_body[:, None, None], 0)
    strays = strays * ((LOWERED - depths) / (LOWERED - LOW)).clamp(0, 1)
    return strays.amax(1).topk(int(SLIPS * window) + 1).values[:, -1]


def _lowered(points: Tensor) -> Tensor:
    """For each frame, whether the signer is in view with both hands down or out of the picture."""
    shoulders = points[:, skeleton.SHOULDERS]
    hips = shoulders[..., 1].mean(1) + LOWERED * _length(shoulders[:, 0] - shoulders[:, 1], -1)
    heights = points[:, _WRISTS_AND_TIPS, 1].flatten(1)
    return heights.nan_to_num(torch.inf, torch.inf).amin(1) > hips


def _least_ahead(values: Tensor, size: int) -> Tensor:
    """For each frame, the least of its value and the `size` - 1 after it."""
    return functional.pad(values, (0, size - 1), value=torch.inf).unfold(0, size, 1).amin(1)


def _length(vectors: Tensor, dim: int) -> Tensor:
    x, y = vectors.unbind(dim)
    return (x * x + y * y).sqrt()


def _mean(values: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Of the known values, or 0."""
    return values.nan_to_num(0, 0, 0).sum(dim) / values.isfinite().sum(dim).clamp(min=1)
