"""Pictures to Holistic's 543 landmarks, by worker processes that stay warm between clips."""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from signloom.errors import SignloomError
from signloom.media.pictures import Picture

MAX_SIDE_PX = 1920
"""MediaPipe cuts hands and face from the full picture, so shrinking it saves little and blurs."""
_PICTURES_IN_FLIGHT = 12
"""A worker holds this many at most. With more than one, a lone clip keeps several cores busy."""

Landmarks = NDArray[np.float32]
"""(..., 543, x y z confidence) in the holistic-543 layout; zeros where missing."""


def find_landmarks(pictures: Iterable[Picture], fps: float) -> Iterator[Landmarks]:
    """Track one clip. x and y are fractions of the picture's width and height."""
    worker = _take_worker()
    try:
        yield from worker.track(pictures, fps)
    except BaseException:
        worker.stop()
        raise
    _idle.append(worker)


class _Worker:
    def __init__(self) -> None:
        if not find_spec("mediapipe"):
            raise SignloomError(
                "Finding poses in video needs mediapipe 0.10.21, which runs on Python 3.11 and "
                "3.12. Install signloom there, or give pose files that `signloom extract` made."
            )
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        program = [sys.executable, "-P", str(Path(__file__).with_name("holistic_worker.py"))]
        self._process = subprocess.Popen(
            program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def track(self, pictures: Iterable[Picture], fps: float) -> Iterator[Landmarks]:
        """The worker starts on each picture while the next is being decoded."""
        pictures = iter(pictures)
        for first in pictures:
            for picture in chain([first], islice(pictures, _PICTURES_IN_FLIGHT - 1)):
                self._send((picture, 1 / fps))
            self._send("collect")
            yield from self._receive()
        self._send("forget")  # The tracker must not carry this clip into the next.

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._requests, self._replies, self._log):
            with suppress(OSError):
                file.close()

    def _send(self, request: tuple[Picture, float] | str) -> None:
        try:
            pickle.dump(request, self._requests, protocol=5)
            self._requests.flush()
        except OSError:
            raise self._failure() from None

    def _receive(self) -> Landmarks:
        try:
            return np.asarray(pickle.load(self._replies))
        except EOFError, pickle.UnpicklingError:
            raise self._failure() from None

    def _failure(self) -> SignloomError:
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return SignloomError(f"MediaPipe stopped with status {status}: {last_words}")


_idle: list[_Worker] = []


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).is_alive():  # Ctrl-C at a prompt ends idle ones.
            worker.stop()
        return worker
    return _Worker()


@atexit.register
def release_workers(keep: int = 0) -> None:
    """Give back the memory of workers that have nothing to do."""
    with suppress(IndexError):
        while len(_idle) > keep:
            _idle.pop().stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
