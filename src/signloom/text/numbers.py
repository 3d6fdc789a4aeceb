"""Numbers in sentences, as digits or as words. The spellings are those of Unicode's CLDR."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from signloom.errors import needs_extra
from signloom.text.words import folded_words, stem

DIGITS = re.compile(r"(?:(?<![\w°])[-−])?\d+(?:[.,]\d+)*")
# Digits that stand as a word, with the ending of an ordinal. Not 8:30, A7 or 3D.
SPELLABLE = re.compile(
    r"(?<![\w:/.,])(?P<digits>[-−]?\d+(?:[.,]\d+)*)"
    r"(?P<ending>\.(?= \w)|\.?[ºª]|st|nd|rd|th|ος|ο|η)?(?![\w/]|[:.,]\d)"
)
LONGEST_DIGITS = 15
LONGEST_SPELLING_WORDS = 10
# Words for other numbers are read in parts, unless the other sentence has them as digits.
KNOWN_VALUES = [*range(-60, 1000), *range(1000, 100_001, 1000), *range(1900, 2051), 10**6]
# Here the word for minus also means "less" or "least".
AMBIGUOUS_MINUS = {"ca", "es", "fr", "it", "pt"}
EVERYDAY_SPELLINGS = {
    "de": {"zwo": 2, "beide": 2, "beiden": 2, "dutzend": 12, "hundert": 100, "tausend": 1000},
    "el": {"εφτα": 7, "οχτω": 8, "εννια": 9, "τριων": 3, "δεκαξι": 16, "ενενηντα": 90},
    "en": {"both": 2, "twice": 2, "dozen": 12, "hundred": 100, "thousand": 1000},
    "es": {"ambos": 2, "ambas": 2, "docena": 12},
}

Spelling = tuple[str, ...]


def numbers_differ(first: str, second: str, language: str) -> bool:
    """Whether either sentence has a number that the other lacks, however it is written."""
    in_digits = _digit_values(first) | _digit_values(second)
    ours, our_words = _read(first, language, in_digits)
    theirs, their_words = _read(second, language, in_digits)
    unmatched = [(value, their_words - our_words) for value in ours - theirs]
    unmatched += [(value, our_words - their_words) for value in theirs - ours]
    # One is also the indefinite article. A change from one to another number still shows.
    return any(value != 1 and not _hides_in(words, value, language) for value, words in unmatched)


def spell_digits(text: str, language: str, like: str) -> str:
    """Digits as words. A number that `like` also has is written as it is there, in its case."""
    spoken = _spaced(like)

    def spell(match: re.Match[str]) -> str:
        value = _value(match["digits"])
        spellings = _spellings(value, language)
        if not spellings or value in _digit_values(like):
            return match[0]
        used = [rules for rules, words in spellings.items() if _spaced(words) in spoken]
        usual = ["spellout-ordinal"] if match["ending"] else []
        rules = next(
            (name for name in [*used, *usual, "spellout-numbering"] if name in spellings), None
        )
        if rules is None or (match["ending"] and "ordinal" not in rules):
            return spellings[rules] + "." if rules and match["ending"] == "." else match[0]
        return spellings[rules]

    return SPELLABLE.sub(spell, text)


def _spaced(text: str) -> str:
    return f" {' '.join(folded_words(text))} "


def _read(text: str, language: str, also: set[Decimal]) -> tuple[set[Decimal], set[str]]:
    """The numbers in a text, and its other words."""
    known, extra = _lexicon(language), _by_spelling(also, language)
    values, others, words = _digit_values(text), set(), folded_words(text)
    while words:
        for length in range(min(len(words), LONGEST_SPELLING_WORDS), 0, -1):
            start = tuple(words[:length])
            if (value := extra.get(start, known.get(start))) is not None:
                values.add(value)
                break
        else:
            others.add(words[0])
        del words[:length]
    return set(map(abs, values)) if language in AMBIGUOUS_MINUS else values, others


def _hides_in(words: set[str], value: Decimal, language: str) -> bool:
    """Whether the number is part of a compound (dreitägig), or has an ending that CLDR lacks."""
    stems = tuple(stem("".join(spelling)) for spelling in _by_spelling([value], language))
    return any(word.startswith(stems) for word in words)


def _digit_values(text: str) -> set[Decimal]:
    signed = re.sub(r"(?i)\b(minus|μείον) (?=\d)", "-", text)
    without_full_hours = re.sub(r"(?<=\d):00\b", "", signed)
    return {_value(digits) for digits in DIGITS.findall(without_full_hours)}


def _value(digits: str) -> Decimal:
    """A mark before exactly three digits groups thousands; the last of any others is the point."""
    grouped = re.sub(r"(?<!\b0)[.,](?=\d{3}(?!\d))", "", digits.replace("−", "-"))
    return Decimal(re.sub(r"\.(?=.*\.)", "", grouped.replace(",", ".")))


@cache
def _lexicon(language: str) -> dict[Spelling, Decimal]:
    everyday = EVERYDAY_SPELLINGS.get(language, {})
    lexicon = _by_spelling(map(Decimal, KNOWN_VALUES), language)
    return lexicon | {(word,): Decimal(value) for word, value in everyday.items()}


def _by_spelling(values: Iterable[Decimal], language: str) -> dict[Spelling, Decimal]:
    return {
        tuple(folded_words(words)): value
        for value in values
        for words in _spellings(value, language).values()
    }


@cache
def _spellings(value: Decimal, language: str) -> dict[str, str]:
    """By the name of the CLDR rules: each gender and case, and ordinals up to a hundred."""
    engine = _engine(language)
    if engine is None or len(str(value)) > LONGEST_DIGITS:
        return {}
    from unicode_rbnf.engine import RbnfError

    number = int(value) if value == int(value) else value
    spellings = {}
    for name, rules in engine.rulesets.items():
        wanted = 0 < value <= 100 or "ordinal" not in name
        if wanted and name.startswith("spellout") and not rules.is_private:
            with suppress(RbnfError):
                spellings[name] = engine.format_number(number, ruleset_names=[name]).text
    return {name: words for name, words in spellings.items() if folded_words(words)}


@cache
def _engine(language: str) -> Any:
    with needs_extra("llm"):
        from unicode_rbnf import RbnfEngine

    supported = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if supported else None
