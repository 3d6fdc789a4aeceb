"""Take the camera and the dominant side out of a clip's points."""

import numpy as np

from signloom.pose import skeleton
from signloom.pose.plane import (
    PALMS_IN_SHOULDER_WIDTH,
    Plane,
    as_plane,
    hands_of,
    necks_and_widths,
    palm_lengths,
)
from signloom.pose.track import Track

LONGEST_FILLED_GAP_S = 0.25


def normalise(track: Track, unused: list[int], lead_with_right: bool = True) -> Plane:
    """Points in shoulder widths from the neck, mirrored if need be so that the right hand leads.

    The `unused` points are dropped first, so that they have no say in the result.
    """
    points = as_plane(track.points).copy()
    points[~np.isfinite(points)] = np.nan
    points[:, unused] = np.nan
    _complete_hands(points)
    _fill_gaps(points, int(LONGEST_FILLED_GAP_S * track.fps))
    origin, unit = _frame_of_reference(points)
    points = ((points - origin) / unit).astype(np.complex64)
    return mirror(points) if lead_with_right and _left_hand_leads(points) else points


def mirror(points: Plane) -> Plane:
    mirrored: Plane = -points[:, skeleton.MIRROR].conj()
    return mirrored


def _complete_hands(points: Plane) -> None:
    """Make each hand whole or absent: a missing joint goes to the joint before it."""
    hands = hands_of(points)
    missing = np.isnan(hands)
    share_missing = missing.mean(-1)
    partial = (share_missing > 0) & (share_missing <= 0.5)
    if partial.any():
        mended = hands[partial]
        mended[:, 0] = np.where(np.isnan(mended[:, 0]), np.nanmean(mended, -1), mended[:, 0])
        for joint, parent in enumerate(skeleton.HAND_PARENTS):
            lost = np.isnan(mended[:, joint])
            mended[lost, joint] = mended[lost, parent]
        hands[partial] = mended
    hands[share_missing > 0.5] = np.nan
    points[:, skeleton.HANDS] = hands.reshape(len(points), -1)


def _fill_gaps(points: Plane, longest: int) -> None:
    missing = np.isnan(points)
    columns = np.flatnonzero(missing.any(0) & ~missing.all(0))
    missing, frames = missing[:, columns], np.arange(len(points))[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, frames))
    after = np.minimum.accumulate(np.where(missing, len(points), frames)[::-1])[::-1]
    short = missing & (before >= 0) & (after < len(points)) & (after - before <= longest + 1)
    frame, column = np.nonzero(short)
    before, after, column = before[short], after[short], columns[column]
    share = (frame - before) / (after - before)
    points[frame, column] = points[before, column] * (1 - share) + points[after, column] * share


def _frame_of_reference(points: Plane) -> tuple[complex, float]:
    """One origin and unit for the whole clip, from the shoulders or else from the hands."""
    necks, widths = necks_and_widths(points)
    if (found := widths > 0).any():
        necks, width = necks[found], np.median(widths[found])
        return complex(np.median(necks.real), np.median(necks.imag)), float(width)
    hands = hands_of(points)
    hands = hands[~np.isnan(hands[..., 0])]
    if not len(hands):
        return 0j, 1.0
    # A palm that points at the camera looks short, so take one of the longer views of it.
    palms = np.sort(palm_lengths(hands))
    palm = float(palms[len(palms) * 3 // 4])
    return complex(hands.mean()), PALMS_IN_SHOULDER_WIDTH * palm or 1.0


def _left_hand_leads(points: Plane) -> bool:
    """The leading hand is the one that is in view and moves more."""
    steps = np.abs(np.diff(hands_of(points), axis=0)).mean(-1)
    left, right = np.nansum(np.sqrt(steps), axis=0)
    return bool(left > right)
