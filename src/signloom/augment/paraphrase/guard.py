"""The meaning guard: word checks for changes that a model can overlook, then entailment."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from rapidfuzz import fuzz

from signloom.augment.paraphrase.entailment import Pair
from signloom.augment.paraphrase.filters import HIGHEST, Candidate, similarity
from signloom.errors import needs_extra
from signloom.text.language import Languages, switches_language
from signloom.text.numbers import numbers_differ
from signloom.text.words import fold, folded_words, stem

with needs_extra("llm"):
    from babel import Locale, localedata

# Chosen on benchmarks/guard/tuning.tsv.
LEAST_ENTAILMENT = 0.5
LEAST_ENTAILMENT_IF_NEGATED = 0.9
# The entailment model was trained on pairs of up to 512 tokens.
LONGEST_PAIR_CHARACTERS = 2000

# Patterns for folded text, in the order north, south, east, west, left, right.
DIRECTIONS = {
    "de": r"nord sud (\b|nord|sud)ost west \blink \brecht(s|e[mnr]?)\b",
    "el": r"βορ(ει|ρα|ια) \bνοτ(ι|ο) ανατολ δυτικ|\bδυση αριστερ δεξι",
    "en": r"north south (\b|th)east west \bleft\b \bright\b",
    "es": r"\bnor(te|d?este|oeste) \bsu(r|[rd]o?este)\b (\b|r|d)este\b oeste izquierd derech",
}
NEGATIONS = {
    "de": r"nicht|nichts|kein\w*|nie|niemals|niemand\w*|nirgend\w*|ohne|weder",
    "el": r"δεν?|μην?|οχι|ουτε|ποτε|χωρισ|κανεισ|κανεναν?|κανενασ|καμια|τιποτ[αε]|πουθενα",
    "en": r"no|not|t|cannot|never|nobody|nothing|none|nowhere|neither|without",
    "es": r"no|ni|nunca|jamas|nadie|nada|ningun[oa]?|tampoco|sin(?! embargo)",
}
CAPITALISES_NOUNS = {"de", "lb"}
SAME_NAME_PERCENT = 75
# Not the first word of a sentence, clause or quotation, and not an abbreviation.
INNER_WORD = re.compile(r"(?<=[\w,] )[^\W\d_]{3,}")


class MeaningGuard:
    """A Filter. `entailment` scores pairs as `Entailment` does."""

    def __init__(
        self, languages: Languages, entailment: Callable[[Sequence[Pair]], list[float]]
    ) -> None:
        self._languages, self._entailment = languages, entailment

    def __call__(self, candidates: Sequence[Candidate]) -> list[str | None]:
        reasons = {candidate: self._quick_reason(candidate) for candidate in candidates}
        for reason, forward in (("unsupported", True), ("incomplete", False)):
            passing = [candidate for candidate in reasons if reasons[candidate] is None]
            pairs = [(c.sentence, c.text) if forward else (c.text, c.sentence) for c in passing]
            for candidate, probability in zip(passing, self._entailment(pairs), strict=True):
                reasons[candidate] = self._verdict(candidate, probability, reason)
        return [reasons[candidate] for candidate in candidates]

    def _quick_reason(self, candidate: Candidate) -> str | None:
        sentence, raw = candidate.sentence, candidate.raw
        if len(sentence) + len(raw) > LONGEST_PAIR_CHARACTERS:
            return "too_long"
        language = self._languages.of(sentence)
        checks = {
            "language": switches_language,
            "number": numbers_differ,
            "date": swaps_date,
            "direction": swaps_direction,
            "name": changes_name,
        }
        for reason, fails in checks.items():
            if fails(sentence, raw, language):
                return reason
        return "near_copy" if similarity(sentence, raw) > HIGHEST else None

    def _verdict(self, candidate: Candidate, probability: float, reason: str) -> str | None:
        language = self._languages.of(candidate.sentence)
        # "No rain" can stand for "dry", so a negation raises the bar and does not decide.
        if negates_one(candidate.sentence, candidate.raw, language):
            return "negation" if probability < LEAST_ENTAILMENT_IF_NEGATED else None
        return reason if probability < LEAST_ENTAILMENT else None


def swaps_date(first: str, second: str, language: str) -> bool:
    """Whether a weekday or month stands in place of another."""
    return _swapped(_calendar(language), first, second)


def swaps_direction(first: str, second: str, language: str) -> bool:
    return _swapped(DIRECTIONS.get(language, "").split(), first, second)


def _swapped(patterns: list[str], first: str, second: str) -> bool:
    """Only a swap counts: one such word alone may be a namesake (may, este) or a synonym."""
    ours, theirs = (
        {pattern for pattern in patterns if re.search(pattern, text)}
        for text in (fold(first), fold(second))
    )
    return bool(ours - theirs and theirs - ours)


@cache
def _calendar(language: str) -> list[str]:
    if not localedata.exists(language):
        return []
    locale = Locale.parse(language)
    names = [
        name for part in (locale.days, locale.months) for name in part["format"]["wide"].values()
    ]
    return [rf"\b{re.escape(stem(fold(name)))}" for name in names]


def changes_name(first: str, second: str, language: str) -> bool:
    """Whether a capitalised word of either sentence has no likeness in the other."""
    return language not in CAPITALISES_NOUNS and (
        _loses_name(first, second) or _loses_name(second, first)
    )


def _loses_name(text: str, other: str) -> bool:
    inner = INNER_WORD.findall(text)
    names = [fold(word) for word in inner if word.istitle()]
    if len(names) == len(inner) > 2:  # A headline, in which capitals mark nothing.
        return False
    words = folded_words(other)
    return any(all(fuzz.ratio(name, word) < SAME_NAME_PERCENT for word in words) for name in names)


def negates_one(first: str, second: str, language: str) -> bool:
    """Whether only one of the sentences has a word of negation."""
    if language not in NEGATIONS:
        return False
    pattern = re.compile(rf"\b({NEGATIONS[language]})\b")
    return bool(pattern.search(fold(first))) != bool(pattern.search(fold(second)))
