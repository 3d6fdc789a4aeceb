"""Staying with one person where there are several."""

import numpy as np
from numpy.typing import NDArray

from signloom.media.source import Crop
from signloom.pose import skeleton
from signloom.pose.track import Points

_JUMP_SHOULDER_WIDTHS = 1.0
"""Nobody's chest moves this far from one frame to the next."""


def follow_signer(people: NDArray[np.float32], crop: Crop | None) -> tuple[Points, tuple[str, ...]]:
    """Pick one of (frames, people, points, 2) in each frame, with notes on the choice.

    Estimators list people in no fixed order. This starts where the best seen person is, and goes
    on with whoever is nearest.
    """
    if people.shape[1] == 1 and not crop:
        return people[:, 0], ()
    counts = (~np.isnan(people[..., 0])).sum(axis=2)
    centres = np.nansum(people, axis=2, dtype=np.float64) / np.maximum(counts, 1)[..., None]
    origin = np.array(crop[:2] if crop else (0, 0), np.float32)
    if crop:
        counts *= ((centres >= origin) & (centres < origin + crop[2:])).all(axis=2)
    # A stray limb or two is listed as a person, but is nobody to follow.
    whole = 2 * counts > counts.max(axis=1, keepdims=True)
    points = np.full_like(people[:, 0], np.nan)
    place = centres[np.unravel_index(counts.argmax(), counts.shape)]
    for frame in np.flatnonzero(whole.any(axis=1)):
        distances = np.linalg.norm(centres[frame] - place, axis=1)
        person = np.where(whole[frame], distances, np.inf).argmin()
        points[frame], place = people[frame, person] - origin, centres[frame, person]
    if (whole.sum(axis=1) > 1).mean() > 0.1:
        return points, ("Several people are in view and one was followed; choose with --crop.",)
    return points, ()


def jump_notes(points: Points, fps: float, start_s: float = 0) -> tuple[str, ...]:
    """A note if the shoulders leap, as they do when the tracker changes person."""
    shoulders = points[:, skeleton.SHOULDERS].astype(np.float64)
    frames = np.flatnonzero(~np.isnan(shoulders).any(axis=(1, 2)))
    if len(frames) < 2:
        return ()
    left, right = shoulders[frames, 0], shoulders[frames, 1]
    moves = np.hypot(*np.diff((left + right) / 2, axis=0).T)
    jumps = frames[1:][moves > _JUMP_SHOULDER_WIDTHS * np.median(np.hypot(*(left - right).T))]
    if not len(jumps):
        return ()
    return (
        f"The track jumps between people or shots, first at {start_s + jumps[0] / fps:.1f} s. "
        "Keep one signer in view with --crop.",
    )
