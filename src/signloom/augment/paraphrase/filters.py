"""The paper's filter, and the choice of each sentence's first three paraphrases that pass one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from signloom.augment.paraphrase.file import PER_SENTENCE, Entry, Rejection
from signloom.augment.paraphrase.similarity import HIGHEST, LOWEST, similarity
from signloom.text.convention import Convention


@dataclass(frozen=True)
class Candidate:
    sentence: str
    raw: str
    """The paraphrase as its author wrote it."""
    text: str
    """The paraphrase in the corpus's convention."""


Filter = Callable[[Sequence[Candidate]], list[str | None]]
"""Gives the reason to reject each candidate, or None to keep it."""


def paper_filter(candidates: Sequence[Candidate]) -> list[str | None]:
    scores = (similarity(candidate.sentence, candidate.raw) for candidate in candidates)
    return ["too_different" if s < LOWEST else "near_copy" if s > HIGHEST else None for s in scores]


def select(
    offers: Mapping[str, Sequence[str]], convention: Convention, judge: Filter
) -> list[Entry]:
    """Judge in rounds, each only as many paraphrases as are still wanted, as judging is slow."""
    choices = [_Choice(sentence, texts, convention) for sentence, texts in offers.items()]
    while asked := [(choice, each) for choice in choices for each in choice.next_candidates()]:
        reasons = judge([candidate for _, candidate in asked])
        for (choice, candidate), reason in zip(asked, reasons, strict=True):
            choice.record(candidate, reason)
    return [choice.entry for choice in choices]


class _Choice:
    def __init__(self, sentence: str, offered: Sequence[str], convention: Convention) -> None:
        self.entry = Entry(text=sentence, paraphrases=[])
        self._waiting = iter(offered)
        self._convention = convention
        self._seen = {convention.apply(sentence, sentence).casefold()}

    def next_candidates(self) -> list[Candidate]:
        sentence, wanted = self.entry.text, PER_SENTENCE - len(self.entry.paraphrases)
        candidates: list[Candidate] = []
        while len(candidates) < wanted and (raw := next(self._waiting, None)) is not None:
            candidate = Candidate(sentence, raw, self._convention.apply(raw, sentence))
            if not any(map(str.isalnum, candidate.text)):
                self.record(candidate, "empty")
            elif candidate.text.casefold() in self._seen:
                self.record(candidate, "duplicate")
            else:
                self._seen.add(candidate.text.casefold())
                candidates.append(candidate)
        return candidates

    def record(self, candidate: Candidate, reason: str | None) -> None:
        if reason:
            self.entry.rejected.append(Rejection(text=candidate.raw, reason=reason))
        else:
            self.entry.paraphrases.append(candidate.text)
