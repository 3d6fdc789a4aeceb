"""One signer's points over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float32]
"""(frames, skeleton.POINTS, 2). x runs right and y down, in the same unit; NaN where missing."""


@dataclass(frozen=True)
class Track:
    points: Points
    """In pixels of the upright, cropped picture where there is one."""
    fps: float
    estimator: str
    """Whose points these are, such as "holistic" or "openpose"."""
    notes: tuple[str, ...] = ()
    """What the user should know, such as that the track jumps between people."""

    @property
    def duration_s(self) -> float:
        return len(self.points) / self.fps
