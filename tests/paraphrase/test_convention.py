from decimal import Decimal

import pytest

from signloom.text.convention import Convention
from signloom.text.numbers import _value, numbers_differ

BARE = ["am dritten mai wird es minus vier grad kalt", "der wind weht schwach"]


@pytest.mark.parametrize(
    ("corpus", "text", "expected"),
    [
        (BARE, "Kalt, sehr  kalt: „Nord-Wind“!", "kalt sehr kalt nord wind"),
        (BARE, "Am 3. Mai: -4 bis +21 Grad.", "am dritten mai minus vier bis einundzwanzig grad"),
        (["um 8:30 sind es 3,5 grad"], "Um 8:30, da sind es -3,5.", "um 8:30 da sind es -3,5"),
        (["es regnet , oder nicht ."], "Regen, vielleicht", "regen , vielleicht ."),
        (["it's a well-known trick"], "It's well-known - truly.", "it's well-known truly"),
        (["Hoy llueve.", "Hace frío."], "¿Llueve hoy, Ana?", "¿Llueve hoy, Ana?"),
        (["HELLO THERE"], "Hi, there.", "HI THERE"),
        (["πώς είστε"], "ΠΩΣ είστε;", "πως είστε"),
    ],
)
def test_text_takes_the_convention_of_the_corpus(corpus, text, expected):
    assert Convention.of(corpus).apply(text, like=corpus[0]) == expected


@pytest.mark.parametrize(
    ("language", "first", "second", "differ"),
    [
        ("de", "einundzwanzig grad", "21 Grad", False),
        ("de", "einundzwanzig grad", "zweiundzwanzig Grad", True),
        ("de", "vier hundert meter", "vierhundert Meter", False),
        ("de", "minus vier grad", "vier Grad", True),
        ("de", "minus vier grad", "vier Grad minus.", False),
        ("de", "drei tage lang", "eine dreitägige Reise", False),
        ("de", "ein warmer tag", "ein Tag mit zwanzig Grad", True),
        ("es", "tres mil quinientos pesos", "3.500 pesos", False),
        ("es", "al menos cuatro", "4 como mínimo", False),
        ("es", "treinta y dos", "treinta y tres", True),
        ("el", "εφτά μέρες", "επτά ημέρες", False),
        ("el", "δεκατρία", "14", True),
        ("en", "at 8:00", "at eight", False),
        ("xx", "၁၂", "13", True),
    ],
)
def test_numbers_are_compared_by_value(language, first, second, differ):
    assert numbers_differ(first, second, language) == differ
    assert numbers_differ(second, first, language) == differ


@pytest.mark.parametrize(
    ("digits", "value"), [("1.200", "1200"), ("0,125", "0.125"), ("1,200.5", "1200.5")]
)
def test_a_mark_is_a_point_or_groups_thousands(digits, value):
    assert _value(digits) == Decimal(value)
