"""From poses of any length to segments of one sentence each, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch

from signloom.errors import NoSigningError
from signloom.pose import skeleton
from signloom.pose.track import Points, Track
from signloom.translation import activity
from signloom.translation.activity import Activity

NOBODY_SIGNS = "Nobody signs: the hands are still, lowered or out of view."
MARGIN_S = 0.16
"""Signs begin and end slowly, so this much of each pause is given to the signing."""
SHORTEST_SIGNING_S = 0.6
"""With its margins. Less is a twitch, a slip of the tracker or a change of shot."""
_MOST_NEW_S = 8
"""The frames in hand are measured again after each cut, so no more are taken in at once."""


@dataclass(frozen=True)
class Segment:
    track: Track
    """What the model reads: the signing, and perhaps some rest around it."""
    offset_s: float
    """When the track starts."""
    start_s: float
    end_s: float
    """When the signing starts and ends."""


@dataclass(frozen=True)
class Segmenter:
    typical_s: float
    longest_s: float
    """Signing that goes on for longer is cut at its stillest moment near `typical_s`."""
    rest_s: float = 1.0
    """How much rest is kept at the ends of a clip."""
    least_movement: float = activity.BRISK
    """Nobody signs in a clip that moves less."""

    def of_file(self, frames: Iterable[Track], cut: bool) -> Iterator[Segment]:
        """One segment, unless the file is long or `cut` finds several. Raises NoSigningError."""
        frames, head, duration_s = iter(frames), list[Track](), 0.0
        while duration_s <= self.longest_s and (piece := next(frames, None)):
            head.append(piece)
            duration_s += piece.duration_s
        if duration_s > self.longest_s:
            segments = self.of_stream(chain(head, frames))
            if (first := next(segments, None)) is None:
                raise NoSigningError(NOBODY_SIGNS)
            yield first
            yield from segments
        elif cut and len(several := list(self.of_stream(head))) > 1:
            yield from several
        else:
            yield self.of_clip(replace(head[0], points=np.concatenate([p.points for p in head])))

    def of_clip(self, track: Track) -> Segment:
        """The whole clip, less any long wait at its ends."""
        measured = clip_activity(track)
        # Where there are no hands, the model's own input says so better.
        if measured.movement.max() < self.least_movement and _has_hands(track.points):
            raise NoSigningError(NOBODY_SIGNS)
        start_s, end_s = _span_s(measured, track) or (0, track.duration_s)
        first = max(math.floor((start_s - self.rest_s) * track.fps), 0)
        points = track.points[first : math.ceil((end_s + self.rest_s) * track.fps)]
        return Segment(replace(track, points=points, notes=()), first / track.fps, start_s, end_s)

    def of_stream(self, frames: Iterable[Track]) -> Iterator[Segment]:
        """Each segment as soon as its end has been seen, whatever the size of the pieces."""
        held, dropped = np.zeros((0, len(skeleton.POINTS), 2), np.float32), 0
        for piece, is_last in _with_end(frames):
            held, fps = np.concatenate([held, piece.points]), piece.fps
            while len(held) >= _pause_frames(fps):
                signing, done = self._next_cut(held, fps, is_last)
                if signing:
                    track = replace(piece, points=held[signing], notes=())
                    start_s = (dropped + signing.start) / fps
                    yield Segment(track, start_s, start_s, start_s + track.duration_s)
                if not done:
                    break
                held, dropped = held[done:], dropped + done

    def _next_cut(self, held: Points, fps: float, is_last: bool) -> tuple[slice | None, int]:
        """The first sentence's frames if it is complete, and how many frames are done with."""
        measured = activity.measure(torch.from_numpy(held), fps, _pause_frames(fps))
        start, end = map(int, activity.first_stretch(measured))
        # The floors keep both sides of a forced cut long enough to count as signing.
        margin, shortest = round(MARGIN_S * fps), math.ceil(SHORTEST_SIGNING_S * fps)
        longest = max(math.ceil(self.longest_s * fps), 4 * shortest)
        typical = min(max(round(self.typical_s * fps), 2 * shortest), longest // 2)
        has_ended = end < len(held) or is_last
        # Signing that seems to go on may be in a pause that is not yet complete.
        if end - start > longest + (0 if has_ended else _pause_frames(fps)):
            earliest, latest = start + typical // 2, start + min(2 * typical, longest * 3 // 4)
            end = stop = earliest + int(activity.stillest(measured.movement[earliest : latest + 1]))
        elif has_ended and start < end:
            stop = min(end + margin, len(held))
        else:  # The pause before the signing is kept, to be known again.
            return None, int(measured.pause_start[start - 1].clamp(min=0)) if start else 0
        frames = slice(max(start - margin, 0), stop)
        is_signing = (
            stop - frames.start >= shortest
            and measured.movement[start:end].max() >= activity.BRISK
            and _has_hands(held[frames])
        )
        return frames if is_signing else None, end


def clip_activity(track: Track) -> Activity:
    window = min(_pause_frames(track.fps), len(track.points))
    return activity.measure(torch.tensor(track.points), track.fps, window)


def signing_span_s(track: Track) -> tuple[float, float] | None:
    """From the first signing in a clip to the last, or None if there is none."""
    return _span_s(clip_activity(track), track)


def _span_s(measured: Activity, track: Track) -> tuple[float, float] | None:
    if measured.movement.max() < activity.BRISK:
        return None
    start, end = map(int, activity.signing_span(measured))
    margin = round(MARGIN_S * track.fps)
    return max(start - margin, 0) / track.fps, min(end + margin, len(track.points)) / track.fps


def _with_end(frames: Iterable[Track]) -> Iterator[tuple[Track, bool]]:
    """Pieces of a bounded size, and then an empty one that is flagged as the last."""
    piece = None
    for piece in frames:
        size = math.ceil(_MOST_NEW_S * piece.fps)
        for start in range(0, len(piece.points), size):
            yield replace(piece, points=piece.points[start : start + size]), False
    if piece:
        yield replace(piece, points=piece.points[:0]), True


def _pause_frames(fps: float) -> int:
    return max(round(activity.PAUSE_S * fps), 2)


def _has_hands(points: Points) -> bool:
    return bool(np.isfinite(points[:, skeleton.HANDS]).any())
