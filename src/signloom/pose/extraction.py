"""Landmarks from videos and frame folders, on every core."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import groupby, islice, takewhile
from typing import TYPE_CHECKING

import numpy as np

from signloom import ranks
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media import info
from signloom.media.frames import FrameReader
from signloom.media.identity import fingerprint
from signloom.media.pictures import fitted
from signloom.media.source import Source
from signloom.pose.layouts import LAYOUTS
from signloom.pose.people import jump_notes
from signloom.pose.track import Points, Track
from signloom.progress import progress

if TYPE_CHECKING:
    from signloom.pose.holistic import Landmarks

LAYOUT = LAYOUTS["holistic-543"]
MAX_SIDE_PX = 1920
"""Hands and face are cut from the full picture, so shrinking it further saves little and blurs."""
_METHOD = "0.10.21", 2
"""The MediaPipe release of the networks, and a number to raise when stored landmarks are wrong."""
_LONGEST_RUN = 16
"""How many clips of one video a worker takes at a time, so that they share its decoder."""


def extraction_key(source: Source, fps: float) -> str:
    """A name for everything that the landmarks depend on."""
    return digest(fingerprint(source), float(fps), *_METHOD)


def stream_landmarks(source: Source, fps: float, reader: FrameReader) -> Iterator[Landmarks]:
    """Each frame's landmarks, with x and y in pixels of the upright, cropped picture."""
    from signloom.pose import holistic

    clip = reader.probe(source)
    size = clip.width or 0, clip.height or 0
    scale = np.array([*np.divide(size, fitted(size, MAX_SIDE_PX)), 1, 1], np.float32)
    pictures = reader.read(source, fps, MAX_SIDE_PX)
    try:
        for landmarks in holistic.find_landmarks(pictures, fps):
            yield landmarks * scale
    except (RuntimeError, MemoryError) as error:  # LiteRT's failures cost this clip alone.
        raise ClipError(f"{source.path}: finding poses failed ({error!r}).") from error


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


def on_every_core[Result](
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
                yield from outcomes
        finally:
            stopping.set()


def _runs(sources: Sequence[Source], longest: int) -> Iterator[list[int]]:
    for _, indices in groupby(range(len(sources)), lambda index: sources[index].path):
        while run := list(islice(indices, longest)):
            yield run
