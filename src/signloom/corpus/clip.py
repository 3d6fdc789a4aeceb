"""The records of a corpus. They point at media and hold none."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from signloom.media.source import Source
from signloom.text.tables import Table

SplitName = Literal["train", "dev", "test"]
PARTS: tuple[SplitName, ...] = ("train", "dev", "test")


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    source: Source
    text: str
    """Empty in a corpus of glosses alone, and in a table that is yet to be translated."""
    gloss: str = ""
    """Glosses separated by spaces; empty where there are none."""
    signer: str | None = None
    split: SplitName | None = None
    line: int = 0
    """The clip's line in its table."""

    @property
    def label(self) -> str:
        """What a model should answer: the text, or the glosses where there is none."""
        return self.text or self.gloss


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence without a clip."""

    text: str
    """Empty only in a list of glosses alone."""
    gloss: str = ""
    line: int = 0

    @property
    def label(self) -> str:
        return self.text or self.gloss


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
    table: Table = field(default_factory=lambda: Table({}, []), repr=False, compare=False)
    """The cells as they were typed, other columns included."""

    @property
    def glosses_only(self) -> bool:
        """Whether this is a corpus for recognition: its clips have glosses, and none has text."""
        return any(clip.gloss for clip in self.clips) and not any(clip.text for clip in self.clips)


@dataclass(frozen=True)
class Extra:
    """The rows of `--extra` tables. Each teaches what it can, and none is held out."""

    unlabelled: list[Clip] = field(default_factory=list)
    """Signing with neither text nor glosses."""
    labelled: list[Clip] = field(default_factory=list)
    """Clips with glosses, as in a dictionary, with text, or with both."""
    sentences: list[Sentence] = field(default_factory=list)
    """Sentences with glosses, to build from other clips' signs."""
    held_out: int = 0
    """How many rows were left out because they show dev or test footage."""
    problems: list[Problem] = field(default_factory=list)
    """Each message ends with the name of its table."""

    @property
    def clips(self) -> list[Clip]:
        return self.unlabelled + self.labelled
