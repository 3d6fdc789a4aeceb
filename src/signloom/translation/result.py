"""What comes of translating one input."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Self

from signloom.annotations.subtitles import clock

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
    def gloss(self) -> str:
        return " ".join(each.gloss for each in self.glosses)

    @property
    def marked_text(self) -> str:
        return f"{DOUBT_MARK} {self.text}" if self.doubtful else self.text

    def as_dict(self) -> dict[str, Any]:
        """With JSON's types."""
        return asdict(self, dict_factory=_with_lists)

    def as_cells(self, glosses: bool) -> dict[str, object]:
        """For a table's row."""
        return {
            "text": self.text,
            **({"gloss": self.gloss} if glosses else {}),
            "confidence": self.confidence if self.text else None,
            "doubtful": ("yes" if self.doubtful else "no") if self.text else None,
            "reason": self.reason,
        }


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
    readable: bool = True
    """False if the input could not be read, as against holding no sentence."""

    @classmethod
    def of(cls, name: str, found: Sequence[Cue], notes: tuple[str, ...]) -> Self:
        """From at least one cue. Those with no text become notes."""
        if not (cues := tuple(cue for cue in found if cue.text)):
            return cls(name, None, reason=found[0].reason, notes=notes)
        notes += tuple(
            f"No sentence at {clock(cue.start_s)}. {cue.reason}" for cue in found if not cue.text
        )
        doubts = [cue.reason for cue in cues if cue.doubtful]
        if doubts and cues[1:]:
            doubts = [f"Doubtful sentences: {len(doubts)} of {len(cues)}."]
        return cls(
            name,
            "\n".join(cue.text for cue in cues),
            round(fmean(cue.confidence for cue in cues), 3),
            doubtful=bool(doubts),
            reason=doubts[0] if doubts else None,
            alternatives=() if cues[1:] else cues[0].alternatives,
            notes=notes,
            cues=cues,
        )

    def as_cue(self, start_s: float = 0, end_s: float = 0) -> Cue:
        """All its sentences as one, for a table's row or a marked segment."""
        return Cue(
            start_s,
            end_s,
            " ".join(cue.text for cue in self.cues),
            self.confidence or 0,
            self.doubtful,
            self.reason,
            self.alternatives,
            tuple(gloss for cue in self.cues for gloss in cue.glosses),
        )

    def as_dict(self) -> dict[str, Any]:
        """With JSON's types."""
        return asdict(self, dict_factory=_with_lists)

    def __str__(self) -> str:
        return self.text or ""


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
