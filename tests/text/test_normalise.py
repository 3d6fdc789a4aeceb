import pytest

from signloom.text.normalise import sentence_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Es regnet.", "es regnet"),
        ("es regnet .", "ES  REGNET!"),
        ("It’s cold, isn't it?", "it 's cold is n't it"),
        ("Grüße", "GRU\u0308SSE"),
        ("今天 下雨。", "今天下雨"),
        ("Ｎｏ．３", "no 3"),
        ("İyi", "iyi"),
        ("rain\u200b\u00ad", "rain"),
    ],
)
def test_spellings_of_one_sentence_have_one_key(one, other):
    assert sentence_key(one) == sentence_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("schon", "schön"),
        ("-3 Grad", "3 Grad"),
        ("3,5 Grad", "35 Grad"),
        ("5%", "5"),
        ("5 €", "5 $"),
        ("ကား", "ကို"),
        ("दिल", "दाल"),
        ("?", "!"),
    ],
)
def test_different_sentences_have_different_keys(one, other):
    assert sentence_key(one) != sentence_key(other)
