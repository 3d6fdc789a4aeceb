"""The one meaning of "same footage": a recording's content and a stretch of it.

The name of the file plays no part, and nor does how a row spells its span or frame rate. Poses
from `extract` carry a stamp that names the footage they were made from, and count as that footage.
"""

import json
import math
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from signloom.corpus.clip import Clip
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media.folder import PICTURE_SUFFIXES
from signloom.media.identity import sampled_hash
from signloom.media.info import ASSUMED_FPS, END_SLACK_S, TICK_S
from signloom.media.source import Crop, Source
from signloom.pose import array_files
from signloom.pose.loading import source_info

SHARED_PART = 0.5
"""Two clips are the same footage if they share this much of the shorter one's time, and of the
smaller one's picture. Neighbouring cues with some padding share less."""
_FRAME_SUFFIXES = (*PICTURE_SUFFIXES, ".json", ".npy")
_SAMPLED_FRAMES = 5
_CONTENT_LENGTH = 20
_STAMP = b"\nsignloom footage 1 "
_MAX_STAMP_BYTES = 512


class Footage(NamedTuple):
    content: str
    start_s: float = 0.0
    """Where a file records no frame rate, its frames are timed at the assumed one."""
    end_s: float = math.inf
    crop: Crop | None = None

    def overlaps(self, other: Footage) -> bool:
        shared_s = min(self.end_s, other.end_s) - max(self.start_s, other.start_s)
        shorter_s = min(self.end_s - self.start_s, other.end_s - other.start_s)
        return (
            self.content == other.content
            and shared_s >= SHARED_PART * shorter_s - TICK_S
            and _crops_overlap(self.crop, other.crop)
        )

    def stored(self) -> list[Any]:
        """For JSON, which has no infinity."""
        return [
            self.content,
            self.start_s,
            None if self.end_s == math.inf else self.end_s,
            self.crop,
        ]

    @classmethod
    def restored(cls, stored: Sequence[Any]) -> Self:
        content, start_s, end_s, crop = stored
        end_s = math.inf if end_s is None else float(end_s)
        return cls(str(content), float(start_s), end_s, Crop(*map(int, crop)) if crop else None)


def _crops_overlap(one: Crop | None, other: Crop | None) -> bool:
    if one is None or other is None:
        return True
    width = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    height = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    smaller = min(one.width * one.height, other.width * other.height)
    return max(width, 0) * max(height, 0) >= SHARED_PART * smaller


def of(source: Source) -> Footage:
    """What the source shows. One that cannot be read is known by its path."""
    return _locate(source)[0]


def of_rows(clips: Sequence[Clip]) -> list[Footage]:
    """As `of`, except that a mistyped span, which runs past its file's end, covers no other row.

    Only the files in which spans overlap are opened for their length.
    """
    shown = [of(clip.source) for clip in clips]
    overlapping = {footage for pair in _overlapping(set(shown)) for footage in pair}
    length_of = cache(length_s)
    for index, (clip, footage) in enumerate(zip(clips, shown, strict=True)):
        if footage in overlapping and (end_s := clip.source.end_s):
            whole = replace(clip.source, start_s=None, end_s=None, crop=None)
            if end_s > length_of(whole) + END_SLACK_S:
                shown[index] = Footage(digest(footage)[:_CONTENT_LENGTH])
    return shown


def stamp(source: Source) -> bytes:
    """What to append to a file that is made from `source`, so that it counts as that footage."""
    footage, scale = _locate(source)
    return _STAMP + json.dumps([*footage.stored(), scale]).encode()


def grouped(clips: Sequence[Clip]) -> list[list[Clip]]:
    """The clips, with those together that show the same footage, even by way of a third."""
    shown = of_rows(clips)
    leaders = {footage: footage for footage in shown}

    def leader(footage: Footage) -> Footage:
        while leaders[footage] != footage:
            leaders[footage] = leaders[leaders[footage]]
            footage = leaders[footage]
        return footage

    for one, other in _overlapping(leaders):
        leaders[leader(one)] = leader(other)
    groups = defaultdict(list)
    for clip, footage in zip(clips, shown, strict=True):
        groups[leader(footage)].append(clip)
    return list(groups.values())


