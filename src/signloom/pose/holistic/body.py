"""The body's 33 points: detect a person once, then follow them from picture to picture."""

import numpy as np

from signloom.media.pictures import Picture
from signloom.pose.holistic import geometry
from signloom.pose.holistic.geometry import Array, OneEuroFilter, Region
from signloom.pose.holistic.networks import BODY, BODY_DETECTOR

_ANCHORS = geometry.anchors(BODY_DETECTOR.size, {8: 2, 16: 2, 32: 6})
_POINTS, _ALIGNMENT = slice(0, 33), slice(33, 35)
"""After the body's points, the network gives its centre and a point above its head."""
_PADDING = 1.25


class BodyTracker:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._region: Region | None = None
        self._smooth_alignment = OneEuroFilter(min_cutoff_hz=0.01, beta=10)
        self._smooth_points = OneEuroFilter(min_cutoff_hz=0.05, beta=80)

    def track(self, picture: Picture, time_s: float) -> Array | None:
        """(33, x y z visibility), or None if nobody is in view."""
        points = find_body(picture, self._region) if self._region else None
        if points is None:
            self._reset()
            people = detect_people(picture)
            points = find_body(picture, people[0]) if people else None
        if points is None:
            return None
        side = Region.from_radius(*points[_ALIGNMENT]).side
        alignment = self._smooth_alignment(points[_ALIGNMENT, :2], time_s, side)
        self._region = Region.from_radius(*alignment).scaled(_PADDING)
        smooth = self._smooth_points(points[_POINTS, :3], time_s, side)
        return np.column_stack([smooth, points[_POINTS, 3]])


def detect_people(picture: Picture) -> list[Region]:
    """A region for each person whose face is seen, the surest first."""
    whole = Region.whole(picture.shape[1], picture.shape[0])
    offsets, logits = BODY_DETECTOR(picture, whole)
    people = geometry.detections(offsets, logits, _ANCHORS)
    axes = (whole.to_picture(person[:2], BODY_DETECTOR.size) for person in people)
    return [Region.from_radius(centre, top).scaled(_PADDING) for centre, top in axes]


def find_body(picture: Picture, region: Region) -> Array | None:
    """(39, x y z visibility), or None if the region holds nobody."""
    values, presence, heatmaps, _metres = BODY(picture, region)
    if presence[0] <= 0.5:
        return None
    values = values.reshape(39, 5)
    values[:, :2] = geometry.refined(values[:, :2], heatmaps.reshape(64, 64, 39), BODY.size)
    points = region.to_picture(values[:, :3], BODY.size)
    return np.column_stack([points, geometry.sigmoid(values[:, 3])])
