"""How a corpus writes its sentences, so that other text can be written the same way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from signloom.text.language import Languages
from signloom.text.normalise import clean
from signloom.text.numbers import spell_digits

# A habit is the corpus's when this share of its sentences follows it. Typing slips are rarer.
NEARLY_ALL = 0.95
DIGIT = re.compile(r"\d")
FINAL_MARKS = ".!?;。！？။"
# A minus sign, the comma of 3,5, the colon of 8:30 and a per cent sign all carry meaning.
MARK = re.compile(r"(?P<numeric>(?<=\d)[.,:/](?=\d)|(?<!\w)-(?=\d)|%)|[^\w\s]")


@dataclass(frozen=True)
class Convention:
    case: Literal["lower", "upper", "mixed"]
    marks: frozenset[str] | None
    """The only marks that stand within sentences; None where the corpus punctuates freely."""
    ending: Literal["bare", "marked", "free"]
    spaced: bool
    """Whether punctuation stands apart from words, as in tokenised text."""
    spells_numbers: bool
    languages: Languages

    @classmethod
    def of(cls, sentences: Sequence[str]) -> Self:
        texts = [text for sentence in sentences if (text := clean(sentence))]
        if not texts:
            return cls("mixed", None, "free", False, False, Languages([]))
        enough = NEARLY_ALL * len(texts)
        bodies = [text.rstrip(FINAL_MARKS) for text in texts]
        ended = [text for text in texts if text[-1] in FINAL_MARKS]
        bare = len(texts) - len(ended) >= enough
        lower = sum(text == text.lower() for text in texts) >= enough
        upper = sum(text == text.upper() for text in texts) >= enough
        marks = Counter(mark for body in bodies for mark in set(_marks_in(body)))
        # Short, ordinary sentences have no commas either, so that alone shows no habit.
        plain = (bare or lower or upper) and len(texts) - marks[","] >= enough
        rare = {mark for mark in ",.:;!?" if len(texts) - marks[mark] >= enough}
        return cls(
            case="lower" if lower and not upper else "upper" if upper and not lower else "mixed",
            marks=frozenset(marks.keys() - rare) if plain else None,
            ending="bare" if bare else "marked" if len(ended) >= enough else "free",
            spaced=sum(text[-2:-1] == " " for text in ended) >= enough,
            spells_numbers=not any(DIGIT.search(text) for text in texts),
            languages=Languages(texts),
        )

    def apply(self, text: str, like: str) -> str:
        """Write `text`, which says the same as the corpus's sentence `like`, the corpus's way."""
        text = clean(text)
        if self.spells_numbers and DIGIT.search(text):
            text = spell_digits(text, self.languages.of(like), like)
        body = text.rstrip(FINAL_MARKS + " ")
        ending = "" if self.ending == "bare" else text[len(body) :].strip()
        if self.ending == "marked" and text[-1:].isalnum():
            ending = "."
        body = MARK.sub(self._rewrite_mark, body)
        if not body.strip():
            return ""
        text = f"{body.strip()}{' ' * self.spaced}{ending}"
        return clean({"lower": text.lower(), "upper": text.upper(), "mixed": text}[self.case])

    def _rewrite_mark(self, match: re.Match[str]) -> str:
        mark = match[0]
        if not _is_punctuation(match):
            return mark
        within_word = re.fullmatch(r"\w['’-]\w", match.string[match.start() - 1 : match.end() + 1])
        if self.marks is not None and not (mark in self.marks and (within_word or mark != "-")):
            return "" if within_word and mark != "-" else " "
        return f" {mark} " if self.spaced and not within_word else mark


def _marks_in(text: str) -> list[str]:
    return [match[0] for match in MARK.finditer(text) if _is_punctuation(match)]


def _is_punctuation(match: re.Match[str]) -> bool:
    return not match["numeric"] and unicodedata.category(match[0]).startswith("P")