def among(ours: Iterable[Footage], theirs: Iterable[Footage]) -> set[Footage]:
    """Those of `ours` that are the same footage as any of `theirs`."""
    ours, theirs = set(ours), set(theirs)
    found = ours & theirs
    for pair in _overlapping(ours | theirs):
        found.update(one for one, other in (pair, pair[::-1]) if one in ours and other in theirs)
    return found


def _overlapping(distinct: Iterable[Footage]) -> Iterator[tuple[Footage, Footage]]:
    """One sweep through each recording, as a long video may have thousands of cues."""
    running: list[Footage] = []
    for footage in sorted(distinct, key=lambda footage: footage[:2]):
        running = [r for r in running if r.content == footage.content and r.end_s > footage.start_s]
        yield from ((earlier, footage) for earlier in running if earlier.overlaps(footage))
        running.append(footage)


def _locate(source: Source) -> tuple[Footage, float]:
    """The footage, and how many of its seconds pass in one of the source's."""
    try:
        status = source.path.stat()
        whole, scale = _whole(
            source.path, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    except OSError, ValueError:
        whole, scale = Footage(digest(str(source.path))[:_CONTENT_LENGTH]), 1.0
    if scale is None:
        scale = (source.fps or ASSUMED_FPS) / ASSUMED_FPS
    content = whole.content
    if source.member:
        content = digest(content, source.member.strip("/"))[:_CONTENT_LENGTH]
    start_s = whole.start_s + (source.start_s or 0) * scale
    end_s = min(whole.start_s + _end_s(source) * scale, whole.end_s)
    crop = source.crop or whole.crop
    if source.crop and whole.crop:
        crop = source.crop._replace(x=whole.crop.x + source.crop.x, y=whole.crop.y + source.crop.y)
    return Footage(content, start_s, end_s, crop), scale


def _end_s(source: Source) -> float:
    """Infinite for a whole file, which overlaps all its spans, so that it need not be opened."""
    if source.end_s is None and source.start_s:
        return length_s(replace(source, start_s=None, crop=None))
    return source.end_s or math.inf


def length_s(whole: Source) -> float:
    """Infinite where the file does not say, or cannot be read."""
    with suppress(ClipError):
        return source_info(whole).duration_s or math.inf
    return math.inf


@lru_cache(maxsize=2**18)
def _whole(path: Path, mode: int, size_bytes: int, *dates: int) -> tuple[Footage, float | None]:
    """`_locate` for a whole file. The scale is None if the file records no frame rate.

    `dates` only serve as the cache's key, so that a changed file is read again.
    """
    if stat.S_ISDIR(mode):
        return Footage(_folder_content(path)), None
    if not stat.S_ISREG(mode) or not size_bytes:
        raise ValueError("no recording")
    suffix = path.suffix.lower()
    is_array = suffix in array_files.SUFFIXES
    if (is_array or suffix == ".pose") and (stamped := _read_stamp(path, size_bytes)):
        return stamped
    return Footage(sampled_hash(path, size_bytes)[:_CONTENT_LENGTH]), None if is_array else 1.0


def _read_stamp(path: Path, size_bytes: int) -> tuple[Footage, float] | None:
    with path.open("rb", buffering=0) as file:
        file.seek(max(0, size_bytes - _MAX_STAMP_BYTES))
        _, found, text = file.read().rpartition(_STAMP)
    if found:
        with suppress(ValueError, TypeError, OverflowError):
            *stored, scale = json.loads(text)
            return Footage.restored(stored), float(scale)
    return None


def _folder_content(folder: Path) -> str:
    names = os.listdir(folder)  # noqa: PTH208 (pathlib is slow)
    names = [name for name in names if name[0] != "." and name.lower().endswith(_FRAME_SUFFIXES)]
    if not names:
        raise ValueError("no recording")
    names.sort(key=lambda name: (len(name), name))
    last = _SAMPLED_FRAMES - 1
    files = [folder / names[(len(names) - 1) * index // last] for index in range(last + 1)]
    hashes = [sampled_hash(file, file.stat().st_size) for file in files]
    return digest(len(names), hashes)[:_CONTENT_LENGTH]
