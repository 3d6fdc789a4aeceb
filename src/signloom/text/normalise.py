"""One spelling for text that differs only in how it was typed or saved."""

import re
import unicodedata
from functools import lru_cache

# The marks in -3, 3,5, 8:30 and 5% change the meaning, and so does the space in "1 2".
_SEPARATOR = re.compile(r"(?P<numeric>(?<=\d)[.,:/ -](?=\d)|(?<!\w)-(?=\d)|%)|[\W_]")
_QUESTION_MARK = re.compile(r"[?？¿؟՞፧]|[\u0370-\u03ff]\s*[;\u037e]")
"""Greek's looks like a semicolon."""


def clean(text: str) -> str:
    """Compose accents and collapse white space. Case and punctuation stay."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=2**17)
def sentence_key(text: str) -> str:
    """Equal for two spellings of one sentence: case, punctuation and spacing do not count.

    Accents, vowel signs, symbols and the marks within numbers do.
    """
    text = clean(unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i"))
    return _SEPARATOR.sub(_if_meaningful, text) or text


def meaning_key(text: str) -> str:
    """As `sentence_key`, but "You come?" differs from "You come.", as a signer's face does."""
    return sentence_key(text) + ("?" if _QUESTION_MARK.search(text) else "")


def _if_meaningful(match: re.Match[str]) -> str:
    return match[0] if match["numeric"] or unicodedata.category(match[0])[0] in "MS" else ""
