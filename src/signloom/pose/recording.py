"""A pose file's whole content, and how a clip's track is cut from it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from signloom.media.info import ASSUMED_FPS_NOTE, MediaInfo, clip_info, frame_count, stated_rate
from signloom.media.source import Source
from signloom.pose.people import follow_signer, jump_notes
from signloom.pose.track import Points, Track


@dataclass(frozen=True)
class Recording:
    people: NDArray[np.float32]
    """(frames, people, skeleton.POINTS, 2), NaN where missing."""
    fps: float
    estimator: str
    size: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def unrated(
        cls,
        source: Source,
        people: NDArray[np.float32],
        estimator: str,
        size: tuple[int, int] | None = None,
    ) -> Recording:
        """For a file that does not record its frame rate."""
        notes = () if source.fps else (ASSUMED_FPS_NOTE,)
        return cls(people, stated_rate(source), estimator, size, notes)

    def noting(self, note: str) -> Recording:
        return replace(self, notes=(*self.notes, note))

    def info(self, source: Source) -> MediaInfo:
        width, height = self.size or (None, None)
        return clip_info(source, MediaInfo(width, height, self.fps, len(self.people) / self.fps))

    def track(self, source: Source, fps: float) -> Track:
        """The source's span and crop. Row k is the pose at start + k / fps."""
        steps = np.arange(frame_count(self.info(source).duration_s or 0, fps))
        places = ((source.start_s or 0) + steps / fps) * self.fps
        places = np.minimum(places.round(3), len(self.people) - 1)
        first, last = int(places[0]), int(np.ceil(places[-1]))
        points, notes = follow_signer(self.people[first : last + 1], source.crop)
        notes += jump_notes(points, self.fps, first / self.fps)
        return Track(_sample(points, places - first), fps, self.estimator, self.notes + notes)


def _sample(points: Points, places: NDArray[np.float64]) -> Points:
    """Points at fractional frames: a blend of both neighbours, or the nearer if one is missing."""
    before = places.astype(int)
    share = (places - before).astype(np.float32)[:, None, None]
    if not share.any():
        return np.asarray(points.take(before, axis=0))
    blend = points[before] * (1 - share) + points[np.ceil(places).astype(int)] * share
    sampled: Points = np.where(np.isnan(blend), points[np.rint(places).astype(int)], blend)
    return sampled
