"""The clips of one split, opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from signloom.corpus.clip import Clip, Problem
from signloom.inputs.kinds import InputSettings
from signloom.inputs.signs import Clips


@dataclass(frozen=True)
class Material:
    records: list[Clip]
    clips: Clips
    """In the order of the records."""
    paraphrases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    bare_clips: Clips | None = None
    """The same without the masks and edits that only a stage with views reads."""

    @classmethod
    def open(cls, records: list[Clip], settings: InputSettings) -> Self:
        return cls(records, settings.open([record.source for record in records]))

    @property
    def usable(self) -> list[int]:
        return [index for index in range(len(self.records)) if index not in self.clips.errors]

    @property
    def problems(self) -> list[Problem]:
        errors = self.clips.errors.items()
        return [Problem(self.records[i].line, f"{self.records[i].id}: {e}") for i, e in errors]

    @property
    def notes(self) -> list[str]:
        """Each remark about the clips once, with the first clip that it concerns."""
        concerned: dict[str, list[str]] = {}
        for index, notes in self.clips.notes.items():
            for note in notes:
                concerned.setdefault(note, []).append(self.records[index].id)
        return [
            f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {note}"
            for note, ids in concerned.items()
        ]
