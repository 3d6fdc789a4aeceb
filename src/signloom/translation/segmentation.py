"""From poses of any length to segments of one sentence each, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
import torch
from torch import Tensor

from signloom.errors import NoSigningError
from signloom.inputs.signs import within_budget
from signloom.pose import skeleton
from signloom.pose.track import Track
from signloom.translation import activity
from signloom.translation.activity import Activity

NOBODY_SIGNS = "Nobody signs: the hands are still, lowered or out of view."
MARGIN_S = 0.16
"""Signs begin and end slowly, so this much of each pause is given to the signing."""
SHORTEST_SIGNING_S = 0.6
"""With its margins. Less is a twitch, a slip of the tracker or a change of shot."""
MOST_NEW_S = 8
"""The frames in hand are measured again after each cut, so no more are taken in at once."""
_FRAMES_AT_ONCE = 2048

type Span = tuple[float, float]
"""A start and an end, in seconds."""


@dataclass(frozen=True)
class Segment:
    """One sentence. Its times count from the start of its source."""

    signed: Span
    read: Span
    """What the model is given: the signing, and perhaps some rest around it."""
    track: Track | None = None
    """The poses of that, unless the source has none."""


@dataclass(frozen=True)
class Segmenter:
    """The methods that take tensors are pure, so that they can be exported."""

    fps: float
    typical_s: float
    longest_s: float
    """Signing that goes on for longer is cut at its stillest moment near `typical_s`."""
    rest_s: float = 1.0
    """How much rest is kept at the ends of a clip."""
    least_movement: float = activity.BRISK
    """Nobody signs in a clip that moves less."""
    find_end: Callable[[Track], Tensor] | None = None
    """Given signing with no pause, the frames of its first sentence, or 0 if it is all one."""

    def of_file(self, frames: Iterable[Track], cut: bool) -> Iterator[Segment | Track]:
        """The whole track for `of_clips`, unless the file is long or `cut` finds several segments.

        Raises NoSigningError.
        """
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
            yield replace(head[0], points=np.concatenate([piece.points for piece in head]))

    def of_clips(self, tracks: Sequence[Track]) -> Iterator[Segment | NoSigningError]:
        """Each whole clip, less any long wait at its ends."""
        for track, measured in zip(tracks, _activities(tracks, self.fps), strict=True):
            trim = self.trim(torch.from_numpy(track.points), measured)
            begin, stop, start, end, nobody_signs = map(int, trim)
            kept = replace(track, points=track.points[begin:stop], notes=())
            read = begin / self.fps, (begin + len(kept.points)) / self.fps
            segment = Segment((start / self.fps, end / self.fps), read, kept)
            yield NoSigningError(NOBODY_SIGNS) if nobody_signs else segment

    def of_stream(self, frames: Iterable[Track]) -> Iterator[Segment]:
        """Each segment as soon as its end has been seen."""
        held, dropped = np.zeros((0, len(skeleton.POINTS), 2), np.float32), 0
        for piece, is_last in _with_end(frames):
            held = np.concatenate([held, piece.points])
            while len(held) >= pause_frames(self.fps):
                points, inner = torch.from_numpy(held), torch.tensor(0)
                measured = activity.measure(points, self.fps, pause_frames(self.fps))
                begin, stop = map(int, self.to_search(measured))
                if self.find_end and begin < stop:
                    inner = self.find_end(replace(piece, points=held[begin:stop]))
                cut = self.next_cut(points, measured, inner, torch.tensor(is_last))
                begin, stop, done = map(int, cut)
                if begin < stop:
                    span = (dropped + begin) / self.fps, (dropped + stop) / self.fps
                    yield Segment(span, span, replace(piece, points=held[begin:stop], notes=()))
                if not done:
                    break
                held, dropped = held[done:], dropped + done

    def of_features(
        self, duration_s: float, find_end_s: Callable[[Span], float]
    ) -> Iterator[Segment]:
        """Features show no pauses, so only `find_end_s` and the length can end a sentence."""
        start_s = 0.0
        while start_s < duration_s:
            end_s = min(start_s + self.longest_s, duration_s)
            if (length_s := find_end_s((start_s, end_s))) or end_s < duration_s:
                end_s = start_s + (length_s or self.typical_s)
            yield Segment((start_s, end_s), (start_s, end_s))
            start_s = end_s

    def trim(self, points: Tensor, measured: Activity) -> tuple[Tensor, ...]:
        """A clip's frames to read (begin, stop), its signing (start, end), and if nobody signs."""
        start, end = _with_margins(*activity.signing_span(measured), measured, self.fps)
        most, rest = measured.movement.max(), math.ceil(self.rest_s * self.fps)
        moves = most >= activity.BRISK
        start, end = start * moves, end.where(moves, points.shape[0])
        # A clip shorter than a pause may be one still sign. One without hands is refused later.
        is_long_enough = (torch.arange(points.shape[0]) + 1 >= pause_frames(self.fps)).any()
        nobody_signs = (most < self.least_movement) & is_long_enough & _shows_a_hand(points).any()
        return (start - rest).clamp(min=0), end + rest, start, end, nobody_signs

    def to_search(self, measured: Activity) -> tuple[Tensor, Tensor]:
        """The frames in which `find_end` looks; none if they are too few for two sentences."""
        start, end = activity.first_stretch(measured)
        begin, stop = _with_margins(start, end, measured, self.fps)
        return begin, stop.where(end - start >= 2 * SHORTEST_SIGNING_S * self.fps, begin)

    def next_cut(
        self, points: Tensor, measured: Activity, inner: Tensor, is_last: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The first sentence's frames (begin, stop) if it is complete, and the frames done with.

        `inner` is what `find_end` gave, or 0.
        """
        frames, fps = torch.arange(points.shape[0]), self.fps
        # The floors keep both sides of a forced cut long enough to count as signing.
        shortest = math.ceil(SHORTEST_SIGNING_S * fps)
        longest = max(math.ceil(self.longest_s * fps), 4 * shortest)
        typical = min(max(round(self.typical_s * fps), 2 * shortest), longest // 2)
        start, end = activity.first_stretch(measured)
        begin, stop = _with_margins(start, end, measured, fps)
        has_ended = (end < points.shape[0]) | is_last

        # Signing that seems to go on may be in a pause that is not yet complete.
        too_long = end - start > longest + ~has_ended * pause_frames(fps)
        latest = min(2 * typical, longest * 3 // 4)
        near_typical = (frames >= start + typical // 2) & (frames <= start + latest)
        forced = activity.stillest(measured.movement.where(near_typical, torch.inf))
        is_found = begin + inner > start
        within, is_cut = torch.where(is_found, begin + inner, forced), is_found | too_long
        end, stop = within.where(is_cut, end), within.where(is_cut, stop)

        is_complete = (is_cut | has_ended) & (start < end)
        inside = (frames >= start) & (frames < end)
        is_signing = (
            (stop - begin >= shortest)
            & (inside & (measured.movement >= activity.BRISK)).any()
            & (inside & _shows_a_hand(points)).any()
        )
        # An incomplete sentence keeps the pause before it, so that its start is found again.
        pause = (measured.pause_start * (frames == start - 1)).max().clamp(min=0)
        return begin, stop.where(is_complete & is_signing, begin), end.where(is_complete, pause)


def pause_frames(fps: float) -> int:
    return max(round(activity.PAUSE_S * fps), 2)


def _activities(tracks: Iterable[Track], fps: float) -> Iterator[Activity]:
    """Several clips are measured at once, which takes half the time."""
    for window, alike in groupby(tracks, lambda track: min(pause_frames(fps), len(track.points))):
        for some in within_budget((track.points for track in alike), len, _FRAMES_AT_ONCE):
            lengths = [len(points) for points in some]
            numbers = torch.cat([torch.arange(length) for length in lengths])
            joined = activity.measure(torch.from_numpy(np.concatenate(some)), fps, window, numbers)
            yield from map(Activity, *(each.split(lengths) for each in joined), strict=True)


def signing_span_s(track: Track) -> tuple[float, float] | None:
    """From the first signing in a clip to the last, or None if there is none."""
    [measured] = _activities([track], track.fps)
    if measured.movement.max() < activity.BRISK:
        return None
    start, end = _with_margins(*activity.signing_span(measured), measured, track.fps)
    return int(start) / track.fps, int(end) / track.fps


def _with_margins(
    start: Tensor, end: Tensor, measured: Activity, fps: float
) -> tuple[Tensor, Tensor]:
    margin, frames = round(MARGIN_S * fps), measured.movement.shape[0]
    return (start - margin).clamp(min=0), (end + margin).where(end + margin < frames, frames)


def _shows_a_hand(points: Tensor) -> Tensor:
    return points[:, skeleton.HANDS, 0].isfinite().any(1)


def _with_end(frames: Iterable[Track]) -> Iterator[tuple[Track, bool]]:
    """Pieces of a bounded size, and then an empty one that is flagged as the last."""
    piece = None
    for piece in frames:
        size = math.ceil(MOST_NEW_S * piece.fps)
        for start in range(0, len(piece.points), size):
            yield replace(piece, points=piece.points[start : start + size]), False
    if piece:
        yield replace(piece, points=piece.points[:0]), True
