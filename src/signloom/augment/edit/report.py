"""What a run of `edit` did, or would do."""

from dataclasses import dataclass, field
from datetime import timedelta

from signloom.corpus.clip import Problem


@dataclass(frozen=True)
class EditReport:
    """Of this process's share of the training clips."""

    clips: int
    clips_to_edit: int
    """Those that the folder did not hold yet."""
    frames_to_edit: int
    estimated_s: float = 0
    estimated_bytes: int = 0
    edited: int = 0
    """Clips with an edit, those of earlier runs included."""
    rejected: dict[str, int] = field(default_factory=dict)
    """Frames in them that were left as they were, by reason: black, nan or filtered."""
    problems: list[Problem] = field(default_factory=list)

    def plan(self) -> str:
        return (
            f"{self.clips_to_edit:,} of {self.clips:,} training clips to edit, "
            f"{self.frames_to_edit:,} frames: about {timedelta(seconds=round(self.estimated_s))} "
            f"and {self.estimated_bytes / 1e6:,.1f} MB, once their keypoints are found."
        )
