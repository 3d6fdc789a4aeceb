"""Files of paraphrases: JSON Lines, with a `{text, paraphrases}` object for each sentence."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from signloom import outputs
from signloom.errors import SignloomError
from signloom.text.convention import Convention
from signloom.text.normalise import meaning_key, sentence_key
from signloom.text.reading import read_text

FORMAT_VERSION = 2
"""Version 1 has the same keys, but left no receipt by which to tell whether it was edited."""
PER_SENTENCE = 3


class Rejection(BaseModel):
    text: str
    reason: str


class Entry(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: str
    paraphrases: list[str]
    rejected: list[Rejection] = []
    llm: str | None = None
    filter: str | None = None
    version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Paraphrases:
    by_sentence: dict[str, list[str]]
    """Only sentences that have a paraphrase, spelled as they were asked for."""
    author: str | None
    """The LLM that wrote most of them, if the file says."""


def paraphrases_for(path: str | Path, sentences: Sequence[str]) -> Paraphrases:
    """Up to three paraphrases for each of `sentences`, written as those sentences are."""
    if not (stored := read_entries(Path(path))):
        raise SignloomError(f"{path} is empty. `signloom paraphrase` writes a file of paraphrases.")
    convention = Convention.of(sentences)
    entries = entries_for(stored, sentences)
    by_sentence = {}
    for sentence, entry in entries.items():
        written = dict.fromkeys(convention.apply(text, sentence) for text in entry.paraphrases)
        copies = "", sentence_key(convention.apply(sentence, sentence))
        if kept := [text for text in written if sentence_key(text) not in copies]:
            by_sentence[sentence] = kept[:PER_SENTENCE]
    authors = [llm for sentence in by_sentence if (llm := entries[sentence].llm)]
    return Paraphrases(by_sentence, max(dict.fromkeys(authors), key=authors.count, default=None))


def entries_for(entries: Iterable[Entry], sentences: Sequence[str]) -> dict[str, Entry]:
    """Each sentence's entry, where it has one. Repeated lines are joined."""
    found: dict[str, Entry] = {}
    for entry in entries:
        key = meaning_key(entry.text)
        if key in found:
            joined = found[key].paraphrases + entry.paraphrases
            entry = found[key].model_copy(update={"paraphrases": joined})
        found[key] = entry
    # A corpus with no final punctuation writes its questions without their mark.
    if all(text[-1:].isalnum() for text in sentences):
        found = {key.removesuffix("?"): entry for key, entry in found.items()} | found
    return {text: found[key] for text in sentences if (key := meaning_key(text)) in found}


def read_entries(path: Path) -> list[Entry]:
    # Not splitlines(): JSON strings may hold separators such as U+2028.
    lines = enumerate(re.split(r"\r\n?|\n", read_text(path)), start=1)
    return [_parse(line, f"{path}, line {number}") for number, line in lines if line.strip()]


def _parse(line: str, place: str) -> Entry:
    try:
        entry = Entry.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"][:1]), fault["msg"]])
        raise SignloomError(
            f'{place}: {cause}. Each line must read {{"text": "...", "paraphrases": ["..."]}}.'
        ) from None
    if entry.version > FORMAT_VERSION:
        raise SignloomError(
            f"{place} has format version {entry.version}, and this signloom reads up to "
            f"{FORMAT_VERSION}. Upgrade signloom."
        )
    return entry


def write_entries(path: Path, entries: Iterable[Entry]) -> None:
    lines = (
        json.dumps(entry.model_dump(exclude_none=True), ensure_ascii=False) for entry in entries
    )
    outputs.write_text(path, "".join(f"{line}\n" for line in lines))
