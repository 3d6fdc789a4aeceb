"""Telling video, points and features apart, and choosing the reader of points."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NoReturn

from signloom.errors import ClipError
from signloom.media.identity import file_version
from signloom.media.opening import check_file, reading
from signloom.media.source import Source
from signloom.pose import array_files, body
from signloom.pose.arrays import holds_features, read_array
from signloom.pose.openpose import frame_number, read_openpose
from signloom.pose.pose_file import read_pose
from signloom.pose.recording import Recording

type SourceKind = Literal["video", "points", "features"]

_UNREAD_FORMATS = {
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".pth"),
        "a pickle, which could run code. `signloom import` reads those of SignJoey, MSKA and "
        "Uni-Sign; save others as .npy",
    ),
    ".json": "one JSON file. For OpenPose, name the folder of its frames; save others as .npy",
    **dict.fromkeys((".parquet", ".csv", ".tsv"), "a table. Save each clip's points as .npy"),
    ".mat": "a MATLAB file. Save its array as .npy",
    ".safetensors": "a safetensors file. Save its array as .npy",
}


def source_kind(source: Source) -> SourceKind:
    """What the source holds. An array's file is opened for its shape, and may be refused."""
    reader = _reader(source)
    if reader is _refuse:
        _refuse(source)
    if reader is read_array:
        with array_files.open_array(source) as values:
            return "features" if holds_features(source, values.shape) else "points"
    return "points" if reader else "video"


def is_pose_source(source: Source) -> bool:
    """Whether the source holds numbers (points or features), as against pixels. Opens no file."""
    return _reader(source) is not None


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
        recording = (_reader(source) or read_pose)(source)
    if not recording.people.size:
        raise ClipError(f"{source.path}: the file holds no frames.")
    return body.checked(recording, source)


def _reader(source: Source) -> Callable[[Source], Recording] | None:
    """None for pixels. In a folder, points come before the pictures that may lie beside them."""
    with suppress(OSError, ValueError):
        names = [name for name in os.listdir(source.path) if name[0] != "."]  # noqa: PTH208
        if any(frame_number(name) is not None for name in names):
            return read_openpose
        return read_array if names and _mostly_npy(names) else None
    suffix = source.path.suffix.lower()
    if suffix in array_files.SUFFIXES:
        return read_array
    return read_pose if suffix == ".pose" else _refuse if suffix in _UNREAD_FORMATS else None


def _mostly_npy(names: list[str]) -> bool:
    """A folder of pictures may hold one array too, such as their features."""
    return 3 * sum(name.lower().endswith(".npy") for name in names) > len(names)


def _refuse(source: Source) -> NoReturn:
    check_file(source.path)
    raise ClipError(f"{source.path}: it is {_UNREAD_FORMATS[source.path.suffix.lower()]}.")
