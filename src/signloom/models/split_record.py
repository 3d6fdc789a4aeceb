"""Which clips a model has met, kept in its folder so that later scores stay honest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

from signloom.corpus import footage
from signloom.corpus.clip import PARTS, Clip, SplitName
from signloom.corpus.footage import Footage
from signloom.corpus.split import Split
from signloom.errors import ClipError, SignloomError
from signloom.files import digest, read_versioned, write_json
from signloom.media.identity import content_hashes, fingerprint
from signloom.media.info import ASSUMED_FPS
from signloom.media.source import Source
from signloom.text.normalise import sentence_key

FORMAT = 2
NAME = "split.json"
HELD_OUT_TWIN = "holdout"
"""The subfolder in which a refitted model keeps the model that was scored."""
_HASH_LENGTH = 16
_SPAN_IN_ID = re.compile(r"([^/]*)@(\d+\.\d+)-(\d+\.\d+)?(#\w+)?$")


@dataclass(frozen=True, slots=True)
class Entry:
    """A row, as hashes: a model folder holds no sentence or clip.

    `sentence` and `footage` hash the row exactly as it is spelt. `wording` and `stretch` match it
    under any punctuation or way of writing its span. Format 1 lacked those two, so they stay out
    of the repr, which is part of a run's identity.
    """

    id: str
    split: SplitName
    signer: str | None
    sentence: str
    footage: str | None
    wording: str | None = field(default=None, repr=False)
    stretch: Footage | None = field(default=None, repr=False)


@dataclass(frozen=True)
class SplitRecord:
    reason: str
    entries: list[Entry]

    @classmethod
    def of(cls, split: Split) -> Self:
        """Extra rows count as training."""
        clips = [*split.train, *split.dev, *split.test, *split.extra.clips]
        names: list[SplitName] = [name for name, part in split.parts.items() for _ in part]
        names += ["train" for _ in split.extra.clips]
        exact = _fingerprints(clip.source for clip in clips)
        entries = [
            Entry(
                clip.id,
                name,
                clip.signer,
                _hash(clip.label.casefold()),
                exact.get(clip.source),
                _wording(clip.label),
                stretch,
            )
            for clip, name, stretch in zip(clips, names, footage.of_rows(clips), strict=True)
        ]
        entries += (
            Entry("", "train", None, _hash(row.label.casefold()), None, _wording(row.label))
            for row in split.extra.sentences
        )
        return cls(split.reason, entries)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / NAME, FORMAT)
        try:
            return cls(stored["reason"], [_restored(**entry) for entry in stored["entries"]])
        except (KeyError, TypeError, ValueError) as error:
            raise SignloomError(f"{folder / NAME} is damaged.") from error

    def save(self, folder: Path) -> None:
        names = [each.name for each in fields(Entry)]
        entries = [
            {name: getattr(entry, name) for name in names}
            | {"stretch": entry.stretch and entry.stretch.stored()}
            for entry in self.entries
        ]
        write_json(folder / NAME, {"format": FORMAT, "reason": self.reason, "entries": entries})

    @property
    def trained_on(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.split == "train"]

    @cached_property
    def signers(self) -> list[str]:
        """Those in training."""
        return sorted({entry.signer for entry in self.trained_on if entry.signer})

    def has_seen_signer(self, signer: str) -> bool:
        return signer.casefold() in map(str.casefold, self.signers)

    def has_seen_sentence(self, text: str) -> bool:
        """`text` is a clip's label."""
        wordings, exact = self._trained_sentences
        return _wording(text) in wordings or bool(exact and exact & _spellings(text))

    @cached_property
    def _trained_sentences(self) -> tuple[set[str | None], set[str]]:
        entries = self.trained_on
        return {e.wording for e in entries}, {e.sentence for e in entries if not e.wording}

    def splits_of(self, clips: list[Clip]) -> list[SplitName | None]:
        """Each clip's part in this model's training, or None for a clip that is new to it.

        A clip is known by its footage, wherever that has moved, or else by its id and sentence.
        Footage that was trained on counts as training, whatever else it was.
        """
        entries = _with_stretches(self.entries, clips)
        shown = footage.of_rows(clips)
        by_footage: dict[Footage, SplitName] = {}
        by_name: dict[tuple[str, str], SplitName] = {}
        for name in reversed(PARTS):
            part = [entry for entry in entries if entry.split == name]
            stretches = (entry.stretch for entry in part if entry.stretch)
            by_footage |= dict.fromkeys(footage.among(shown, stretches), name)
            by_name |= {(_name(entry), entry.wording or entry.sentence): name for entry in part}
        return [
            by_footage.get(each)
            or by_name.get((_name(clip), _wording(clip.label)))
            or by_name.get((_name(clip), _hash(clip.label.casefold())))
            for clip, each in zip(clips, shown, strict=True)
        ]


def _hash(text: str) -> str:
    return digest(text)[:_HASH_LENGTH]


def _wording(text: str) -> str:
    return _hash(sentence_key(text))


def _name(row: Clip | Entry) -> str:
    return f"{row.id}\n{(row.signer or '').casefold()}"


def _fingerprints(sources: Iterable[Source]) -> dict[Source, str]:
    """Of those that can be read. Each file is hashed once, however many clips it holds."""
    found, content = {}, cache(content_hashes)
    for source in sources:
        with suppress(ClipError):
            found[source] = fingerprint(source, content(source.path))[:_HASH_LENGTH]
    return found


def _restored(stretch: list[Any] | None = None, **entry: Any) -> Entry:
    return Entry(**entry, stretch=Footage.restored(stretch) if stretch else None)


def _spellings(text: str) -> set[str]:
    """Format 1 hashed a sentence with its punctuation, so the usual endings are tried."""
    typed = text.casefold()
    bare = typed.rstrip(" .?!。")
    endings = ("", ".", " .", "?", "!", "。")
    return {_hash(typed), *(_hash(bare + ending) for ending in endings)}


def _with_stretches(entries: list[Entry], clips: list[Clip]) -> list[Entry]:
    """Format 1 hashed a file together with how its row was spelt, so the likely rows are tried."""
    wanted = {entry.footage for entry in entries if not entry.stretch} - {None}
    if not wanted:
        return entries
    rows = {exact: row for row, exact in _fingerprints(_likely_rows(entries, clips)).items()}
    return [
        replace(entry, stretch=footage.of(rows[entry.footage]))
        if entry.footage in wanted and entry.footage in rows
        else entry
        for entry in entries
    ]


def _likely_rows(entries: list[Entry], clips: list[Clip]) -> Iterator[Source]:
    """Each file whole, and with the spans that the clips or the entries' ids give it."""
    named_spans = defaultdict(set)
    for entry in entries:
        if span := _SPAN_IN_ID.search(entry.id):
            named_spans[span[1]].add((float(span[2]), float(span[3]) if span[3] else None))
    spans: dict[Source, set[tuple[float, float | None]]] = {}
    for source in (clip.source for clip in clips):
        whole = replace(source, start_s=None, end_s=None)
        if whole not in spans:
            spans[whole] = {(0.0, None), *named_spans[source.path.name]}
        spans[whole].add((source.start_s or 0.0, source.end_s))
    for whole, each in spans.items():
        rates, layouts, crops = (
            {whole.fps, None, ASSUMED_FPS},
            {whole.layout, None},
            {whole.crop, None},
        )
        for (start_s, end_s), fps, layout, crop in product(each, rates, layouts, crops):
            for start in {start_s, start_s or None}:
                yield Source(whole.path, start, end_s, crop, fps, layout, whole.member)
