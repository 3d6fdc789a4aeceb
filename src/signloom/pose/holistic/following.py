"""Where to crop the face or a hand next: round its last points, or where its detector says."""

from collections.abc import Callable

import numpy as np

from signloom.pose.holistic.geometry import Array, Region, Tolerance


class Follower:
    """The last points give the better crop, for as long as the detector agrees with them."""

    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._last: tuple[Region, Array] | None = None
        self._detected: tuple[Region, Array] | None = None

    def crop(self, guide: Array, detect: Callable[[], Region | None]) -> Region | None:
        """`guide` is the body's points of this part. While they stay put, `detect` is skipped."""
        if self._detected:
            region, earlier = self._detected
            moved = np.abs(guide - earlier)[:, :2].max() / region.side
            if moved < self._tolerance.shift / 2 and (last := self._last_within(region)):
                return last
        detected = detect()
        self._detected = (detected, guide) if detected else None
        return detected and (self._last_within(detected) or detected)

    def found(self, region: Region, points: Array) -> None:
        self._last = region, points

    def lost(self) -> None:
        self._last = None

    def _last_within(self, detected: Region) -> Region | None:
        if self._last and detected.agrees_with(*self._last, self._tolerance):
            return self._last[0]
        return None
