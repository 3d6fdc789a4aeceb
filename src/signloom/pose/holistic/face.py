"""The face's 468 points: look near the body's head, detect the face there, then fit the mesh."""

from signloom.media.pictures import Picture
from signloom.pose.holistic import geometry
from signloom.pose.holistic.following import Follower
from signloom.pose.holistic.geometry import Array, Region, Tolerance, angle_across
from signloom.pose.holistic.networks import FACE, FACE_DETECTOR

_ANCHORS = geometry.anchors(FACE_DETECTOR.size, {8: 2, 16: 6})
_SAME_FACE = Tolerance(degrees=15, shift=0.1, side=0.3, margin=0.2)
_HEAD, _BODY_EYES, _MESH_EYES = slice(0, 11), [5, 2], [33, 263]


class FaceTracker:
    def __init__(self) -> None:
        self._follower = Follower(_SAME_FACE)

    def track(self, picture: Picture, body: Array | None) -> Array | None:
        """(468, x y z), or None if no face is seen."""
        face = None
        if body is not None:
            region = self._follower.crop(body[_HEAD], lambda: _detect(picture, body))
            face = _find_points(picture, region) if region else None
        if face is None:
            self._follower.lost()
        else:
            self._follower.found(_region_of(face), face)
        return face


def _detect(picture: Picture, body: Array) -> Region | None:
    head = Region.around(body[_HEAD], angle_across(*body[_BODY_EYES])).scaled(3)
    offsets, logits = FACE_DETECTOR(picture, head)
    if not (faces := geometry.detections(offsets, logits, _ANCHORS)):
        return None
    key_points = head.to_picture(faces[0], FACE_DETECTOR.size)  # The eyes come first.
    return Region.around(key_points, angle_across(*key_points[:2]), rise=0.1).scaled(2)


def _region_of(face: Array) -> Region:
    return Region.around(face, angle_across(*face[_MESH_EYES])).scaled(1.5)


def _find_points(picture: Picture, region: Region) -> Array | None:
    values, presence_logit = FACE(picture, region)
    return region.to_picture(values.reshape(-1, 3), FACE.size) if presence_logit[0] > 0 else None
