"""The records of a corpus. They point at media and hold none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from signloom.media.source import Source

SplitName = Literal["train", "dev", "test"]


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    source: Source
    text: str
    gloss: str = ""
    """Glosses separated by spaces; empty where there are none."""
    signer: str | None = None
    split: SplitName | None = None
    line: int = 0
    """The clip's line in its table."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with one row of a table."""

    line: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


@dataclass(frozen=True)
class Corpus:
    path: Path
    clips: list[Clip]
    """Every row that describes a clip, whether or not its media can be read."""
    problems: list[Problem]
    """Why each other row is not among the clips."""
