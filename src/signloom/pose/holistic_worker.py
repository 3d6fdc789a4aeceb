"""MediaPipe Holistic as a program of its own: pickled requests in, landmarks out.

MediaPipe's native code logs to standard error with no switch to stop it, and aborts the process
on some faults. Here neither reaches the user's program. Nothing of signloom is imported.
"""

import importlib.util
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_GRAPH = "mediapipe/modules/holistic_landmark/holistic_landmark_cpu.binarypb"
_PARTS = {
    "pose_landmarks": slice(0, 33),
    "face_landmarks": slice(33, 501),
    "left_hand_landmarks": slice(501, 522),
    "right_hand_landmarks": slice(522, 543),
}
_SWITCHES = {
    "smooth_landmarks": True,
    "use_prev_landmarks": True,
    "enable_segmentation": False,
    "smooth_segmentation": False,
    "refine_face_landmarks": False,
}


class Tracker:
    """The graph of `mediapipe.solutions.holistic`, with its default models and thresholds."""

    def __init__(self) -> None:
        from mediapipe import python as mp

        self._mp = mp
        root = Path(mp.__file__).parents[2]
        mp.resource_util.set_resource_dir(str(root))
        config = mp.ValidatedGraphConfig()
        config.initialize(binary_graph_path=str(root / _GRAPH))
        # The running average of visibility is the only state that outlasts an empty picture.
        # Without it, `forget` need not reload the models.
        text = config.text_config.replace("alpha: 0.1\n", "alpha: 1\n")
        self._graph = mp.CalculatorGraph(graph_config=text)
        self._found: dict[str, Any] = {}
        for part in _PARTS:
            self._graph.observe_output_stream(part, self._found.__setitem__, False)
        options = {name: mp.packet_creator.create_bool(on) for name, on in _SWITCHES.items()}
        self._graph.start_run({**options, "model_complexity": mp.packet_creator.create_int(1)})
        self._clock_us = 0

    def track(self, picture: NDArray[np.uint8], step_s: float) -> NDArray[np.float32]:
        """(543, x y z confidence), x and y as fractions of the picture; zeros where missing."""
        self._clock_us += round(step_s * 1e6)
        self._found.clear()
        creator, srgb = self._mp.packet_creator, self._mp.ImageFormat.SRGB
        packet = creator.create_image_frame(picture, image_format=srgb).at(self._clock_us)
        self._graph.add_packet_to_input_stream("image", packet)
        self._graph.wait_until_idle()
        values = np.zeros((543, 4), np.float32)
        for part, found in self._found.items():
            fields = _fields(self._mp.packet_getter.get_proto(found))
            values[_PARTS[part], :3] = fields[:, :3]
            values[_PARTS[part], 3] = fields[:, 3] if part == "pose_landmarks" else 1
        return values

    def forget(self) -> None:
        """Lose the person, so that the next clip starts as it would in a new graph."""
        while self.track(np.zeros((64, 64, 3), np.uint8), 1).any():
            pass


def _fields(message: Any) -> NDArray[np.float32]:
    """(landmarks, x y z [visibility presence]), with no Python step for each landmark."""
    # On the wire a landmark is 2 bytes of heading, then a tag byte and 4 bytes for each field.
    count = len(message.landmark)
    rows = np.frombuffer(message.SerializeToString(), np.uint8).reshape(count, -1)
    return rows[:, 2:].reshape(count, -1, 5)[..., 1:].copy().view("<f4")[..., 0]


def _serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Skip the package's own start-up, which imports every solution, Matplotlib and OpenCV.
    spec = importlib.util.find_spec("mediapipe")
    assert spec
    sys.modules["mediapipe"] = importlib.util.module_from_spec(spec)
    importlib.import_module("mediapipe.framework.formats.landmark_pb2")
    tracker = Tracker()
    while requests.peek(1):
        if request := pickle.load(requests):
            pickle.dump(tracker.track(*request), replies)
            replies.flush()
        else:
            tracker.forget()


if __name__ == "__main__":
    _serve()
