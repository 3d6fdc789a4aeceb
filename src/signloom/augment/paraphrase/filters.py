"""The paper's filter, and the choice of each sentence's first three paraphrases that pass one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from signloom.augment.paraphrase.file import PER_SENTENCE, Entry, Rejection
from signloom.text.convention import Convention
from signloom.text.normalise import clean, sentence_key

LOWEST, HIGHEST = 0.3, 0.95
"""The paper's bounds on similarity."""


@dataclass(frozen=True)
class Candidate:
    sentence: str
    raw: str
    """The paraphrase as its author wrote it."""
    text: str
    """The paraphrase in the corpus's convention."""


type Filter = Callable[[Sequence[Candidate]], list[str | None]]
"""Gives the reason to reject each candidate, or None to keep it."""


def paper_filter(candidates: Sequence[Candidate]) -> list[str | None]:
    scores = (similarity(candidate.sentence, candidate.raw) for candidate in candidates)
    return ["too_different" if s < LOWEST else "near_copy" if s > HIGHEST else None for s in scores]


def similarity(sentence: str, paraphrase: str) -> float:
    """The mean of the paper's four measures (§3.2). Case is ignored; punctuation counts."""
    first, second = clean(sentence).lower(), clean(paraphrase).lower()
    characters = _jaccard(set(first), set(second))
    words = _jaccard(set(first.split()), set(second.split()))
    edits = Levenshtein.normalized_similarity(first, second)
    return (characters + words + edits + _trigram_overlap(first, second)) / 4


def _jaccard(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0


def _trigram_overlap(first: str, second: str) -> float:
    ours, theirs = (Counter(zip(t, t[1:], t[2:], strict=False)) for t in (first, second))
    shared = sum(min(ours[trigram], theirs[trigram]) for trigram in ours.keys() & theirs.keys())
    either = ours.total() + theirs.total() - shared
    return shared / either if either else float(first == second)


def select(
    offers: Mapping[str, Sequence[str]], convention: Convention, check: Filter
) -> list[Entry]:
    """Checking is slow, so each round checks only as many paraphrases as are still wanted."""
    selections = [_Selection(sentence, texts, convention) for sentence, texts in offers.items()]
    while asked := [(each, c) for each in selections for c in each.next_candidates()]:
        reasons = check([candidate for _, candidate in asked])
        for (selection, candidate), reason in zip(asked, reasons, strict=True):
            selection.record(candidate, reason)
    return [selection.entry for selection in selections]


class _Selection:
    """One sentence's paraphrases: those kept or rejected so far, and those still to check."""

    def __init__(self, sentence: str, offered: Sequence[str], convention: Convention) -> None:
        self.entry = Entry(text=sentence, paraphrases=[])
        self._waiting = iter(offered)
        self._convention = convention
        self._seen = {sentence_key(convention.apply(sentence, sentence))}

    def next_candidates(self) -> list[Candidate]:
        sentence, wanted = self.entry.text, PER_SENTENCE - len(self.entry.paraphrases)
        candidates: list[Candidate] = []
        while len(candidates) < wanted and (raw := next(self._waiting, None)) is not None:
            candidate = Candidate(sentence, raw, self._convention.apply(raw, sentence))
            if not any(map(str.isalnum, candidate.text)):
                self.record(candidate, "empty")
            elif sentence_key(candidate.text) in self._seen:
                self.record(candidate, "duplicate")
            else:
                self._seen.add(sentence_key(candidate.text))
                candidates.append(candidate)
        return candidates

    def record(self, candidate: Candidate, reason: str | None) -> None:
        if reason:
            self.entry.rejected.append(Rejection(text=candidate.raw, reason=reason))
        else:
            self.entry.paraphrases.append(candidate.text)
