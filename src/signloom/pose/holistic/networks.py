"""Holistic's six networks, on LiteRT. They hold no state, so every tracker shares them."""

import math
import os
from collections import deque
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.cpu_options import CpuOptions
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.litert_model.litert_model import Model
from ai_edge_litert.options import Options

from signloom.errors import SignloomError
from signloom.media.pictures import Picture
from signloom.pose.holistic.geometry import Array, Region

_WEIGHTS = Path(__file__).with_name("weights")


class Network:
    """Looks at one square region of a picture. Any number of threads may call it at once."""

    def __init__(
        self, name: str, size: int, *, is_detector: bool = False, unused_output: int | None = None
    ) -> None:
        self.size = size
        """The side of its input, in pixels."""
        self._model = _read(name, unused_output)
        self._is_detector = is_detector
        self._idle = deque[_Session]()

    def __call__(self, picture: Picture, region: Region) -> list[Array]:
        """The network's outputs, each flat."""
        try:
            session = self._idle.pop()
        except IndexError:
            session = _Session(self._model)
        outputs = session.run(self._crop(picture, region))
        self._idle.append(session)
        return outputs

    def _crop(self, picture: Picture, region: Region) -> Array:
        """Detectors take values from -1 to 1, and black outside the picture. The other networks
        take 0 to 1, and the picture's edge repeated.
        """
        crop = cv2.warpAffine(
            picture,
            region.matrix(self.size),
            (self.size, self.size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_CONSTANT if self._is_detector else cv2.BORDER_REPLICATE,
        )
        pixels: Array = np.multiply(crop, 1 / 255, dtype=np.float32)
        return 2 * pixels - 1 if self._is_detector else pixels


class _Session:
    """A loaded network with its buffers. It runs on one core, and without the GIL."""

    def __init__(self, weights: bytes) -> None:
        options = Options(HardwareAccelerator.CPU, cpu_options=CpuOptions(num_threads=1))
        model = CompiledModel.from_buffer(weights, environment=_environment(), options=options)
        self._model = model
        self._inputs = model.create_input_buffers(0)
        self._outputs = model.create_output_buffers(0)
        self._sizes = [math.prod(out.get_tensor_details()["shape"]) for out in self._outputs]

    def run(self, pixels: Array) -> list[Array]:
        self._inputs[0].write(pixels)
        self._model.run_by_index(0, self._inputs, self._outputs)
        return [out.read(n, np.float32) for out, n in zip(self._outputs, self._sizes, strict=True)]


def _read(name: str, unused_output: int | None) -> bytes:
    path = _WEIGHTS / f"{name}.tflite"
    if not path.exists():
        raise SignloomError(f"{path} is missing. Install signloom again, with pip or uv.")
    if unused_output is None:
        return path.read_bytes()
    model = Model.load_from_bytes(path.read_bytes())
    graph = model.subgraph(0)
    graph.set_outputs([out for index, out in enumerate(graph.outputs) if index != unused_output])
    graph.dce()  # Drops the layers that no output needs.
    return bytes(model.serialize())


@cache
def _environment() -> Environment:
    return Environment.create(min_logger_severity=LogSeverity.ERROR)


def _start_quietly() -> None:
    """With its first network LiteRT announces itself on standard error, whatever its log level."""
    _environment()
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(nowhere.fileno(), 2)
        try:
            HAND_LOCATOR(np.zeros((1, 1, 3), np.uint8), Region.whole(1, 1))
        finally:
            os.dup2(stderr.fileno(), 2)


BODY_DETECTOR = Network("pose_detection", 224, is_detector=True)
# The unused output is a segmentation mask, which takes a fifth of the time.
BODY = Network("pose_landmark_full", 256, unused_output=2)
FACE_DETECTOR = Network("face_detection_short_range", 128, is_detector=True)
FACE = Network("face_landmark", 192)
HAND_LOCATOR = Network("hand_recrop", 256)
HAND = Network("hand_landmark_full", 224)


cv2.setNumThreads(0)  # On crops this small its threads double the CPU time, and gain nothing.
_start_quietly()
