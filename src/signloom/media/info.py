"""The size, rate and length of a clip, and the rules that every kind of source shares."""

import math
from dataclasses import dataclass
from pathlib import Path

from signloom.errors import ClipError, UsageError
from signloom.media.source import Source

ASSUMED_FPS = 25.0
"""For arrays and folders whose rate is not stated."""
ASSUMED_FPS_NOTE = f"No frame rate is stated, so {ASSUMED_FPS:g} fps is assumed; set it with fps."
MIN_FPS, MAX_FPS = 0.1, 1000
MAX_SIDE_PX = 8192
MAX_CLIP_S = 30 * 60
END_SLACK_S = 0.5
"""Annotations are rounded, so a span may end this long after its file does."""
TICK_S = 0.001
"""Times closer than this are the same moment: WebM rounds its timestamps to milliseconds."""


@dataclass(frozen=True, slots=True)
class MediaInfo:
    width: int | None
    """Upright, in square pixels, after any crop. None for poses that record no picture size."""
    height: int | None
    fps: float
    duration_s: float | None
    """Of the span, where the source has one. None where the file does not say."""


def clip_info(source: Source, whole: MediaInfo) -> MediaInfo:
    """Narrow a whole file's figures to the source's crop and span, which must lie within it."""
    width, height = whole.width, whole.height
    if crop := source.crop:
        right, bottom = crop.x + crop.width, crop.y + crop.height
        if min(crop) < 0 or not (
            crop.x < right <= (width or right) and crop.y < bottom <= (height or bottom)
        ):
            raise ClipError(
                f"{source.path}: the crop {','.join(map(str, crop))} does not fit in the "
                f"{width}×{height} picture. Give X,Y,WIDTH,HEIGHT in pixels."
            )
        width, height = crop.width, crop.height
    return MediaInfo(width, height, whole.fps, span_duration_s(source, whole.duration_s))


def span_duration_s(source: Source, file_s: float | None) -> float | None:
    start_s, end_s = source.start_s or 0.0, source.end_s
    span = f"the span from {start_s:g} s" + ("" if end_s is None else f" to {end_s:g} s")
    if not 0 <= start_s < (math.inf if end_s is None else end_s):
        raise ClipError(f"{source.path}: {span} must start at 0 or later, and before it ends.")
    if file_s is None:
        return None if end_s is None else end_s - start_s
    if start_s >= file_s or (end_s or 0) > file_s + END_SLACK_S:
        raise ClipError(f"{source.path}: {span} runs past the end, at {file_s:.2f} s.")
    return min(end_s or file_s, file_s) - start_s


def frame_count(duration_s: float, fps: float) -> int:
    """How many of the moments 0, 1/fps, 2/fps... lie within the duration."""
    return max(1, math.ceil((duration_s - TICK_S) * fps))


def check_rate(fps: float) -> None:
    if not MIN_FPS <= fps <= MAX_FPS:
        raise UsageError(f"The frame rate must be from {MIN_FPS} to {MAX_FPS}, not {fps:g}.")


def stated_rate(source: Source) -> float:
    """The rate of a source that does not record its own."""
    if source.fps is not None and not MIN_FPS <= source.fps <= MAX_FPS:
        raise ClipError(f"{source.path}: fps is {source.fps:g}; give {MIN_FPS} to {MAX_FPS}.")
    return source.fps or ASSUMED_FPS


def check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise ClipError(
            f"{path}: the picture is {width}×{height}, and the limit is {MAX_SIDE_PX} pixels a "
            "side. Scale it down."
        )


def check_length(path: Path, duration_s: float | None) -> None:
    if duration_s is not None and duration_s > MAX_CLIP_S:
        raise ClipError(
            f"{path}: the clip is longer than the limit of {MAX_CLIP_S // 60} minutes. "
            "Cut it into sentences with the table's start and end columns."
        )
