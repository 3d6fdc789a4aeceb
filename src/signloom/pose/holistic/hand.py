"""A hand's 21 points: look near the body's wrist, locate the hand there, then find its joints.

Where Holistic would give up, there is a second look, aimed by the arm alone.
"""

import math
from typing import NamedTuple

from signloom.media.pictures import Picture
from signloom.pose.holistic.following import Follower
from signloom.pose.holistic.geometry import Array, Region, Tolerance, angle_up
from signloom.pose.holistic.networks import HAND, HAND_LOCATOR
from signloom.pose.skeleton import SHOULDERS


class Side(NamedTuple):
    """A hand's points among the body's: its wrist, and two knuckles."""

    wrist: int
    little: int
    forefinger: int


LEFT, RIGHT = Side(15, 17, 19), Side(16, 18, 20)
_SAME_HAND = Tolerance(degrees=40, shift=0.2, side=0.4, margin=0.1)
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
"""The joints that keep their place when the fingers bend."""
_MIN_WRIST_VISIBILITY = 0.1
_DEPTH_UNIT = 0.4
"""Holistic divides the hand network's z by this."""


class HandTracker:
    def __init__(self, side: Side) -> None:
        self._side, self._follower = side, Follower(_SAME_HAND)

    def track(self, picture: Picture, body: Array | None) -> Array | None:
        """(21, x y z), or None if the hand is not seen."""
        if body is None or body[self._side.wrist, 3] <= _MIN_WRIST_VISIBILITY:
            self._follower.lost()
            return None
        guide = body[list(self._side)]
        region = self._follower.crop(guide, lambda: _locate(picture, guide))
        if region and (hand := _find_points(picture, region, min_presence=0.5)) is not None:
            self._follower.found(_region_of(hand), hand)
            return hand
        self._follower.lost()  # A second look's points are too unsure to aim the next crop.
        return _look_again(picture, body, self._side)


def _knuckles(guide: Array) -> Array:
    _, little, forefinger = guide[:, :2]
    return (2 * forefinger + little) / 3  # type: ignore[no-any-return]


def _locate(picture: Picture, guide: Array) -> Region:
    wrist, knuckles = guide[0, :2], _knuckles(guide)
    rough = Region.from_radius(knuckles, 2 * knuckles - wrist).raised(0.1).scaled(2.7)
    (values,) = HAND_LOCATOR(picture, rough)
    centre, bottom = rough.to_picture(values.reshape(2, 2), HAND_LOCATOR.size)
    return Region.from_radius(centre, 2 * centre - bottom).raised(0.1)


def _look_again(picture: Picture, body: Array, side: Side) -> Array | None:
    """The locator strays to the face and neck when a hand is blurred, or points at the camera.

    This crop has the usual place and size of a hand. Blur also lowers the network's confidence, so
    less of it is asked for, but the hand must then be on its own arm.
    """
    wrist, knuckles = body[side.wrist, :2], _knuckles(body[list(side)])
    height, width = picture.shape[:2]
    if not (0 < wrist[0] < width and 0 < wrist[1] < height and body[side.wrist, 3] > 0.5):
        return None
    shoulders = math.dist(*body[SHOULDERS, :3])  # With depth, so that a turn does not shrink it.
    region = Region(wrist + 1.3 * (knuckles - wrist), 0.87 * shoulders, angle_up(wrist, knuckles))
    hand = _find_points(picture, region, min_presence=0.25)
    if hand is None:
        return None
    other_wrist = body[(RIGHT if side == LEFT else LEFT).wrist, :2]
    limit = min(0.3 * shoulders, math.dist(hand[0, :2], other_wrist))
    return hand if math.dist(hand[0, :2], wrist) < limit else None


def _region_of(hand: Array) -> Region:
    knuckles = (hand[5] + 2 * hand[9] + hand[13]) / 4
    angle = angle_up(hand[0], knuckles)
    return Region.around(hand[_PALM], angle, rise=0.1, box_angle=angle).scaled(2)


def _find_points(picture: Picture, region: Region, min_presence: float) -> Array | None:
    values, presence, _handedness, _metres = HAND(picture, region)
    if presence[0] <= min_presence:
        return None
    return region.to_picture(values.reshape(-1, 3) / (1, 1, _DEPTH_UNIT), HAND.size)
