"""Landmarks from videos and frame folders, on every core."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from functools import cache
from itertools import groupby, islice, takewhile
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
from signloom.progress import progress

LAYOUT = LAYOUTS["holistic-543"]
_METHOD_VERSION = 2
"""Raise this when the same video would give other landmarks, so that stored ones are not used."""
_LONGEST_RUN = 16
"""How many clips of one video a worker takes at a time, so that they share its decoder."""
_WARM_WORKERS = 2
"""How many stay loaded once a job is done, for the next one."""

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
    pictures = reader.read(source, fps, holistic.MAX_SIDE_PX)
    for landmarks in holistic.find_landmarks(pictures, fps):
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
) -> Generator[Result | ClipError]:
    """`work(index, reader)` for each source, in order, with few results held at a time."""
    cores, stopping = ranks.cores(), threading.Event()

    def do_run(run: list[int]) -> list[Result | ClipError]:
        outcomes: list[Result | ClipError] = []
        with closing(FrameReader()) as reader:
            for index in takewhile(lambda _: not stopping.is_set(), run):
                try:
                    outcomes.append(work(index, reader))
                except ClipError as error:
                    outcomes.append(ClipError(*error.args))  # Its traceback would hold pictures.
                advance()
        return outcomes

    runs = _runs(sources, min(_LONGEST_RUN, -(-len(sources) // cores)))
    advance: Callable[..., None]
    bar = progress("Finding poses", len(sources)) if sources[1:] else nullcontext(lambda: None)
    with bar as advance, ThreadPoolExecutor(cores) as pool:
        try:
            started = deque(pool.submit(do_run, run) for run in islice(runs, 4 * cores))
            while started:
                outcomes = started.popleft().result()
                started.extend(pool.submit(do_run, run) for run in islice(runs, 1))
                if not started:
                    holistic.release_workers(keep=_WARM_WORKERS)
                yield from outcomes
        finally:
            stopping.set()


def _runs(sources: Sequence[Source], longest: int) -> Iterator[list[int]]:
    for _, indices in groupby(range(len(sources)), lambda index: sources[index].path):
        while run := list(islice(indices, longest)):
            yield run
