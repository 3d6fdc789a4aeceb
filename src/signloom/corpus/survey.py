"""What the media of a corpus says about itself. No video is decoded and no pose extracted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from signloom.corpus.clip import Clip, Problem
from signloom.errors import ClipError
from signloom.files import digest
from signloom.media.info import MediaInfo, check_length, clip_info
from signloom.media.source import Source
from signloom.pose.loading import DEFAULT_FPS, cached_track, source_info
from signloom.pose.skeleton import LEFT_HAND, RIGHT_HAND
from signloom.progress import progress

HAND_SAMPLE_CLIPS = 200


@dataclass(frozen=True)
class HandRates:
    """The shares of frames in which a hand was found."""

    clips: int
    """How many clips they were measured on."""
    left: float
    right: float
    either: float


def probe(clips: Sequence[Clip]) -> tuple[dict[str, MediaInfo], list[Problem]]:
    """The facts of each readable clip, by id, and a problem for each other one."""
    infos, problems = {}, []
    file_info = cache(source_info)  # A long video is opened once for all its clips.
    with progress("Checking media", len(clips)) as advance:
        for clip in clips:
            try:
                info = clip_info(clip.source, file_info(_whole(clip.source)))
                check_length(clip.source.path, info.duration_s)
                infos[clip.id] = info
            except ClipError as error:
                problems.append(Problem(clip.line, str(error)))
            advance()
    return infos, problems


def _whole(source: Source) -> Source:
    return Source(source.path, fps=source.fps, layout=source.layout, member=source.member)


def hand_rates(clips: Sequence[Clip]) -> HandRates | None:
    """Measured on those of a fixed sample that have poses already; None if none has."""
    found = []
    for clip in sorted(clips, key=lambda clip: digest("hands", clip.id))[:HAND_SAMPLE_CLIPS]:
        with suppress(ClipError):
            if (track := cached_track(clip.source, DEFAULT_FPS)) is not None:
                seen = np.isfinite(track.points[..., 0])
                found.append(np.stack([seen[:, h].any(axis=1) for h in (LEFT_HAND, RIGHT_HAND)]))
    if not found:
        return None
    hands = np.concatenate(found, axis=1)  # (left and right, frames)
    left, right = hands.mean(axis=1).tolist()
    return HandRates(len(found), left, right, float(hands.any(axis=0).mean()))
