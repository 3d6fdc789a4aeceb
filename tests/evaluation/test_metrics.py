import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

from signloom.errors import SignloomError, UsageError
from signloom.evaluation.metrics import (
    METRICS,
    choose_tokenizer,
    gloss_wer,
    quick_score,
    word_error_rate,
)
from signloom.evaluation.scores import gloss_wer_interval, score_sentences

sentences = st.lists(st.sampled_from(["Rain", "rain", "in", "the", "north,", "5"]), max_size=7).map(
    " ".join
)


@given(st.lists(st.tuples(sentences, sentences.filter(bool), sentences.filter(bool)), max_size=5))
def test_scores_are_sacrebleus(rows):
    rows = [*rows, ("in the north", "rain in the north today", "today rain in the north")]
    hypotheses, *references = map(list, zip(*rows, strict=True))
    bleu = BLEU(lowercase=True).corpus_score(hypotheses, references).score
    assert quick_score("bleu4", hypotheses, references) == pytest.approx(bleu)
    chrf = CHRF().corpus_score(hypotheses, references).score
    assert quick_score("chrf", hypotheses, references) == pytest.approx(chrf)


@pytest.mark.parametrize(
    ("text", "tokenize"),
    [
        (["今天北方有雨。", "好"], "zh"),
        (["好"], "zh"),
        (["Καλημέρα σας", "Ναι"], "13a"),
        (["Ναι", "Πώς μπορώ να σας βοηθήσω;"], "13a"),
        (["မီး ငြှိမ်း ။", "မီး"], "char"),
        (["明日は雨です"], "char"),
        (["สวัสดี"], "char"),
        (["The sign for 雨 means rain", ""], "13a"),
        (["42"], "13a"),
    ],
)
def test_identical_text_gets_full_marks_in_any_script_at_any_length(text, tokenize):
    assert choose_tokenizer([text]) == tokenize
    for choice in (None, "13a", "none"):
        scores = score_sentences(text, [text], choice)
        assert [getattr(scores, metric) for metric in METRICS] == pytest.approx([100] * 7)
        assert f"tok:{choice or tokenize}" in scores.signature
    if all(text):
        assert np.allclose([*scores.intervals.values()], 100)


def test_short_output_earns_no_bleu4_where_the_references_are_long():
    assert score_sentences(["rain in the"], [["rain in the north"]]).bleu4 == 0
    short = score_sentences(["good day", "no"], [["good day", "yes"]])
    assert short.bleu4 == short.bleu2 == pytest.approx(100 * (2 / 3) ** 0.5)
    assert "max_order:2" in short.signature


def test_chinese_gets_credit_for_part_of_a_sentence():
    scores = score_sentences(["今天南方有雨"], [["今天北方有雨"]])
    assert (scores.bleu1, scores.rouge_l) == pytest.approx((500 / 6, 500 / 6))


def test_rouge_l_is_the_mean_over_sentences_with_beta_1_2():
    precision, recall = 2 / 3, 2 / 4
    first = 2.44 * precision * recall / (recall + 1.44 * precision)
    scores = score_sentences(["A x d", ""], [["a b c d", "e f"]])
    assert scores.rouge_l == pytest.approx(100 * first / 2)


def test_any_reference_may_be_matched_and_a_blank_one_is_absent():
    references = [["it will rain all day", "snow falls in the hills"], ["rain all day long", ""]]
    scores = score_sentences(["rain all day long", "snow falls in the hills"], references)
    assert (scores.bleu4, scores.chrf, scores.rouge_l) == pytest.approx((100, 100, 100))
    # Were the blank a reference of length 0, the short sentence would escape the brevity penalty.
    short = score_sentences(["rain all day long", "snow"], references)
    assert short.bleu1 == pytest.approx(100 * np.exp(1 - 9 / 5))


def test_decomposed_accents_are_the_same_letters():
    text = "kühl und trüb im süden"
    assert quick_score("chrf", [unicodedata.normalize("NFD", text)], [[text]]) == 100


def test_the_interval_is_that_of_a_proportion():
    scores = score_sentences(["yes", "no"] * 200, [["yes"] * 400])
    assert scores.rouge_l == 50
    assert scores.intervals["rouge_l"] == pytest.approx((50 - 4.9, 50 + 4.9), abs=0.7)


def test_gloss_wer():
    hypotheses, references = ["RAIN SOUTH", "", "SUN SUN"], ["RAIN NORTH", "WIND COLD", "SUN"]
    assert gloss_wer(hypotheses, references) == 80
    assert gloss_wer(["A", "B"], ["A", ""]) == 100
    assert gloss_wer_interval(hypotheses, references) == (50, 100)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a"], [["a", "b"]]), SignloomError, "line up"),
        ((["a"], ["a"]), UsageError, "list of sentences"),
        (([], [[]]), SignloomError, "no reference"),
        ((["a"], [["a"]], "spm"), UsageError, "13a, none, char, zh"),
    ],
)
def test_wrong_calls(arguments, error, message):
    with pytest.raises(error, match=message):
        score_sentences(*arguments)


def test_exact_ignores_case_and_punctuation_but_not_a_word_or_a_number():
    references = ["Es regnet.", "minus 3,5 Grad", "Guten Abend", "好"]
    scores = score_sentences(["es regnet", "minus 35 Grad", "", "好。"], [references])
    assert scores.exact == 50


def test_the_word_error_rate_counts_chinese_by_character():
    assert word_error_rate(["今天 有 雨"], ["今天下雨。"]) == 25
    assert word_error_rate(["it rains"], ["It rains, today !"]) == pytest.approx(100 / 3)
