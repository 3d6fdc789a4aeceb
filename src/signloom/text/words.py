"""Words in a form for comparing: no case, accents or punctuation."""

import re
import unicodedata

ACCENT = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    return ACCENT.sub("", unicodedata.normalize("NFD", text.casefold()))


def folded_words(text: str) -> list[str]:
    """Digits are left out."""
    return re.findall(r"[^\W\d_]+", fold(text))


def stem(word: str) -> str:
    """Enough of a folded word to find it under another ending or at the start of a compound."""
    return word[: max(4, len(word) - 2)]
