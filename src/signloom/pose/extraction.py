"""Landmarks from videos and frame folders, on every core."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import groupby, islice
from typing import TypeVar

import numpy as np

from signloom import ranks
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media import info
from signloom.media.frames import FrameReader
from signloom.media.identity import fingerprint
from signloom.media.source import Source
from signloom.pose import holistic
from signloom.pose.holistic import Landmarks
from signloom.pose.layouts import LAYOUTS
from signloom.pose.people import jump_notes
from signloom.pose.track import Points, Track

LAYOUT = LAYOUTS["holistic-543"]
_METHOD_VERSION = 1
"""Raise this when the same video would give other landmarks, so that stored ones are not used."""
_LONGEST_RUN = 16
"""How many clips of one video a worker takes at a time, so that they share its decoder."""

Result = TypeVar("Result")


def extraction_key(source: Source, fps: float) -> str:
    """A name for everything that the landmarks depend on."""
    return digest(fingerprint(source), float(fps), _mediapipe_version(), _METHOD_VERSION)


@cache
def _mediapipe_version() -> str:
    from importlib import metadata

    try:
        return metadata.version("mediapipe")
    except metadata.PackageNotFoundError:
        return "absent"


def stream_landmarks(source: Source, fps: float, reader: FrameReader) -> Iterator[Landmarks]:
    """Each frame's landmarks, with x and y in pixels of the upright, cropped picture."""
    clip = reader.probe(source)
    scale = np.array([clip.width, clip.height, 1, 1], np.float32)
    for landmarks in holistic.find_landmarks(reader.read(source, fps, holistic.MAX_SIDE_PX)):
        yield landmarks * scale


def clip_landmarks(source: Source, fps: float, reader: FrameReader) -> Landmarks:
    info.check_length(source.path, reader.probe(source).duration_s)
    frames: list[Landmarks] = []
    for landmarks in stream_landmarks(source, fps, reader):
        info.check_length(source.path, len(frames) / fps)  # Some files do not state their length.
        frames.append(landmarks)
    return np.stack(frames)


def skeleton_points(landmarks: Landmarks) -> Points:
    return LAYOUT.to_skeleton(landmarks, landmarks[..., 3])


def extracted_track(source: Source, points: Points, fps: float, offset_s: float = 0) -> Track:
    notes = jump_notes(points, fps, (source.start_s or 0) + offset_s)
    if source.fps is None and source.path.is_dir():
        notes += (info.ASSUMED_FPS_NOTE,)
    return Track(points, fps, LAYOUT.estimator, notes)


def on_every_core(
    work: Callable[[int, FrameReader], Result], sources: Sequence[Source]
) -> Iterator[Result | ClipError]:
    """`work(index, reader)` for each source, in order, with few results held at a time."""
    cores, stopping = ranks.cores(), threading.Event()

    def do_run(run: list[int]) -> None:
        with closing(FrameReader()) as reader:
            for index in run:
                if stopping.is_set():
                    return
                try:
                    outcomes[index].set_result(work(index, reader))
                except ClipError as error:
                    outcomes[index].set_result(error)
                except BaseException as error:
                    outcomes[index].set_exception(error)

    outcomes: dict[int, Future[Result | ClipError]] = {}
    runs = _runs(sources, min(_LONGEST_RUN, -(-len(sources) // cores)))
    started: deque[list[int]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        try:
            while True:
                for run in islice(runs, 4 * cores - len(started)):
                    outcomes.update({index: Future() for index in run})
                    pool.submit(do_run, run)
                    started.append(run)
                if not started:
                    return
                for index in started.popleft():
                    yield outcomes[index].result()
                    del outcomes[index]
        finally:
            stopping.set()


def _runs(sources: Sequence[Source], longest: int) -> Iterator[list[int]]:
    for _, indices in groupby(range(len(sources)), lambda index: sources[index].path):
        while run := list(islice(indices, longest)):
            yield run
