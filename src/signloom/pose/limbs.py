"""Which points are joined by a line, and in what colour, wherever a skeleton is drawn."""

from itertools import pairwise

from signloom.pose.skeleton import HAND_PARENTS, HAND_POINTS

COLOURS = {
    "body": (240, 240, 240),
    "face": (240, 228, 66),
    "left_hand": (86, 180, 233),
    "right_hand": (255, 130, 0),
}
_CHAINS = {
    "body": (
        "LEFT_WRIST LEFT_ELBOW LEFT_SHOULDER RIGHT_SHOULDER RIGHT_ELBOW RIGHT_WRIST",
        "LEFT_SHOULDER LEFT_HIP RIGHT_HIP RIGHT_SHOULDER",
        "LEFT_EYE NOSE RIGHT_EYE",
    ),
    "face": (
        "70 63 105 66 107",
        "300 293 334 296 336",
        "33 160 158 133 153 144 33",
        "263 387 385 362 380 373 263",
        "61 40 37 0 267 270 291 321 314 17 84 91 61",
        "78 81 13 311 308 402 14 178 78",
        "234 172 152 397 454",
    ),
}


def limbs(part: str) -> list[tuple[str, str]]:
    """The pairs of point names that are joined in this part."""
    if part in _CHAINS:
        return [pair for chain in _CHAINS[part] for pair in pairwise(chain.split())]
    return [(HAND_POINTS[HAND_PARENTS[point]], HAND_POINTS[point]) for point in range(1, 21)]
