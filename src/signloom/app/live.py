"""Translating a camera: each sentence goes to the page as soon as it has been signed."""

import base64
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from signloom.app.about import FEWEST_SEEN
from signloom.app.camera import Frame, Resampler
from signloom.pose import extraction
from signloom.pose.pose_file import write_pose
from signloom.pose.track import Points, Track
from signloom.translation.result import Cue
from signloom.translation.translator import Translator

REMEMBERED_S = 120
"""Longer than any sentence."""
TOO_SLOW = "This computer was too busy, and missed much of the signing."


class LiveSession:
    """One visitor's."""

    def __init__(self, translator: Translator, send: Callable[..., None], collects: bool) -> None:
        self._translator, self._send, self._collects = translator, send, collects
        self._fps = translator.pose_fps
        self._recent = deque[tuple[Points, float]](maxlen=round(REMEMBERED_S * self._fps))
        """Each pose, and the share of a real picture that it stands on."""
        self._poses = 0
        self._size = 0, 0

    def run(self, frames: Iterable[Frame]) -> None:
        for cue in self._translator.cues(self._tracks(frames)):
            points, seen = zip(*self._poses_of(cue), strict=True)
            shown = cue.as_dict()
            if np.mean(seen) < FEWEST_SEEN:
                shown |= {"doubtful": True, "reason": TOO_SLOW, "confidence": None}
            pose_file = self._pose_file(np.stack(points)) if self._collects else None
            self._send(cue=shown, pose_file=pose_file)

    def _tracks(self, frames: Iterable[Frame]) -> Iterator[Track]:
        resampler = Resampler(self._fps)
        for frame in frames:
            self._send(frame=frame.for_page())
            self._size = frame.size
            if len(points := resampler.add(frame)):
                self._recent.extend((pose, 1 / len(points)) for pose in points)
                self._poses += len(points)
                yield self._track(points)

    def _track(self, points: Points) -> Track:
        return Track(points, self._fps, extraction.LAYOUT.estimator)

    def _poses_of(self, cue: Cue) -> Iterator[tuple[Points, float]]:
        forgotten = self._poses - len(self._recent)
        first, end = (max(round(at * self._fps) - forgotten, 0) for at in (cue.start_s, cue.end_s))
        return islice(self._recent, first, max(end, first + 1))

    def _pose_file(self, points: Points) -> str:
        """For the page to hold, and to send back if the visitor wants the clip kept."""
        with tempfile.TemporaryDirectory() as folder:
            write_pose(path := Path(folder, "clip.pose"), self._track(points), self._size)
            return base64.b64encode(path.read_bytes()).decode()
