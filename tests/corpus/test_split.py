import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signloom.corpus.clip import Clip, Corpus
from signloom.corpus.split import SplitOptions, choose_split, signers_of
from signloom.corpus.split_summary import describe
from signloom.errors import UsageError
from signloom.media.source import Source

UNKNOWN = "nothing is known about unseen signers"


def clips(count, signers="", splits=(None,)):
    names = list(signers) or [None]
    return [
        Clip(
            f"{i}",
            Source(Path(f"{i}")),
            f"s{i}",
            "",
            names[i % len(names)],
            splits[i % len(splits)],
        )
        for i in range(count)
    ]


def split_of(rows, **options):
    return choose_split(Corpus(Path("t.csv"), rows, []), SplitOptions.of(**options))


def sizes(split):
    return [len(part) for part in split.parts.values()]


@given(st.integers(1, 80), st.sampled_from(["", "a", "ab", "abc", "abcdefg"]), st.integers())
def test_each_clip_is_in_one_part_whatever_the_row_order(count, signers, seed):
    rows = clips(count, signers)
    split, shuffled = split_of(rows), split_of(random.Random(seed).sample(rows, count))
    assert split.train
    assert sorted(split.train + split.dev + split.test, key=lambda clip: int(clip.id)) == rows
    assert all(set(part) == set(shuffled.parts[name]) for name, part in split.parts.items())


def test_four_signers_spare_one_for_test_and_none_for_dev():
    split = split_of(clips(400, "abcd"))
    assert sizes(split) == [270, 30, 100]
    assert [signers_of(part) for part in split.parts.values()] == [[*"bcd"], [*"bcd"], ["a"]]
    assert "No test signer is in training, so the test score is for unseen signers." in describe(
        split
    )


def test_six_signers_spare_one_for_dev_and_keep_the_main_signer():
    split = split_of(clips(100, "aaaaabcdef"))
    assert [signers_of(part) for part in split.parts.values()] == [[*"adef"], ["c"], ["b"]]


@pytest.mark.parametrize(
    ("count", "signers", "wanted"),
    [
        (1, "", [1, 0, 0]),
        (10, "a", [10, 0, 0]),
        (100, "ab", [81, 9, 10]),
        (7000, "", [6000, 500, 500]),
    ],
)
def test_few_signers_are_split_at_random_and_told_so(count, signers, wanted):
    split = split_of(clips(count, signers))
    assert sizes(split) == wanted
    assert UNKNOWN in " ".join(describe(split))


def test_the_column_is_followed_and_dev_is_drawn_from_train():
    split = split_of(clips(300, "abc", ("train", None, "test")))
    assert sizes(split) == [180, 20, 100]
    assert {clip.split for clip in split.test} == {"test"}
    assert "100 clips with no split" in split.reason


def test_options_pool_the_rows_and_override_the_column():
    rows = clips(60, "abc", ("train", "test"))
    split = split_of(rows, test_signers=["a"], dev_signers=["b"])
    assert [signers_of(part) for part in split.parts.values()] == [["c"], ["b"], ["a"]]
    assert sizes(split) == [20, 20, 20]
    assert split_of(rows, no_holdout=True).train == rows


def test_two_translations_of_a_clip_stay_on_one_side():
    rows = clips(50)
    split = split_of(rows + [replace(clip, id=f"{clip.id}b", text="other") for clip in rows])
    assert sizes(split) == [82, 8, 10]
    assert not {c.source for c in split.train} & {c.source for c in split.dev + split.test}


@pytest.mark.parametrize("seen_before", [["a", "b"], ["A", "B"]])
def test_the_signers_of_a_base_model_count_as_seen(seen_before):
    split = split_of(clips(6, "abc"), test_signers=["a"], dev_signers=["b"])
    lines = describe(split, seen_before)
    assert "Train has 2 clips by c." in lines
    assert f"Every test signer is also in training, so {UNKNOWN}." in lines
    assert "Dev and training share 1 signer." in lines
    assert describe(split, ["z"]) == describe(split)


def test_what_a_given_split_shares_is_described():
    rows = clips(8, "aabb", ("train", "train", "dev", "test"))
    rows[0], rows[3] = replace(rows[0], text="es regnet"), replace(rows[3], text="Es regnet.")
    text = " ".join(describe(split_of(rows)))
    assert "50% of test sentences are also in training." in text
    assert "Dev and test share 1 signer (b)" in text


def test_the_draw_is_that_of_stored_runs():
    split = split_of(clips(30))
    assert [[clip.id for clip in part] for part in (split.dev, split.test)] == [
        ["3", "6", "12"],
        ["4", "22", "29"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_signers": ["z"]}, "no signer z. Its signers are a, b, c"),
        ({"test_signers": ["a"], "dev_signers": ["a"]}, "both"),
        ({"test_signers": ["a", "b"], "dev_signers": ["c"]}, "no clip to train on"),
        ({"test_signers": ["a"], "no_holdout": True}, "--no-holdout"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        split_of(clips(9, "abc"), **options)
