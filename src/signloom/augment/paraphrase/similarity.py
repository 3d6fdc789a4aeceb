"""The paper's filter: the mean of four measures of surface similarity (its section 3.2)."""

from collections import Counter

from rapidfuzz.distance import Levenshtein

from signloom.text.normalise import clean

LOWEST = 0.3
HIGHEST = 0.95


def similarity(sentence: str, paraphrase: str) -> float:
    """From 0 to 1. Case and spacing are ignored; punctuation counts."""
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
