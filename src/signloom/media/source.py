"""Where a clip's signing is to be found."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Crop(NamedTuple):
    """A rectangle of the upright picture, in pixels from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Crop":
        match = re.fullmatch(r"[,\s]+".join([r"(\d{1,6})"] * 4), text.strip())
        if not match or not int(match[3]) or not int(match[4]):
            raise ValueError(f"the crop {text!r} is not X,Y,WIDTH,HEIGHT in pixels")
        return cls(*map(int, match.groups()))


@dataclass(frozen=True, slots=True)
class Source:
    """A video, a folder of frames or a pose file, or a span of one."""

    path: Path
    start_s: float | None = None
    end_s: float | None = None
    crop: Crop | None = None
    fps: float | None = None
    """The frame rate, for a source that does not record its own."""
    layout: str | None = None
    """The order of the points, for an array that does not record its own."""
    member: str | None = None
    """The entry to read, in a file that holds many clips."""
