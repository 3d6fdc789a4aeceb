"""What the media of a corpus holds: every file's header, and a look into a sample of the clips."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from signloom.corpus.clip import Clip, Problem
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media.frames import FrameReader
from signloom.media.info import MediaInfo, check_length, clip_info
from signloom.media.source import Source
from signloom.pose import array_files, extraction
from signloom.pose.features import load_features
from signloom.pose.loading import DEFAULT_FPS, load_track, source_info
from signloom.pose.readers import SourceKind, source_kind
from signloom.pose.skeleton import LEFT_HAND, RIGHT_HAND
from signloom.pose.track import Points
from signloom.progress import progress

SAMPLED_CLIPS: dict[SourceKind, int] = {"video": 100, "points": 2000, "features": 2000}
"""How many clips of each kind are read beyond their header: a few seconds' work."""
_SHARES_OF_CLIP = (0.5, 0.3, 0.7)
"""Where a video is looked at. One look that finds somebody is enough, unless clips are few."""


@dataclass(frozen=True, slots=True)
class Media:
    kind: SourceKind
    info: MediaInfo
    is_rate_assumed: bool


@dataclass(frozen=True)
class HandRates:
    """The shares of frames in which a hand was found."""

    clips: int
    """How many clips they were measured on."""
    left: float
    right: float
    either: float


@dataclass
class Survey:
    media: dict[str, Media] = field(default_factory=dict)
    """Of each clip that can be opened, by id."""
    problems: list[Problem] = field(default_factory=list)
    sampled: int = 0
    """How many clips were looked into."""
    hands: HandRates | None = None
    nobody_in_videos: bool = False
    crowded: dict[int, str] = field(default_factory=dict)
    """The tracker's note on each video that shows several people, by line."""
    feature_dimensions: int | None = None


def survey(clips: Sequence[Clip]) -> Survey:
    found = Survey()
    _open_all(clips, found)
    opened = sorted((c for c in clips if c.id in found.media), key=lambda clip: digest(clip.id))
    videos, points, features = (
        sorted([c for c in opened if found.media[c.id].kind == kind][:count], key=lambda c: c.line)
        for kind, count in SAMPLED_CLIPS.items()
    )
    found.sampled = len(videos) + len(points) + len(features)
    seen = _look_into_videos(videos, found) + _look_into_points(points, found)
    if seen:
        hands = np.concatenate(seen, axis=1)
        left, right = hands.mean(axis=1).tolist()
        found.hands = HandRates(len(seen), left, right, float(hands.any(axis=0).mean()))
    _look_into_features(features, found)
    return found


def _open_all(clips: Sequence[Clip], found: Survey) -> None:
    @cache  # A long video is opened once for all its clips.
    def whole(source: Source) -> Media | ClipError:
        try:
            info = source_info(source)
            is_array = source.path.suffix.lower() in array_files.SUFFIXES
            is_assumed = source.fps is None and (is_array or source.path.is_dir())
            return Media(source_kind(source), info, is_assumed)
        except ClipError as error:
            if not source.path.parent.exists():
                return ClipError(f"{source.path.parent}: no such folder.")
            return ClipError(*error.args)

    with progress("Checking media", len(clips)) as advance:
        for clip in clips:
            source = clip.source
            media = whole(
                Source(source.path, None, None, None, source.fps, source.layout, source.member)
            )
            try:
                if isinstance(media, ClipError):
                    raise ClipError(*media.args)
                info = clip_info(source, media.info)
                check_length(source.path, info.duration_s)
                found.media[clip.id] = Media(media.kind, info, media.is_rate_assumed)
            except ClipError as error:
                found.problems.append(Problem(clip.line, str(error)))
            advance()


def _hands_in(points: Points) -> NDArray[np.bool_]:
    """(left and right, frames)."""
    seen = np.isfinite(points[..., 0])
    return np.stack([seen[:, hand].any(axis=1) for hand in (LEFT_HAND, RIGHT_HAND)])


def _look_into_videos(clips: list[Clip], found: Survey) -> list[NDArray[np.bool_]]:
    are_few = len(clips) * len(_SHARES_OF_CLIP) <= SAMPLED_CLIPS["video"]

    def look(index: int, reader: FrameReader) -> Points:
        source, frames = clips[index].source, []
        for share in _SHARES_OF_CLIP:
            time_s = (source.start_s or 0) + share * (reader.probe(source).duration_s or 0)
            moment = replace(source, start_s=time_s, end_s=time_s + 0.5 / DEFAULT_FPS)
            landmarks, notes = extraction.clip_landmarks(moment, DEFAULT_FPS, reader)
            frames.append(landmarks)
            if notes:
                found.crowded.setdefault(clips[index].line, notes[0])
            if frames[-1].any() and not are_few:
                break
        return extraction.skeleton_points(np.concatenate(frames))

    seen, empty = [], []
    outcomes = extraction.on_every_core(look, [clip.source for clip in clips])
    for clip, points in zip(clips, outcomes, strict=True):
        if isinstance(points, ClipError):
            found.problems.append(Problem(clip.line, str(points)))
        elif np.isnan(points).all():
            empty.append(Problem(clip.line, f"{clip.source.path}: nobody was found in view."))
        else:
            seen.append(_hands_in(points))
    # Drawings, or hands alone, are no fault of a row: a recipe for pixels can learn from them.
    found.nobody_in_videos = bool(empty) and not seen
    found.problems += empty if seen else []
    return seen


def _look_into_points(clips: list[Clip], found: Survey) -> list[NDArray[np.bool_]]:
    seen = []
    for clip in clips:
        try:
            points = load_track(clip.source, DEFAULT_FPS).points
            if not (hands := _hands_in(points)).any():
                cause = "nobody was" if np.isnan(points).all() else "no hands were"
                raise ClipError(f"{clip.source.path}: {cause} found in view.")
            seen.append(hands)
        except ClipError as error:
            found.problems.append(Problem(clip.line, str(error)))
    return seen


def _look_into_features(clips: list[Clip], found: Survey) -> None:
    widths = {}
    for clip in clips:
        try:
            widths[clip] = load_features(clip.source).shape[1]
        except ClipError as error:
            found.problems.append(Problem(clip.line, str(error)))
    counts = Counter(widths.values())
    usual = found.feature_dimensions = max(sorted(counts), key=counts.__getitem__, default=None)
    found.problems += (
        Problem(clip.line, f"{clip.source.path}: it has {width} features a frame, others {usual}.")
        for clip, width in widths.items()
        if width != usual
    )
