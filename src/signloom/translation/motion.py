"""How much a signer's hands move. Distances are in shoulder widths."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from signloom.pose import skeleton
from signloom.pose.plane import (
    PALMS_IN_SHOULDER_WIDTH,
    Plane,
    as_plane,
    hands_of,
    necks_and_widths,
    palm_lengths,
)
from signloom.pose.track import Points, Track

SHORTEST_PAUSE_S = 0.88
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
MARGIN_S = 0.16
"""Signs begin and end slowly, so this much of each pause is given to the signing."""
CONTEXT_S = SHORTEST_PAUSE_S + MARGIN_S + 0.5
"""A frame's movement depends on nothing further off than this."""

_WRISTS = skeleton.body_pair("WRIST")
_TIPS = [4, 8, 12, 16, 20]
_POINTS = [
    [wrist, *(hand.start + joint for joint in (0, *_TIPS))]
    for wrist, hand in zip(_WRISTS, (skeleton.LEFT_HAND, skeleton.RIGHT_HAND), strict=True)
]
"""For each side: the body's wrist, which is found even when the hand is a blur, then the hand."""

Values = NDArray[np.float32]


def movement(points: Points, fps: float) -> Values:
    """For each frame, how far the hands stray in the stillest pause-long window that holds it."""
    places = _places(points)
    size = min(max(round(SHORTEST_PAUSE_S * fps), 2), len(places))
    windows = sliding_window_view(places, size, axis=0)
    centres = _median(windows.real) + 1j * _median(windows.imag)
    strays = np.nan_to_num(np.abs(windows - centres))
    strays = np.maximum(strays[:, :, 0], FINGER_WEIGHT * strays[:, :, 1:].mean(2))
    strays *= np.interp(np.nan_to_num(np.fmin.reduce(windows.imag, 2)), [LOW, LOWERED], [1, 0])
    busiest = np.sort(strays.max(1))[:, -1 - int(SLIPS * size)]
    stillest = _around(busiest, size - 1, size, np.inf).min(1)
    margin = round(MARGIN_S * fps)
    moved: Values = _around(stillest, margin, 2 * margin + 1, 0).max(1)
    return moved


def signing_span_s(track: Track) -> tuple[float, float] | None:
    """From the first signing in a clip to the last, or None if there is none."""
    moved = movement(track.points, track.fps)
    if moved.max() < BRISK:
        return None
    frames = np.flatnonzero(moved > STILL).tolist()
    return frames[0] / track.fps, (frames[-1] + 1) / track.fps


def _places(points: Points) -> Plane:
    """(frames, sides, points) from the neck. Without shoulders, every hand counts as raised."""
    plane = as_plane(points)
    places = plane[:, _POINTS]
    necks, widths = necks_and_widths(plane)
    if not (found := widths > 0).any():
        palms = palm_lengths(hands_of(plane))
        palms = palms[palms > 0]
        unit = PALMS_IN_SHOULDER_WIDTH * np.median(palms) if len(palms) else 1
        return np.asarray((places - 1j * np.fmax.reduce(places.imag, None)) / unit)
    necks = np.where(found, necks, necks[found].mean())
    return np.asarray((places - necks[:, None, None]) / np.median(widths[found]))


def _median(values: Values) -> Values:
    """Of the known values along the last axis. NumPy's own warns where there are none."""
    middle = np.isfinite(values).sum(-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, -1)


def _around(values: Values, padding: int, size: int, beyond: float) -> Values:
    edge = np.full(padding, beyond, np.float32)
    return sliding_window_view(np.concatenate([edge, values, edge]), size)
