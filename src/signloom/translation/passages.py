"""From an input of any length to the passages that are translated one sentence each."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from signloom.errors import ClipError, NoSigningError
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.loading import is_pose_source, load_tracks, source_info, stream_track
from signloom.pose.track import Track
from signloom.progress import progress
from signloom.translation.cutting import Stretch, stretches
from signloom.translation.motion import signing_span_s

NOBODY_SIGNS = "Nobody signs: the hands are still, lowered or out of view."


@dataclass(frozen=True)
class Passage:
    read: Stretch
    """What the model is given."""
    start_s: float
    end_s: float
    """When the signing in it starts and ends."""


@dataclass(frozen=True)
class Cutter:
    typical_s: float
    longest_s: float
    """An input that is longer than this is cut."""
    rest_s: float
    """How much rest is kept at the ends of an input that is not cut."""
    signs_move: bool
    needs_poses: bool

    def passages(self, pieces: Iterable[Track], always_cut: bool) -> Iterator[Passage]:
        """Raises NoSigningError if there are none."""
        pieces, head = iter(pieces), list[Track]()
        for piece in pieces:
            head.append(piece)
            if sum(each.duration_s for each in head) > self.longest_s:
                yield from self._cut(chain(head, pieces))
                return
        track = replace(head[0], points=np.concatenate([piece.points for piece in head]))
        found = list(stretches([track], self.typical_s, self.longest_s)) if always_cut else []
        if len(found) > 1:
            yield from (Passage(each, each.start_s, each.end_s) for each in found)
        else:
            yield self._whole(track)

    def _cut(self, pieces: Iterable[Track]) -> Iterator[Passage]:
        stretch = None
        for stretch in stretches(pieces, self.typical_s, self.longest_s):
            yield Passage(stretch, stretch.start_s, stretch.end_s)
        if stretch is None:
            raise NoSigningError(NOBODY_SIGNS)

    def _whole(self, track: Track) -> Passage:
        span = signing_span_s(track)
        if span is None:
            # Where the points that the model needs are absent, its own input says so better.
            telling = skeleton.HANDS if self.needs_poses else skeleton.BODY
            if self.signs_move and np.isfinite(track.points[:, telling]).any():
                raise NoSigningError(NOBODY_SIGNS)
            span = 0, track.duration_s
        first = max(math.floor((span[0] - self.rest_s) * track.fps), 0)
        points = track.points[first : math.ceil((span[1] + self.rest_s) * track.fps)]
        return Passage(Stretch(first / track.fps, replace(track, points=points, notes=())), *span)


def open_tracks(sources: Sequence[Source], fps: float, long_s: float) -> Iterator[Iterable[Track]]:
    """Each source's poses in pieces. Iterating over the pieces may raise ClipError.

    Short videos are extracted on every core and cached. Everything else streams.
    """
    durations_s = [_video_duration_s(source) for source in sources]
    short = {i for i, length in enumerate(durations_s) if length is not None and length <= long_s}
    tracks = load_tracks([sources[index] for index in sorted(short)], fps)
    with closing(tracks):  # type: ignore[type-var]
        for index, source in enumerate(sources):
            if index in short:
                yield _alone(next(tracks))
            else:
                yield _streamed(source, fps, durations_s[index])


def noting(pieces: Iterable[Track], notes: dict[str, str]) -> Iterator[Track]:
    """Collect the pieces' notes. Of those that differ only in a time, the first is kept."""
    for piece in pieces:
        for note in piece.notes:
            notes.setdefault(re.sub(r"\d+", "", note), note)
        yield piece


def _video_duration_s(source: Source) -> float | None:
    try:
        return None if is_pose_source(source) else source_info(source).duration_s
    except ClipError:
        return None  # Streaming it raises the same error.


def _alone(track: Track | ClipError) -> Iterator[Track]:
    if isinstance(track, ClipError):
        raise track
    yield track


def _streamed(source: Source, fps: float, duration_s: float | None) -> Iterator[Track]:
    if duration_s is None:
        yield from stream_track(source, fps)
        return
    with progress("Seconds read", round(duration_s)) as advance:
        for piece in stream_track(source, fps):
            yield piece
            advance(piece.duration_s)
