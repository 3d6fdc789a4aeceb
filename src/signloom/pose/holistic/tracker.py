"""Following one signer: the body first, which says where to look for the face and the hands."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
from numpy.typing import NDArray

from signloom.media.pictures import Picture
from signloom.pose.holistic import hand
from signloom.pose.holistic.body import BodyTracker, detect_people, find_body
from signloom.pose.holistic.face import FaceTracker
from signloom.pose.holistic.geometry import Array
from signloom.pose.skeleton import SHOULDERS

type Landmarks = NDArray[np.float32]
"""(..., 543, x y z confidence) in the holistic-543 layout; zeros where missing.

x and y are in pixels. z is a fraction of the picture's width, and smaller is nearer the camera.
"""

_BODY, _FACE = slice(0, 33), slice(33, 501)
_LEFT_HAND, _RIGHT_HAND = slice(501, 522), slice(522, 543)
_PICTURES_AHEAD = 4


class Tracker:
    """Remembers where the signer was, so each clip or camera needs its own. It loads nothing."""

    def __init__(self) -> None:
        self._body, self._face = BodyTracker(), FaceTracker()
        self._left, self._right = hand.HandTracker(hand.LEFT), hand.HandTracker(hand.RIGHT)

    def track(self, picture: Picture, time_s: float) -> Landmarks:
        """The landmarks in the next picture."""
        return self.add_hands(*self.find_body_and_face(picture, time_s))

    def find_body_and_face(
        self, picture: Picture, time_s: float
    ) -> tuple[Picture, Array | None, Array | None]:
        body = self._body.track(picture, time_s)
        return picture, body, self._face.track(picture, body)

    def add_hands(self, picture: Picture, body: Array | None, face: Array | None) -> Landmarks:
        left, right = self._left.track(picture, body), self._right.track(picture, body)
        landmarks = np.zeros((543, 4), np.float32)
        for part, points in (_BODY, body), (_FACE, face), (_LEFT_HAND, left), (_RIGHT_HAND, right):
            if points is not None:
                landmarks[part, 3] = 1  # Only the body's points have a confidence of their own.
                landmarks[part, : points.shape[1]] = points
        landmarks[:, 2] /= picture.shape[1]
        return landmarks


def find_landmarks(pictures: Iterable[Picture], fps: float) -> Iterator[Landmarks]:
    """What a new `Tracker` gives for each picture, with the body a few ahead on a second core."""
    tracker, times_s = Tracker(), (index / fps for index in count())
    with ThreadPoolExecutor(1) as thread:
        for found in thread.map(
            tracker.find_body_and_face, pictures, times_s, buffersize=_PICTURES_AHEAD
        ):
            yield tracker.add_hands(*found)


def find_shoulders(picture: Picture) -> list[Array]:
    """Each person's two shoulders, if the picture seems to hold more people than one."""
    regions = detect_people(picture)
    bodies = [find_body(picture, region) for region in regions] if regions[1:] else []
    return [body[SHOULDERS, :2] for body in bodies if body is not None]
