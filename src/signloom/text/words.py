"""The words of a sentence: for counting, and in a form for comparing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from signloom.text.normalise import sentence_key

ACCENT = re.compile("[\u0300-\u036f]")
_HAN_AND_KANA = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_WORD = re.compile(rf"[{_HAN_AND_KANA}]|[^\s{_HAN_AND_KANA}]+")


def words_of(sentence: str) -> list[str]:
    """What stands between spaces, with its case and punctuation, as papers count words.

    Chinese and Japanese have no spaces, so each of their characters is a word.
    """
    return sentence.split() if sentence.isascii() else _WORD.findall(sentence)


@dataclass(frozen=True)
class TextStatistics:
    sentences: int
    unique_sentences: int
    vocabulary: int
    singletons: int
    """Words that occur once."""


def text_statistics(sentences: Iterable[str]) -> TextStatistics:
    sentences = list(sentences)
    words = Counter(word for sentence in sentences for word in words_of(sentence))
    singletons = sum(count == 1 for count in words.values())
    unique = {sentence_key(sentence) for sentence in sentences if sentence}
    return TextStatistics(len(sentences), len(unique), len(words), singletons)


def fold(text: str) -> str:
    return ACCENT.sub("", unicodedata.normalize("NFD", text.casefold()))


def folded_words(text: str) -> list[str]:
    """Digits are left out."""
    return re.findall(r"[^\W\d_]+", fold(text))


def stem(word: str) -> str:
    """Enough of a folded word to find it under another ending or at the start of a compound."""
    return word[: max(4, len(word) - 2)]
