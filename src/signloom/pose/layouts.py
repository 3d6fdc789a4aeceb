"""Each estimator's points, in its own order, under the skeleton's names."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.pose import skeleton
from signloom.pose.track import Points

type Names = tuple[tuple[str, str], ...]
"""(part, name) of each point. A point that the skeleton lacks may have any name."""

_LEAST_CONFIDENCE = {"coco-wholebody": 0.3, "openpose": 0.05}
"""These estimators place every point, even one that is out of view. The limits are those below
which MMPose and OpenPose draw nothing. Holistic leaves out what it does not see."""


@dataclass(frozen=True)
class Layout:
    estimator: str
    names: Names

    @cached_property
    def _columns(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where the shared points are in this layout, and where in the skeleton."""
        own = [index for index, name in enumerate(self.names) if name in skeleton.INDEX]
        return np.array(own, int), np.array([skeleton.INDEX[self.names[i]] for i in own], int)

    def to_skeleton(self, values: NDArray[Any], confidence: NDArray[Any] | None = None) -> Points:
        """Map (..., points, x y and more). NaN, the origin and low confidence all mean missing."""
        own, ours = self._columns
        with np.errstate(over="ignore", invalid="ignore"):
            # One complex number a point makes the selections several times faster.
            xy = np.ascontiguousarray(values[..., own, :2], np.float32).view(np.complex64)[..., 0]
            seen = np.isfinite(xy) & (xy != 0)
            if confidence is not None:
                seen &= confidence[..., own] > _LEAST_CONFIDENCE.get(self.estimator, 0)
        missing = np.complex64(complex(np.nan, np.nan))
        points = np.full((*xy.shape[:-1], len(skeleton.POINTS)), missing)
        points[..., ours] = np.where(seen, xy, missing)
        return points[..., None].view(np.float32)


def named(part: str, names: Iterable[object]) -> Names:
    return tuple((part, str(name)) for name in names)


def _body(names: str) -> Names:
    return named("body", names.replace("L.", "LEFT_").replace("R.", "RIGHT_").split())


BODY = named("body", skeleton.BODY_POINTS)
LEFT_HAND = named("left_hand", skeleton.HAND_POINTS)
RIGHT_HAND = named("right_hand", skeleton.HAND_POINTS)
FACE_MESH = named("face", range(468))
# The mesh point nearest to each of the 68: jaw, brows, nose, eyes, outer lips, inner lips.
FACE_68 = named(
    "face",
    """
    - 234 - - 172 - - - 152 - - - 397 - - 454 -
    70 63 105 66 107 336 296 334 293 300
    - - - - - - - - -
    33 160 158 133 153 144 362 385 387 263 373 380
    61 40 37 0 267 270 291 321 314 17 84 91
    78 81 13 311 308 402 14 178
    """.split(),  # noqa: SIM905
)
OPENPOSE_FACE = FACE_68 + named("face", ["-", "-"])
OPENPOSE_BODY_25 = _body(
    "NOSE - R.SHOULDER R.ELBOW R.WRIST L.SHOULDER L.ELBOW L.WRIST - R.HIP R.KNEE R.ANKLE L.HIP "
    "L.KNEE L.ANKLE R.EYE L.EYE R.EAR L.EAR L.FOOT_INDEX - L.HEEL R.FOOT_INDEX - R.HEEL"
)
OPENPOSE_BODY_18 = OPENPOSE_BODY_25[:8] + OPENPOSE_BODY_25[9:19]
_COCO_BODY = _body(
    "NOSE L.EYE R.EYE L.EAR R.EAR L.SHOULDER R.SHOULDER L.ELBOW R.ELBOW L.WRIST R.WRIST L.HIP "
    "R.HIP L.KNEE R.KNEE L.ANKLE R.ANKLE L.FOOT_INDEX - L.HEEL R.FOOT_INDEX - R.HEEL"
)

OPENPOSE_PARTS = {
    "pose_keypoints_2d": {25: OPENPOSE_BODY_25, 18: OPENPOSE_BODY_18},
    "face_keypoints_2d": {70: OPENPOSE_FACE},
    "hand_left_keypoints_2d": {21: LEFT_HAND},
    "hand_right_keypoints_2d": {21: RIGHT_HAND},
}
"""OpenPose's name for a part, then its number of points."""

LAYOUTS = {
    "holistic-543": Layout("holistic", BODY + FACE_MESH + LEFT_HAND + RIGHT_HAND),
    "holistic-75": Layout("holistic", BODY + LEFT_HAND + RIGHT_HAND),
    "kaggle-543": Layout("holistic", FACE_MESH + LEFT_HAND + BODY + RIGHT_HAND),
    "lsat-543": Layout("holistic", BODY + FACE_MESH + RIGHT_HAND + LEFT_HAND),
    "coco-wholebody-133": Layout("coco-wholebody", _COCO_BODY + FACE_68 + LEFT_HAND + RIGHT_HAND),
    "openpose-137": Layout("openpose", OPENPOSE_BODY_25 + OPENPOSE_FACE + LEFT_HAND + RIGHT_HAND),
}

TUTORIAL_WIDTHS = {258: "holistic-75", 1662: "holistic-543"}
"""Rows as tutorials save them: x, y, z and visibility for the body, x, y and z for the rest."""
