"""Counts of sentences and words."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class TextStatistics:
    sentences: int
    unique_sentences: int
    vocabulary: int
    singletons: int
    """Words that occur once."""


def text_statistics(sentences: Iterable[str]) -> TextStatistics:
    """A word is what stands between spaces, with its case and punctuation, as papers count them."""
    sentences = list(sentences)
    words = Counter(word for sentence in sentences for word in sentence.split())
    singletons = sum(count == 1 for count in words.values())
    return TextStatistics(len(sentences), len(set(sentences)), len(words), singletons)


def percent(part: int, whole: int) -> str:
    """Rounded, but never to 0% or 100% unless that is exact."""
    if 0 < part < whole:
        return f"{min(max(round(100 * part / whole), 1), 99)}%"
    return "100%" if part else "0%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
