"""The clips of one split, opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from signloom.corpus.clip import Clip, Problem, Sentence
from signloom.errors import ClipError
from signloom.inputs.signs import MOST_FRAMES, Clips, InputKind

MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class Dataset:
    records: list[Clip]
    clips: Clips
    """In the order of the records."""
    paraphrases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    view_clips: Clips | None = None
    """The same with the masks and edits that only a stage with views reads."""
    unlabelled: Dataset | None = None
    sentences: Sequence[Sentence] = ()
    """Glossed sentences that have no clip."""
    extra_records: int = 0
    """How many of the last records are from `--extra`."""

    @classmethod
    def open(cls, records: list[Clip], kind: InputKind, lasting: bool = False) -> Self:
        return cls(records, kind.open([record.source for record in records], lasting))

    def leave_out_overlong(self) -> None:
        """The memory for attention grows with the square of a clip's or a sentence's length."""
        clips = self.clips
        for index in self.usable:
            record, fps = self.records[index], clips.kind.fps
            characters = max(len(record.text), len(record.gloss))
            if clips.lengths[index] > MOST_FRAMES:
                seconds, most = clips.lengths[index] / fps, MOST_FRAMES / fps
                excess = f"lasts {seconds:.0f} s, and training takes up to {most:g} s"
            elif characters > MOST_CHARACTERS:
                excess = (
                    f"has {characters:,} characters, and training takes up to {MOST_CHARACTERS:,}"
                )
            else:
                continue
            clips.errors[index] = ClipError(f"It {excess}. Cut it into sentences.")
            clips.lengths[index] = 0

    @property
    def corpus(self) -> Self:
        """Without the extra clips, which say nothing of how long a sentence is or how it ends."""
        own = self.records[: len(self.records) - self.extra_records]
        return replace(self, records=own, extra_records=0)

    @property
    def usable(self) -> list[int]:
        return [index for index in range(len(self.records)) if index not in self.clips.errors]

    @property
    def problems(self) -> list[Problem]:
        errors = sorted(self.clips.errors.items())
        return [Problem(self.records[i].line, f"{self.records[i].id}: {e}") for i, e in errors]

    @property
    def notes(self) -> list[str]:
        """Each remark about the clips once, with the first clip that it concerns."""
        concerned: dict[str, list[str]] = {}
        for index, notes in (self.view_clips or self.clips).notes.items():
            for note in notes:
                concerned.setdefault(note, []).append(self.records[index].id)
        return [
            f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {note}"
            for note, ids in concerned.items()
        ]
