"""Numbers in sentences, as digits or as words. The spellings are those of Unicode's CLDR."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from signloom.errors import needs_extra
from signloom.text.words import fold, folded_words, stem

DIGITS = re.compile(r"(?:(?<![\w°])[-−])?\d+(?:[.,]\d+)*")
# Digits that stand as a word, with the ending of an ordinal. Not 8:30, A7 or 3D.
SPELLABLE = re.compile(
    r"(?<![\w:/.,])\+?(?P<digits>[-−]?\d+(?:[.,]\d+)*)"
    r"(?P<ending>\.(?= \w)|\.?[ºª]|st|nd|rd|th|ος|ο|η)?(?![\w/]|[:.,]\d)"
)
LONGEST_DIGITS = 15
LONGEST_SPELLING_WORDS = 10
# The numbers whose spellings are looked for, beside those that either sentence has as digits.
KNOWN_VALUES = [*range(-60, 1000), *range(1000, 100_001, 1000), *range(1900, 2051), 10**6]
# In these languages the word for minus also means "less" or "least".
AMBIGUOUS_MINUS = {"ca", "es", "fr", "it", "pt"}
# A minus that may stand apart from its number, as in "zwölf Grad minus".
LOOSE_MINUS = re.compile(r"minus(?! \w)|minus von|unter null|below zero|υπο το μηδεν")
# Everyday forms of CLDR's spellings, as substitutions in folded text.
RESPELLINGS = {
    "de": {"^ein(?=hundert|tausend)": "", r"\B(?=hundert|tausend)": " ", "^zwei$": "zwo"},
    "el": {"επτα": "εφτα", "οκτω": "οχτω", "εννεα": "εννια", "εννεν": "ενεν", "τρια$": "τριων"},
    "en": {"^one (?=hundred|thousand)": ""},
}
# Words that can stand for a number, and need not.
STAND_INS = {
    2: ("beide", "paar", "both", "twice", "couple", "ambos", "ambas"),
    12: ("dutzend", "dozen", "docena", "ντουζιν"),
}

Spelling = tuple[str, ...]


def numbers_differ(first: str, second: str, language: str) -> bool:
    """Whether either sentence has a number that the other lacks, however it is written."""
    in_digits = _digit_values(first) | _digit_values(second)
    ours, our_words = _read(first, language, in_digits)
    theirs, their_words = _read(second, language, in_digits)
    if language in AMBIGUOUS_MINUS or LOOSE_MINUS.search(fold(f"{first}\n{second}")):
        ours, theirs = set(map(abs, ours)), set(map(abs, theirs))
    unmatched = [(value, their_words - our_words) for value in ours - theirs]
    unmatched += [(value, our_words - their_words) for value in theirs - ours]
    # One is also the indefinite article. A change from one to another number still shows.
    return any(value != 1 and not _hides_in(words, value, language) for value, words in unmatched)


def spell_digits(text: str, language: str, like: str) -> str:
    """Digits as words. A number that `like` also has takes the ending that it has there."""
    spoken = _spaced(like)

    def spell(match: re.Match[str]) -> str:
        value = _value(match["digits"])
        spellings = _spellings(value, language)
        if not spellings or value in _digit_values(like):
            return match[0]
        used = [rules for rules, words in spellings.items() if _spaced(words) in spoken]
        ordinals = [rules for rules in [*used, "spellout-ordinal"] if "ordinal" in rules]
        # The dot of "3. Mai" marks an ordinal, but a dot may as well end a sentence.
        if match["ending"] and (match["ending"] != "." or ordinals[0] in used):
            return spellings.get(ordinals[0], match[0])
        cardinal = spellings.get([*used, "spellout-numbering"][0])
        return cardinal + (match["ending"] or "") if cardinal else match[0]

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
    return values, others


def _hides_in(words: set[str], value: Decimal, language: str) -> bool:
    """Whether the number is part of a compound (dreitägig), or has an ending that CLDR lacks."""
    stems = tuple(stem("".join(spelling)) for spelling in _by_spelling([value], language))
    return any(word.startswith(stems + STAND_INS.get(int(value), ())) for word in words)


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
    return _by_spelling(map(Decimal, KNOWN_VALUES), language)


def _by_spelling(values: Iterable[Decimal], language: str) -> dict[Spelling, Decimal]:
    found: dict[Spelling, Decimal] = {}
    for value in values:
        for words in set(map(fold, _spellings(value, language).values())):
            respelled = (re.sub(*change, words) for change in RESPELLINGS.get(language, {}).items())
            found |= {tuple(folded_words(form)): value for form in {words, *respelled}}
    return found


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
