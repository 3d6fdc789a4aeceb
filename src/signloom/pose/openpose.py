"""A folder of OpenPose's JSON files, one a frame."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np

from signloom.errors import ClipError
from signloom.media.info import check_length, stated_rate
from signloom.media.opening import numbered_files, reading
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.layouts import OPENPOSE_PARTS, Layout
from signloom.pose.recording import Recording
from signloom.pose.track import Points

_FRAME_NAME = re.compile(r"(?:.*?(\d+)_(?:keypoints|pose)|(\d+))\.json", re.IGNORECASE)
_FIRST_KEYS = {
    "body_parts": "pose_keypoints_2d",
    **{part.removesuffix("_2d"): part for part in OPENPOSE_PARTS},
}
"""As OpenPose's first releases named the parts."""


def frame_number(name: str) -> int | None:
    """The frame that a file of this name describes, if OpenPose wrote it."""
    match = _FRAME_NAME.fullmatch(name)
    return int(match[1] or match[2]) if match and not name.startswith(".") else None


def read_openpose(source: Source) -> Recording:
    files: dict[int, Path] = {}
    for file in numbered_files(source.path, [".json"]):
        number = frame_number(file.name)
        if number is not None and files.setdefault(number, file) != file:
            raise ClipError(
                f"{source.path}: {files[number].name} and {file.name} are both frame {number}. "
                "Keep only one clip's files in a folder."
            )
    first, count = min(files), max(files) - min(files) + 1
    # Missing frames take memory too, and one stray number could call for millions of them.
    check_length(source.path, (count - len(files)) / stated_rate(source))
    frames = {number - first: _read_people(file) for number, file in files.items()}
    most = max(1, *map(len, frames.values()))
    people = np.full((count, most, len(skeleton.POINTS), 2), np.nan, np.float32)
    for frame, found in frames.items():
        for person, points in enumerate(found):
            people[frame, person] = points
    return Recording.unrated(source, people, "openpose")


def _read_people(file: Path) -> list[Points]:
    faults = ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError
    with reading(file, "OpenPose's JSON with 18, 25 or 135 body points", *faults):
        return [_points(person) for person in json.loads(file.read_bytes())["people"]]


def _points(person: dict[str, list[float]]) -> Points:
    listed = {_FIRST_KEYS.get(key, key): values for key, values in person.items()}
    if person and not listed.keys() & OPENPOSE_PARTS:
        raise ValueError(f"a person has only {', '.join(person)}")
    parts = {part: listed[part] for part in OPENPOSE_PARTS if listed.get(part)}
    if not parts:
        return np.full((len(skeleton.POINTS), 2), np.nan, np.float32)
    layout = _layout(tuple((part, len(values) // 3) for part, values in parts.items()))
    flat = np.array([value for values in parts.values() for value in values], float)
    values = flat.reshape(len(layout.names), 3)
    return layout.to_skeleton(values, values[:, 2])


@cache
def _layout(counts: tuple[tuple[str, int], ...]) -> Layout:
    names = tuple(name for part, count in counts for name in OPENPOSE_PARTS[part][count])
    return Layout("openpose", names)
