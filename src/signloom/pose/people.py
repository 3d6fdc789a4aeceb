"""Staying with one person where there are several."""

from collections.abc import Iterable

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


def crops_for_each(shoulders: Iterable[NDArray[np.floating]], picture: Crop) -> list[Crop]:
    """A part of the picture for each person, from left to right, given their two shoulders."""
    people: list[tuple[NDArray[np.floating], float]] = []
    for pair in shoulders:
        chest, width = pair.mean(axis=0), float(np.linalg.norm(pair[0] - pair[1]))
        inside = ((chest > 0) & (chest < picture[2:])).all()
        if inside and all(np.linalg.norm(chest - seen) > size / 2 for seen, size in people):
            people.append((chest, width))
    crops = []
    for chest, width in people:
        low, high = np.zeros(2), np.array(picture[2:], float)
        for other, other_width in people:
            axis = np.abs(other - chest).argmax()
            # Side by side they are parted half-way; one below the other, above the lower head.
            head = other_width if other[1] > chest[1] else width
            middle = (chest + other) / 2
            cut = max(middle[1], max(chest[1], other[1]) - head) if axis else middle[0]
            if other[axis] < chest[axis]:
                low[axis] = max(low[axis], cut)
            elif other[axis] > chest[axis]:
                high[axis] = min(high[axis], cut)
        corner, size = low.round() + picture[:2], high.round() - low.round()
        crops.append(Crop(*map(int, (*corner, *size))))
    return sorted(crops)


def crowd_note(crops: list[Crop], time_s: float) -> str:
    options = " or ".join(f"--crop {','.join(map(str, crop))}" for crop in crops)
    return (
        f"{len(crops)} people are in view at {time_s:.1f} s, and only one was followed. "
        f"Choose the signer, from left to right, with {options}"
    )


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
