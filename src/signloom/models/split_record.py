"""Which clips a model has met, kept in its folder so that later scores stay honest."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.split import Split
from signloom.errors import ClipError
from signloom.files import digest, read_versioned, write_json
from signloom.media.identity import fingerprint

FORMAT = 1
NAME = "split.json"
HELD_OUT_TWIN = "holdout"
"""The subfolder in which a refitted model keeps the model that was scored."""
_KEY_LENGTH = 16


def sentence_key(text: str) -> str:
    return digest(text.casefold())[:_KEY_LENGTH]


def _footage_key(clip: Clip) -> str | None:
    try:
        return fingerprint(clip.source)[:_KEY_LENGTH]
    except ClipError:
        return None


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    split: SplitName
    signer: str | None
    sentence: str
    footage: str | None

    @classmethod
    def of(cls, clip: Clip, split: SplitName) -> Self:
        return cls(clip.id, split, clip.signer, sentence_key(clip.text), _footage_key(clip))


@dataclass(frozen=True)
class SplitRecord:
    reason: str
    entries: list[Entry]

    @classmethod
    def of(cls, split: Split) -> Self:
        entries = [Entry.of(clip, name) for name, clips in split.parts.items() for clip in clips]
        return cls(split.reason, entries)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / NAME, FORMAT)
        return cls(stored["reason"], [Entry(**entry) for entry in stored["entries"]])

    def save(self, folder: Path) -> None:
        write_json(folder / NAME, {"format": FORMAT, **asdict(self)})

    @property
    def trained_on(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.split == "train"]

    def splits_of(self, clips: list[Clip]) -> list[SplitName | None]:
        """Each clip's part in this model's training, or None for a clip that is new to it.

        A clip is known by its footage, wherever that has moved, or else by its id and sentence.
        Footage that was trained on counts as training, whatever else it was.
        """
        entries = [*self.entries, *self.trained_on]
        by_footage = {entry.footage: entry.split for entry in entries if entry.footage}
        by_name = {(entry.id, entry.sentence, entry.signer): entry.split for entry in entries}
        return [
            by_footage.get(_footage_key(clip) or "")
            or by_name.get((clip.id, sentence_key(clip.text), clip.signer))
            for clip in clips
        ]
