"""Sentence-sized stretches of signing in a track of any length, in constant memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.track import Points, Track
from signloom.translation import motion

SHORTEST_SIGNING_S = 0.6
"""With its margins. Less is a twitch, a slip of the tracker or a change of shot."""
_STEP_S = 8


@dataclass(frozen=True)
class Stretch:
    start_s: float
    track: Track

    @property
    def end_s(self) -> float:
        return self.start_s + self.track.duration_s

    def of(self, source: Source) -> Source:
        """The same span of the source from which the whole track was taken."""
        offset_s = source.start_s or 0
        return replace(source, start_s=offset_s + self.start_s, end_s=offset_s + self.end_s)


def stretches(pieces: Iterable[Track], typical_s: float, longest_s: float) -> Iterator[Stretch]:
    """Cut consecutive pieces at their pauses.

    Signing that goes on for more than `longest_s` is cut at its stillest moment near `typical_s`.
    """
    pieces = iter(pieces)
    first = next(pieces)
    fps, start = first.fps, 0
    # The floors keep both sides of a forced cut long enough to count as signing.
    shortest = math.ceil(SHORTEST_SIGNING_S * fps)
    longest = max(math.ceil(longest_s * fps), 4 * shortest)
    typical = min(max(round(typical_s * fps), 2 * shortest), longest // 2)
    held, moved = first.points[:0], np.zeros(0, np.float32)
    for points, more in _measured((piece.points for piece in chain([first], pieces)), fps):
        held, moved = np.concatenate([held, points]), np.concatenate([moved, more])
        while len(held):
            signing = moved > motion.STILL
            length = int((signing != signing[0]).argmax()) or len(held)
            if signing[0] and length > longest:
                length = _stillest(moved, typical // 2, min(2 * typical, longest * 3 // 4))
            elif signing[0] and length == len(held) and len(points):
                break  # It may go on in the frames to come.
            if _is_signing(held[:length], moved[:length], fps):
                yield Stretch(start / fps, replace(first, points=held[:length], notes=()))
            held, moved, start = held[length:], moved[length:], start + length


def _measured(pieces: Iterable[Points], fps: float) -> Iterator[tuple[Points, motion.Values]]:
    """Frames with their movement, in steps that do not depend on the pieces. The last is empty."""
    step, context = math.ceil(_STEP_S * fps), math.ceil(motion.CONTEXT_S * fps)
    held, done = np.zeros((0, len(skeleton.POINTS), 2), np.float32), 0
    for points in pieces:
        held = np.concatenate([held, points])
        while len(held) >= (end := done + step) + context:
            yield held[done:end], motion.movement(held[: end + context], fps)[done:end]
            held, done = held[end - context :], context
    yield held[done:], motion.movement(held, fps)[done:]
    yield held[:0], np.zeros(0, np.float32)


def _stillest(moved: motion.Values, earliest: int, latest: int) -> int:
    candidates = moved[earliest : latest + 1]
    equals = np.flatnonzero(candidates == candidates.min())
    return earliest + int(equals[len(equals) // 2])


def _is_signing(points: Points, moved: motion.Values, fps: float) -> bool:
    has_hands = bool(np.isfinite(points[:, skeleton.HANDS]).any())
    return has_hands and moved.max() >= motion.BRISK and len(points) >= SHORTEST_SIGNING_S * fps
