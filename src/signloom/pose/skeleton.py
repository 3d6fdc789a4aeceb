"""The one skeleton that every pose source is mapped to, by point name.

Left and right are the signer's own. The names are MediaPipe Holistic's, as pose-format writes
them; a face point is named by its number in the face mesh.
"""

import numpy as np

_SIDES = ("LEFT", "RIGHT")
_LIMB_POINTS = (
    *("SHOULDER", "ELBOW", "WRIST", "PINKY", "INDEX", "THUMB"),
    *("HIP", "KNEE", "ANKLE", "HEEL", "FOOT_INDEX"),
)
BODY_POINTS = (
    "NOSE",
    *(f"{side}_EYE{place}" for side in _SIDES for place in ("_INNER", "", "_OUTER")),
    *("LEFT_EAR", "RIGHT_EAR", "MOUTH_LEFT", "MOUTH_RIGHT"),
    *(f"{side}_{point}" for point in _LIMB_POINTS for side in _SIDES),
)
HAND_POINTS = (
    *("WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"),
    *(
        f"{finger}_{joint}"
        for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
        for joint in ("MCP", "PIP", "DIP", "TIP")
    ),
)
HAND_PARENTS = (0, *(0 if point % 4 == 1 else point - 1 for point in range(1, 21)))
"""For each hand point, the next one towards the wrist."""

# Face points that both reduced Holistic files and the 68-point scheme of OpenPose and
# COCO-WholeBody have. Each group is listed as (right, left) pairs; a midline point is its own pair.
_FACE_PAIRS = {
    "brows": ((70, 300), (63, 293), (105, 334), (66, 296), (107, 336)),
    "eyes": ((33, 263), (160, 387), (158, 385), (133, 362), (153, 380), (144, 373)),
    "mouth": (
        *((0, 0), (37, 267), (40, 270), (61, 291), (91, 321), (84, 314), (17, 17)),
        *((13, 13), (81, 311), (78, 308), (178, 402), (14, 14)),
    ),
    "jaw": ((234, 454), (172, 397), (152, 152)),
}
_FACE_GROUPS = {
    group: tuple(dict.fromkeys(str(point) for pair in pairs for point in pair))
    for group, pairs in _FACE_PAIRS.items()
}
FACE_POINTS = tuple(point for points in _FACE_GROUPS.values() for point in points)

POINTS = (
    *(("body", name) for name in BODY_POINTS),
    *(("left_hand", name) for name in HAND_POINTS),
    *(("right_hand", name) for name in HAND_POINTS),
    *(("face", name) for name in FACE_POINTS),
)
"""(part, name) of each point, in the order of a track's second axis."""
INDEX = {point: index for index, point in enumerate(POINTS)}

BODY = slice(0, 33)
LEFT_HAND = slice(33, 54)
RIGHT_HAND = slice(54, 75)
HANDS = slice(33, 75)
FACE = slice(75, len(POINTS))
PARTS = {"body": BODY, "left_hand": LEFT_HAND, "right_hand": RIGHT_HAND, "face": FACE}
FACE_GROUPS = {
    group: [INDEX["face", point] for point in points] for group, points in _FACE_GROUPS.items()
}
"""The indices of the brows, eyes, mouth and jaw."""


def body_pair(name: str) -> list[int]:
    """The indices of the left and the right SHOULDER, ELBOW, WRIST and so on."""
    return [INDEX["body", f"{side}_{name}"] for side in _SIDES]


SHOULDERS = body_pair("SHOULDER")
PALMS_IN_SHOULDER_WIDTH = 4.0
"""The unit of length where no body is seen."""


def _opposite(part: str, name: str) -> tuple[str, str]:
    if part == "face":
        pair = next(p for pairs in _FACE_PAIRS.values() for p in pairs if int(name) in p)
        return part, str(sum(pair) - int(name))
    if part == "body":
        swapped = {"LEFT": "RIGHT", "RIGHT": "LEFT"}
        return part, "_".join(swapped.get(word, word) for word in name.split("_"))
    return "left_hand" if part == "right_hand" else "right_hand", name


MIRROR = np.array([INDEX[_opposite(*point)] for point in POINTS])
"""For each point, the index of its counterpart on the other side."""
