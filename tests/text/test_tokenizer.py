import pytest
from hypothesis import given
from hypothesis import strategies as st

from signloom.text.normalise import clean
from signloom.text.tokenizer import SPECIAL_TOKENS, UNKNOWN, Subwords, Words

SENTENCES = [
    "Wie geht's, Frau Müller?",
    "Πού είναι το φαρμακείο;",
    "今天天气很好。",
    "မီး ငြှိမ်း ။",
    "a </s> b <unk> c [PAD] 3,5 °C",
    "أين المحطة؟",
    "a lower ▁ block",
]


@pytest.mark.parametrize("size", [10, 2000])
def test_subwords_give_back_script_case_and_punctuation(size):
    tokenizer = Subwords(Subwords.learn(SENTENCES, size).state())
    for sentence in SENTENCES:
        assert min(tokenizer.encode(sentence)) >= SPECIAL_TOKENS
        assert tokenizer.decode(tokenizer.encode(sentence)) == sentence


@given(st.text(min_size=1, max_size=30).map(clean).filter(bool))
def test_subwords_give_back_any_text(sentence):
    tokenizer = Subwords.learn([sentence], 20)
    assert tokenizer.decode(tokenizer.encode(sentence)) == sentence


@pytest.mark.parametrize("old", [Subwords.learn(["the cat"], 50), Words().extended(["the cat"])])
def test_an_extended_tokenizer_keeps_its_ids(old):
    new = old.extended(["the Öl"])
    assert new.encode("the cat") == old.encode("the cat")
    assert new.decode(new.encode("the Öl")) == "the Öl"


def test_an_unknown_word_is_marked():
    assert Words(["a"]).encode("a b") == [SPECIAL_TOKENS, UNKNOWN]
