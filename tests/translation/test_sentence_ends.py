import pytest
import torch

from signloom.text.tokenizer import PAD
from signloom.translation import sentence_ends

LABELS = dict(zip("_abcxyz", (PAD, *range(4, 10)), strict=True))
SENTENCES = [[LABELS[sign] for sign in each] for each in ("abx", "aby", "cbx", "cbyz")] * 10
COUNTS = sentence_ends.count(SENTENCES, 10, None)


def first_end(steps, overdue=False, padding=0):
    """Each letter is the likeliest label of one step."""
    path = torch.tensor([LABELS[step] for step in steps + "a" * padding])
    posteriors = (6.0 * torch.eye(10)[path]).softmax(1)
    mask, grammar = torch.arange(len(path)) < len(steps), sentence_ends.grammar(COUNTS)
    return int(sentence_ends.first_end(posteriors, mask, grammar, 4, torch.tensor(overdue)))


@pytest.mark.parametrize("padding", [0, 9])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("aaaabbbbxxxxccccbbbb", 12),
        ("ccccbbbbyyyyzzzzaaaabbbbxxxxccccbbbb", 16),
        ("aaaabbxbbxxxxccccbbbb", 13),
        ("aaaabbbbxxxx", 0),
        ("aaaabbbbxxxxcc____", 0),
    ],
)
def test_a_sentence_ends_once_two_more_signs_follow_whatever_flickers(steps, expected, padding):
    assert first_end(steps, padding=padding) == expected


def test_signing_that_is_too_long_is_cut_on_weak_evidence():
    assert first_end("aaaabbbbxxxxcc____", overdue=True) == 12
    assert first_end("ccccccccbbbbbbbbbb", overdue=True) == 0


def test_lessons_add_to_the_counts_and_may_bring_new_labels():
    counts = sentence_ends.count([[4, 10]], 11, COUNTS)
    assert (counts[4, 0, 0], counts[10, 1, 1], counts.sum()) == (21, 1, COUNTS.sum() + 2)
