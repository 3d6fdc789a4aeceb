"""Where a clip's signing is to be found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from signloom.errors import UsageError


class Crop(NamedTuple):
    """A rectangle of the upright picture, in pixels from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> Crop:
        match = re.fullmatch(r"[,\s]+".join([r"(\d{1,6})"] * 4), text.strip())
        if not match or not int(match[3]) or not int(match[4]):
            raise ValueError(f"the crop {text!r} is not X,Y,WIDTH,HEIGHT in pixels")
        return cls(*map(int, match.groups()))


CropOption = str | Sequence[int] | None


def crop_from(option: CropOption) -> Crop | None:
    """A caller's crop: the text "X,Y,WIDTH,HEIGHT", or those four numbers."""
    if option is None:
        return None
    try:
        return Crop.parse(option if isinstance(option, str) else ",".join(map(str, option)))
    except ValueError as error:
        raise UsageError(f"--crop: {error}, such as 0,0,640,720.") from None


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
