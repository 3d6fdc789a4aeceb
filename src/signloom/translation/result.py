"""What comes of translating one input."""

from dataclasses import asdict, dataclass
from typing import Any

DOUBT_MARK = "(?)"


@dataclass(frozen=True)
class TimedGloss:
    gloss: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Cue:
    """One sentence, and when it was signed."""

    start_s: float
    end_s: float
    text: str
    """Empty where the signing got no sentence. A `Translation` lists no such cue."""
    confidence: float
    doubtful: bool
    reason: str | None = None
    """Why it is doubtful or has no text."""
    alternatives: tuple[str, ...] = ()
    """The next best sentences."""
    glosses: tuple[TimedGloss, ...] = ()
    """In order and not overlapping, if they were asked for."""

    @property
    def marked_text(self) -> str:
        return f"{DOUBT_MARK} {self.text}" if self.doubtful else self.text

    def as_dict(self) -> dict[str, Any]:
        """With JSON's types."""
        return asdict(self, dict_factory=_with_lists)


@dataclass(frozen=True)
class Translation:
    input: str
    text: str | None
    """The sentences of all its cues."""
    confidence: float | None = None
    """From 0 to 1: the chrF to expect against a reference, as a fraction."""
    doubtful: bool = False
    reason: str | None = None
    """Why there is no text, or why it is doubtful."""
    alternatives: tuple[str, ...] = ()
    """The next best sentences, where there is one cue."""
    notes: tuple[str, ...] = ()
    cues: tuple[Cue, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """With JSON's types."""
        return asdict(self, dict_factory=_with_lists)

    def __str__(self) -> str:
        return self.text or ""


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
