"""Any source as a track: pose files are read, and videos go through the tracker and a cache."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from signloom.errors import ClipError
from signloom.files import atomic, cache_folder
from signloom.media.frames import FrameReader, probe
from signloom.media.identity import fingerprint
from signloom.media.info import MediaInfo, check_length, check_rate, clip_info, frame_count
from signloom.media.source import Source
from signloom.pose import extraction, skeleton
from signloom.pose.features import feature_info
from signloom.pose.pose_file import peek_pose
from signloom.pose.readers import is_pose_source, read_recording, source_kind
from signloom.pose.track import Track

DEFAULT_FPS = 12.5
CHUNK_S = 4


def source_info(source: Source) -> MediaInfo:
    if source.path.suffix.lower() == ".pose" and (whole := peek_pose(source.path)):
        return clip_info(source, whole)
    match source_kind(source):
        case "video":
            return probe(source)
        case "features":
            return feature_info(source)
        case "points":
            return read_recording(source).info(source)


def load_track(source: Source, fps: float, cache: bool = True) -> Track:
    """Row k is the pose at start + k / fps. With `cache` off, no trace is left on disk."""
    with closing(FrameReader()) as reader:
        return _load(source, fps, cache, reader)


def load_tracks(
    sources: Sequence[Source], fps: float, cache: bool = True
) -> Generator[Track | ClipError]:
    """Each source's track, or why it has none, in order. Videos are extracted on every core."""
    check_rate(fps)
    are_poses = [is_pose_source(source) for source in sources]
    videos = [source for source, is_pose in zip(sources, are_poses, strict=True) if not is_pose]
    extracted = extraction.on_every_core(
        lambda index, reader: _load(videos[index], fps, cache, reader), videos
    )
    with closing(extracted):
        for source, is_pose in zip(sources, are_poses, strict=True):
            if not is_pose:
                yield next(extracted)
                continue
            try:
                yield _read_track(source, fps)
            except ClipError as error:
                yield error


def cached_track(source: Source, fps: float, cache: bool = True) -> Track | None:
    """The track if it can be had without tracking a video."""
    check_rate(fps)
    if is_pose_source(source):
        return _read_track(source, fps)
    if not cache:
        return None
    try:
        with np.load(_cache_file(source, fps)) as stored:
            points, notes = stored["points"], stored["notes"].tolist()
    except OSError, ValueError, EOFError, KeyError, BadZipFile:
        return None
    return extraction.extracted_track(source, points, fps, notes=notes)


def stream_track(source: Source, fps: float, cache: bool = True) -> Iterator[Track]:
    """Consecutive pieces, a few seconds each, of a source of any length.

    The cache is read but not written, as that would hold the whole track in memory.
    """
    check_rate(fps)
    size = frame_count(CHUNK_S, fps)
    is_pose = is_pose_source(source)
    whole = (
        read_recording(source).track(source, fps) if is_pose else cached_track(source, fps, cache)
    )
    if whole:
        for start in range(0, len(whole.points), size):
            yield replace(whole, points=whole.points[start : start + size])
        return
    with closing(FrameReader()) as reader:
        notes: list[str] = []
        frames = extraction.stream_landmarks(source, fps, reader, notes)
        done, overlap = 0, np.empty((0, len(skeleton.POINTS), 2), np.float32)
        while chunk := list(islice(frames, size)):
            points = extraction.skeleton_points(np.stack(chunk))
            # The frame last seen is included, so that a jump between two pieces is noted.
            joined = np.concatenate([overlap, points])
            offset_s = (done - len(overlap)) / fps
            track = extraction.extracted_track(source, joined, fps, offset_s, notes)
            yield replace(track, points=points)
            done, overlap = done + len(points), joined[~np.isnan(joined).all(axis=(1, 2))][-1:]


def forget(path: Path) -> None:
    """Delete the cached tracks of a video, at every rate, span and crop."""
    for file in cache_folder("poses").glob(f"{fingerprint(Source(path))}-*"):
        file.unlink(missing_ok=True)


def _load(source: Source, fps: float, cache: bool, reader: FrameReader) -> Track:
    if track := cached_track(source, fps, cache):
        return track
    landmarks, notes = extraction.clip_landmarks(source, fps, reader)
    points = extraction.skeleton_points(landmarks)
    if cache:
        with suppress(OSError), atomic(_cache_file(source, fps)) as partial:  # It may be full.
            np.savez(partial, points=points, notes=np.array(notes, str))
    return extraction.extracted_track(source, points, fps, notes=notes)


def _read_track(source: Source, fps: float) -> Track:
    recording = read_recording(source)
    check_length(source.path, recording.info(source).duration_s)
    return recording.track(source, fps)


def _cache_file(source: Source, fps: float) -> Path:
    name = f"{fingerprint(Source(source.path))}-{extraction.extraction_key(source, fps)}.npz"
    return cache_folder("poses") / name
