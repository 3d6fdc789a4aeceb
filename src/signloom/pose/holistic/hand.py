"""A hand's 21 points: look near the body's wrist, locate the hand there, then find its joints."""

from signloom.media.pictures import Picture
from signloom.pose.holistic.geometry import Array, Region, Tolerance, angle_up
from signloom.pose.holistic.networks import HAND, HAND_LOCATOR

LEFT, RIGHT = [15, 17, 19], [16, 18, 20]
"""Among the body's points: the wrist, and the knuckles of the little and index fingers."""
_SAME_HAND = Tolerance(degrees=40, shift=0.2, side=0.4, margin=0.1)
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
"""The joints that keep their place when the fingers bend."""
_MIN_WRIST_VISIBILITY = 0.1
_DEPTH_UNIT = 0.4


class HandTracker:
    def __init__(self, side: list[int]) -> None:
        self._side = side
        self._last: Array | None = None

    def track(self, picture: Picture, body: Array | None) -> Array | None:
        """(21, x y z), or None if the hand is not seen."""
        region = None if body is None else _locate(picture, *body[self._side])
        self._last = _find_points(picture, self._steadied(region)) if region else None
        return self._last

    def _steadied(self, located: Region) -> Region:
        """The last joints give a better crop than the locator, while the hand stays put."""
        if self._last is None:
            return located
        last = _region_of(self._last)
        return last if located.agrees_with(last, self._last, _SAME_HAND) else located


def _locate(picture: Picture, wrist: Array, little: Array, index: Array) -> Region | None:
    if wrist[3] <= _MIN_WRIST_VISIBILITY:
        return None
    knuckles = (2 * index + little) / 3
    rough = Region.from_radius(knuckles, 2 * knuckles - wrist).raised(0.1).scaled(2.7)
    (values,) = HAND_LOCATOR(picture, rough)
    centre, bottom = rough.to_picture(values.reshape(2, 2), HAND_LOCATOR.size)
    return Region.from_radius(centre, 2 * centre - bottom).raised(0.1)


def _region_of(hand: Array) -> Region:
    knuckles = (hand[5] + 2 * hand[9] + hand[13]) / 4
    angle = angle_up(hand[0], knuckles)
    return Region.around(hand[_PALM], angle, rise=0.1, box_angle=angle).scaled(2)


def _find_points(picture: Picture, region: Region) -> Array | None:
    values, presence, _handedness, _metres = HAND(picture, region)
    if presence[0] <= 0.5:
        return None
    return region.to_picture(values.reshape(-1, 3) / (1, 1, _DEPTH_UNIT), HAND.size)
