"""What a signer should change in order to be seen."""

import numpy as np
from numpy.typing import NDArray

from signloom.pose import skeleton

RAISED = 0.9
"""A wrist within this many shoulder widths below the shoulders may be signing."""
_HANDS = {"left": skeleton.LEFT_HAND, "right": skeleton.RIGHT_HAND}


def advice(points: NDArray[np.float32], size: tuple[int, int]) -> str | None:
    """For one picture's (skeleton.POINTS, 2), in pixels. The gravest fault comes first."""
    found = np.isfinite(points).all(axis=1)
    outside = ((points < 0) | (points > size)).any(axis=1)
    if not found[skeleton.SHOULDERS].all():
        return "Nobody is in the picture."
    if outside[skeleton.FACE].any() or outside[skeleton.INDEX["body", "NOSE"]]:
        return "Your face is leaving the picture. Move to the middle."
    if not found[skeleton.FACE].any():
        return "Your face is not found. Look at the camera, in good light."
    left, right = points[skeleton.SHOULDERS]
    lowest = (left[1] + right[1]) / 2 + RAISED * np.linalg.norm(left - right)
    for (side, hand), wrist in zip(_HANDS.items(), skeleton.body_pair("WRIST"), strict=True):
        if not points[wrist, 1] < lowest:
            continue  # A resting hand may be anywhere.
        if outside[hand].any() or outside[wrist]:
            return f"Your {side} hand is leaving the picture. Move back a little."
        if not found[hand].any():
            return f"Your {side} hand is not found. More light may help."
    return None if found[skeleton.HANDS].any() else "Your hands are not in the picture."
