"""Landmarks from videos and frame folders, on every core."""

import math
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import batched, groupby, takewhile
from typing import TYPE_CHECKING

import numpy as np

from signloom import ranks
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media import info
from signloom.media.frames import FrameReader
from signloom.media.identity import fingerprint
from signloom.media.pictures import Picture, fitted
from signloom.media.source import Crop, Source
from signloom.pose import people
from signloom.pose.layouts import LAYOUTS
from signloom.pose.track import Points, Track
from signloom.progress import progress

if TYPE_CHECKING:
    from signloom.pose.holistic import Landmarks

LAYOUT = LAYOUTS["holistic-543"]
MAX_SIDE_PX = 1920
"""Hands and face are cut from the full picture, so shrinking it further saves little and blurs."""
_METHOD = "0.10.21", 2
"""The MediaPipe release of the networks, and a number to raise when stored landmarks are wrong."""
_COUNT_PEOPLE_EVERY_S = 2
_MOST_CLIPS_A_GROUP = 16
"""How many clips of one video a worker takes at a time, so that they share its decoder."""


def extraction_key(source: Source, fps: float) -> str:
    """A name for everything that the landmarks depend on."""
    return digest(fingerprint(source), float(fps), *_METHOD)


def stream_landmarks(
    source: Source, fps: float, reader: FrameReader, notes: list[str]
) -> Iterator[Landmarks]:
    """Each frame's landmarks, with x and y in pixels of the upright, cropped picture.

    Once more people than one have been seen, a note that says so is added to `notes`.
    """
    from signloom.pose import holistic

    clip = reader.probe(source)
    area = source.crop or Crop(0, 0, clip.width or 0, clip.height or 0)
    scale = np.divide(area[2:], fitted(area[2:], MAX_SIDE_PX))

    def counting_people(pictures: Iterator[Picture]) -> Iterator[Picture]:
        for index, picture in enumerate(pictures):
            if not notes and index % info.frame_count(_COUNT_PEOPLE_EVERY_S, fps) == 0:
                shoulders = (pair * scale for pair in holistic.find_shoulders(picture))
                if len(crops := people.crops_for_each(shoulders, area)) > 1:
                    notes.append(people.crowd_note(crops, (source.start_s or 0) + index / fps))
            yield picture

    pictures = counting_people(reader.read(source, fps, MAX_SIDE_PX))
    try:
        for landmarks in holistic.find_landmarks(pictures, fps):
            landmarks[:, :2] *= scale
            yield landmarks
    except (RuntimeError, MemoryError) as error:  # LiteRT's failures cost this clip alone.
        raise ClipError(f"{source.path}: finding poses failed ({error!r}).") from error


def clip_landmarks(source: Source, fps: float, reader: FrameReader) -> tuple[Landmarks, list[str]]:
    """The whole clip's landmarks, and the notes on who is in view."""
    info.check_length(source.path, reader.probe(source).duration_s)
    frames: list[Landmarks] = []
    notes: list[str] = []
    for landmarks in stream_landmarks(source, fps, reader, notes):
        info.check_length(source.path, len(frames) / fps)  # Some files do not state their length.
        frames.append(landmarks)
    return np.stack(frames), notes


def skeleton_points(landmarks: Landmarks) -> Points:
    return LAYOUT.to_skeleton(landmarks, landmarks[..., 3])


def extracted_track(
    source: Source, points: Points, fps: float, offset_s: float = 0, notes: Sequence[str] = ()
) -> Track:
    notes = (*notes, *people.jump_notes(points, fps, (source.start_s or 0) + offset_s))
    if source.fps is None and source.path.is_dir():
        notes += (info.ASSUMED_FPS_NOTE,)
    return Track(points, fps, LAYOUT.estimator, notes)


def on_every_core[Result](
    work: Callable[[int, FrameReader], Result], sources: Sequence[Source]
) -> Generator[Result | ClipError]:
    """`work(index, reader)` for each source, in order, with few results held at a time."""
    cores, stopping = ranks.cores(), threading.Event()

    def do_group(group: Sequence[int]) -> list[Result | ClipError]:
        outcomes: list[Result | ClipError] = []
        with closing(FrameReader()) as reader:
            for index in takewhile(lambda _: not stopping.is_set(), group):
                try:
                    outcomes.append(work(index, reader))
                except ClipError as error:
                    outcomes.append(type(error)(*error.args))  # Its traceback would hold pictures.
                advance()
        return outcomes

    groups = _groups(sources, min(_MOST_CLIPS_A_GROUP, math.ceil(len(sources) / cores)))
    advance: Callable[..., None]
    bar = progress("Finding poses", len(sources)) if sources[1:] else nullcontext(lambda: None)
    with bar as advance, ThreadPoolExecutor(cores) as pool:
        try:
            for outcomes in pool.map(do_group, groups, buffersize=4 * cores):
                yield from outcomes
        finally:
            stopping.set()


def _groups(sources: Sequence[Source], most: int) -> Iterator[tuple[int, ...]]:
    """The indices of consecutive clips of one file."""
    for _, indices in groupby(range(len(sources)), lambda index: sources[index].path):
        yield from batched(indices, most, strict=False)
