"""Each estimator's points, in its own order, under the skeleton's names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.track import Points

type Names = tuple[tuple[str, str], ...]
"""(part, name) of each point. A point that the skeleton lacks may have any name."""
type Plane = NDArray[np.complex64]
"""Points as x + yj, which NumPy selects and measures several times faster than pairs."""

FEATURES = "features"
_MISSING = np.complex64(complex(np.nan, np.nan))
_LEAST_CONFIDENCE = {"coco-wholebody": 0.3, "openpose": 0.05}
"""These estimators place every point, even one that is out of view. The limits are those below
which MMPose and OpenPose draw nothing. Holistic leaves out what it does not see."""


@dataclass(frozen=True)
class Layout:
    estimator: str
    names: Names

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Where each of the skeleton's points is in this layout, or -1."""
        places = {name: place for place, name in enumerate(self.names)}
        for hand, wrist in (LEFT_HAND, "LEFT_WRIST"), (RIGHT_HAND, "RIGHT_WRIST"):
            if hand[0] not in places and hand[1] in places:  # BODY_135 has each wrist once.
                places[hand[0]] = places.get(("body", wrist), -1)
        return np.array([places.get(point, -1) for point in skeleton.POINTS])

    def located(self, values: NDArray[Any], confidence: NDArray[Any] | None = None) -> Plane:
        """(..., x y) as x + yj. NaN, the origin and low confidence all mean missing."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = np.ascontiguousarray(values, np.float32).view(np.complex64)[..., 0]
            seen = np.isfinite(points) & (points != 0)
            if confidence is not None:
                seen &= confidence > _LEAST_CONFIDENCE.get(self.estimator, 0)
        return np.where(seen, points, _MISSING)

    def to_skeleton(self, values: NDArray[Any], confidence: NDArray[Any] | None = None) -> Points:
        """Map (..., points, x y and more) to the skeleton's (..., points, x y)."""
        confidence = None if confidence is None else confidence.take(self.places, axis=-1)
        points = self.located(values.take(self.places, axis=-2)[..., :2], confidence)
        points[..., self.places < 0] = _MISSING
        return points[..., None].view(np.float32)


class StatedLayout(NamedTuple):
    name: str | None
    """A key of LAYOUTS, or FEATURES."""
    size: tuple[int, int] | None
    """The size or shape of the picture, of which the points are fractions."""


def parse_layout(source: Source) -> StatedLayout:
    """The user's `layout`: "holistic-543", "1280x720", "16:9" or "holistic-543@1280x720"."""
    text = (source.layout or "").strip().lower()
    size = re.search(r"(?:^|[@\s]+)([1-9]\d{0,3})\s*[x×:]\s*([1-9]\d{0,3})$", text)
    name = text[: size.start()] if size else text
    if name not in ("", FEATURES, *LAYOUTS):
        raise ClipError(
            f"{source.path}: there is no layout {source.layout!r}. Use {', '.join(LAYOUTS)} or "
            f"{FEATURES}. The picture's size can follow, as in holistic-75@1280x720."
        )
    return StatedLayout(name or None, (int(size[1]), int(size[2])) if size else None)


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

_BODY_135 = (
    *(*_COCO_BODY[:17], *_body("- -"), *_COCO_BODY[17:]),
    *(*LEFT_HAND[1:], *RIGHT_HAND[1:], *OPENPOSE_FACE),
)

OPENPOSE_PARTS = {
    "pose_keypoints_2d": {25: OPENPOSE_BODY_25, 18: OPENPOSE_BODY_18, 135: _BODY_135},
    "face_keypoints_2d": {70: OPENPOSE_FACE},
    "hand_left_keypoints_2d": {21: LEFT_HAND},
    "hand_right_keypoints_2d": {21: RIGHT_HAND},
}
"""OpenPose's name for a part, then its number of points."""
_COCO_PARTS = {
    "BODY": {23: _COCO_BODY, 17: _COCO_BODY[:17]},
    "FACE": {68: FACE_68},
    "LEFT_HAND": {21: LEFT_HAND},
    "RIGHT_HAND": {21: RIGHT_HAND},
}
COMPONENTS = {
    "openpose": OPENPOSE_PARTS | {"BODY_135": {135: _BODY_135}},
    # The second spelling is AlphaPose's.
    "coco-wholebody": _COCO_PARTS | {f"{name}_133": part for name, part in _COCO_PARTS.items()},
}
"""The same for the components of .pose files, by estimator."""

_FACE_WITH_IRISES = named("face", range(478))
LAYOUTS = {
    "holistic-543": Layout("holistic", BODY + FACE_MESH + LEFT_HAND + RIGHT_HAND),
    "holistic-553": Layout("holistic", BODY + _FACE_WITH_IRISES + LEFT_HAND + RIGHT_HAND),
    "holistic-75": Layout("holistic", BODY + LEFT_HAND + RIGHT_HAND),
    "kaggle-543": Layout("holistic", FACE_MESH + LEFT_HAND + BODY + RIGHT_HAND),
    "lsat-543": Layout("holistic", BODY + FACE_MESH + RIGHT_HAND + LEFT_HAND),
    "coco-wholebody-133": Layout("coco-wholebody", _COCO_BODY + FACE_68 + LEFT_HAND + RIGHT_HAND),
    "openpose-135": Layout("openpose", _BODY_135),
    "openpose-137": Layout("openpose", OPENPOSE_BODY_25 + OPENPOSE_FACE + LEFT_HAND + RIGHT_HAND),
}
