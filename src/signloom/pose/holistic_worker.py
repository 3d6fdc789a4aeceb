"""MediaPipe Holistic as a program of its own: pickled requests in, landmarks out.

MediaPipe's native code logs to standard error with no switch to stop it, and aborts the process
on some faults. Here neither reaches the user's program. Nothing of signloom is imported.
"""

import importlib.util
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_GRAPH = "mediapipe/modules/holistic_landmark/holistic_landmark_cpu.binarypb"
_POSE_MODEL = "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"
_POSE_MODEL_INPUT = r'"MODEL_RESOURCE:\w+poselandmarkmodelloader__model_resource"'
_PRESENCE_OUTPUT, _MASK_OUTPUT = 1, 2
_LAYERS_FIELD = 10
"""Where `SubGraph.operators` is, in TensorFlow Lite's FlatBuffers schema."""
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
        text = re.sub(_POSE_MODEL_INPUT, '"MODEL_BLOB:pose_model"', text)
        self._graph = mp.CalculatorGraph(graph_config=text)
        self._found: list[tuple[str, Any]] = []
        for part in _PARTS:
            self._graph.observe_output_stream(part, lambda *got: self._found.append(got), False)
        options = {name: mp.packet_creator.create_bool(on) for name, on in _SWITCHES.items()}
        options["model_complexity"] = mp.packet_creator.create_int(1)
        options["pose_model"] = mp.packet_creator.create_string(_without_mask(root / _POSE_MODEL))
        self._graph.start_run(options)
        self._clock_us = 0
        self._rows: dict[int, int] = {}

    def add(self, picture: NDArray[np.uint8], step_s: float) -> None:
        """Returns at once, so that this body is sought alongside the last picture's hands."""
        self._clock_us += round(step_s * 1e6)
        self._rows[self._clock_us] = len(self._rows)
        creator, srgb = self._mp.packet_creator, self._mp.ImageFormat.SRGB
        packet = creator.create_image_frame(picture, image_format=srgb).at(self._clock_us)
        self._graph.add_packet_to_input_stream("image", packet)

    def collect(self) -> NDArray[np.float32]:
        """(pictures added, 543, x y z confidence); x and y are fractions, and zero if missing."""
        self._graph.wait_until_idle()
        values = np.zeros((len(self._rows), 543, 4), np.float32)
        for part, packet in self._found:
            fields = _fields(self._mp.packet_getter.get_proto(packet))
            points = values[self._rows[packet.timestamp.value], _PARTS[part]]
            points[:, :3] = fields[:, :3]
            points[:, 3] = fields[:, 3] if part == "pose_landmarks" else 1
        self._rows.clear()
        self._found.clear()
        return values

    def forget(self) -> None:
        """Lose the person, so that the next clip starts as it would in a new graph."""
        while True:
            self.add(np.zeros((64, 64, 3), np.uint8), 1)
            if not self.collect().any():
                return


def _without_mask(path: Path) -> bytes:
    """The pose network, less the layers that only its segmentation mask needs.

    MediaPipe runs them even with segmentation off, for a sixth of Holistic's time.
    """
    from mediapipe.tasks.metadata.schema_py_generated import Model

    data = bytearray(path.read_bytes())
    network = Model.GetRootAs(data).Subgraphs(0)
    outputs = network.OutputsAsNumpy()  # A view of `data`.
    outputs[_MASK_OUTPUT] = outputs[_PRESENCE_OUTPUT]
    needed, kept = set(outputs), list[int]()
    for index in reversed(range(network.OperatorsLength())):
        layer = network.Operators(index)
        if needed.intersection(layer.OutputsAsNumpy()):
            needed.update(layer.InputsAsNumpy())
            kept.insert(0, index)
    # The list of layers is a count, then for each the distance from its entry to its record.
    start = network._tab.Vector(network._tab.Offset(_LAYERS_FIELD))
    entries = np.frombuffer(data, "<u4", 1 + network.OperatorsLength(), start - 4)
    distances = [entries[1 + old] + 4 * (old - new) for new, old in enumerate(kept)]
    entries[: 1 + len(kept)] = len(kept), *distances
    return bytes(data)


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
        match pickle.load(requests):
            case "collect":
                pickle.dump(tracker.collect(), replies)
                replies.flush()
            case "forget":
                tracker.forget()
            case picture, step_s:
                tracker.add(picture, step_s)


if __name__ == "__main__":
    _serve()
