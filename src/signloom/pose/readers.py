"""Telling pose files from pixels, and choosing the reader."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from signloom.errors import ClipError
from signloom.media.identity import file_version
from signloom.media.info import check_file, reading
from signloom.media.source import Source
from signloom.pose.arrays import read_hdf5, read_npy
from signloom.pose.openpose import frame_number, read_openpose
from signloom.pose.pose_file import read_pose
from signloom.pose.recording import Recording

_READERS: dict[str, Callable[[Source], Recording]] = {
    ".pose": read_pose,
    ".npy": read_npy,
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
}


def is_pose_source(source: Source) -> bool:
    """Whether the source holds points, as against pixels."""
    if source.path.suffix.lower() in _READERS:
        return True
    try:
        with os.scandir(source.path) as entries:
            return any(frame_number(entry.name) is not None for entry in entries)
    except OSError, ValueError:
        return False


def read_recording(source: Source) -> Recording:
    """All of a pose source, whatever its span and crop."""
    if source.start_s is None and source.end_s is None:
        return _read(source)
    with reading(source.path, "a pose file"):
        version = file_version(source.path)
    return _read_once(replace(source, start_s=None, end_s=None, crop=None), version)


@lru_cache(maxsize=1)
def _read_once(source: Source, version: tuple[int, ...]) -> Recording:
    """Clips cut from one long file follow each other in a table."""
    return _read(source)


def _read(source: Source) -> Recording:
    with reading(source.path, "a pose file"):
        if reader := _READERS.get(source.path.suffix.lower()):
            check_file(source.path)
        recording = (reader or read_openpose)(source)
    if not recording.people.size:
        raise ClipError(f"{source.path}: the file holds no frames.")
    return recording
