"""MediaPipe Holistic as a program of its own: pickled requests in, landmarks out.

MediaPipe's native code logs to standard error with no switch to stop it, and aborts the process
on some faults. Here neither reaches the user's program. Nothing of signloom is imported.
"""

import os
import pickle
import sys
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PARTS = {
    "pose_landmarks": slice(0, 33),
    "face_landmarks": slice(33, 501),
    "left_hand_landmarks": slice(501, 522),
    "right_hand_landmarks": slice(522, 543),
}


def _start_holistic() -> Any:
    # Stand-ins for the parts that import Matplotlib, OpenCV and a sound library.
    for part in (
        "tasks",
        "tasks.python",
        *(f"python.solutions.drawing_{n}" for n in ("utils", "styles")),
    ):
        sys.modules[f"mediapipe.{part}"] = ModuleType(f"mediapipe.{part}")
    from mediapipe.python.solutions.holistic import Holistic

    return Holistic()


def _landmarks(holistic: Any, picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(543, x y z confidence), x and y as fractions of the picture; zeros where missing."""
    result = holistic.process(picture)
    values = np.zeros((543, 4), np.float32)
    for part, rows in _PARTS.items():
        if found := getattr(result, part):
            values[rows] = [(point.x, point.y, point.z, 1) for point in found.landmark]
    if result.pose_landmarks:
        values[:33, 3] = [point.visibility for point in result.pose_landmarks.landmark]
    return values


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    holistic = _start_holistic()
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        picture = pickle.load(sys.stdin.buffer)
        if picture is None:
            holistic.reset()
        else:
            pickle.dump(_landmarks(holistic, picture), replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
