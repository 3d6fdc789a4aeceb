"""No way of spelling a clip lets training footage count as held out."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from signloom.corpus import footage
from signloom.corpus.clip import Clip, Corpus
from signloom.corpus.extra import with_extra
from signloom.corpus.extract import extract
from signloom.corpus.split import Split, SplitOptions, choose_split
from signloom.corpus.split_summary import describe
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.media import identity
from signloom.media.source import Crop, Source
from signloom.models.split_record import SplitRecord

FORMAT_1 = {
    "format": 1,
    "reason": "Why.",
    "entries": [
        {
            "id": "a.mp4",
            "split": "train",
            "signer": "ana",
            "sentence": "b7c5fc7615daaff6",
            "footage": "bd2fd957cd9eb225",
        },
        {
            "id": "b.mp4@0.000-1.500",
            "split": "train",
            "signer": "ana",
            "sentence": "b37428cd98add967",
            "footage": "cdbcb31c1385d9f5",
        },
        {
            "id": "c.mp4",
            "split": "test",
            "signer": "ben",
            "sentence": "81a53d72e8de526d",
            "footage": "eb558a584b3a5f4b",
        },
    ],
}


def same(one, other):
    return footage.of(one).overlaps(footage.of(other))


def table(path, *lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def recordings(folder, names):
    for name in names:
        (folder / f"{name}.mp4").write_text(name * 100)


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """For each of 30 takes, every way to spell it."""
    folder = tmp_path_factory.mktemp("takes")
    generated = generate(folder, signers=3, clips_per_signer=10)
    once = extract(generated, folder / "once", fps=10).table
    twice = extract(once, folder / "twice", fps=5).table
    spellings = []
    for clips in zip(*(read_corpus(path).clips for path in (generated, once, twice)), strict=True):
        original, poses, again = (clip.source for clip in clips)
        copy, moved = (
            Source(shutil.copy(source.path, folder / f"{len(spellings)}{name}.pose"))
            for source, name in ((original, "copy"), (poses, "moved"))
        )
        changes = [{}, {"start_s": 0}, {"fps": 25}, {"start_s": 0.04}, {"end_s": 1.5}]
        files = (original, copy, poses, again, moved)
        spellings.append([replace(file, **change) for file in files for change in changes])
    return spellings


@pytest.mark.parametrize("seed", range(12))
def test_no_spelling_puts_a_take_on_both_sides(takes, tmp_path, seed):
    rng = random.Random(seed)
    signers = rng.choice([[None], [*"abc"], [*"abcdefg"]])
    splits = rng.choice([[None], [None], ["train", "dev", "test"]])
    clips = [
        Clip(f"{take}-{n}", source, f"{take}", "", rng.choice(signers), rng.choice(splits))
        for take, spellings in enumerate(takes)
        for n, source in enumerate(rng.sample(spellings, rng.choice([1, 1, 2, 3])))
    ]
    named = ["a"] if signers[0] and rng.random() < 0.5 else None
    split = choose_split(Corpus(tmp_path, clips, []), SplitOptions.of(named))
    sides = {(int(clip.text), name) for name, part in split.parts.items() for clip in part}
    assert len(sides) == len(takes)
    assert split.train and split.dev + split.test

    SplitRecord.of(split).save(tmp_path)
    later = [Clip("new", rng.choice(spellings), "other words") for spellings in takes]
    assert SplitRecord.load(tmp_path).splits_of(later) == [name for _, name in sorted(sides)]


@pytest.mark.parametrize(
    ("one", "other", "wanted"),
    [
        ((0, 1.5), (0.04, 1.5), True),
        ((None, None), (600, 601), True),
        ((0, 10), (4, 5), True),
        ((0, 2), (1, 3), True),
        ((0, 2.5), (1.5, 4.5), False),
        ((0, 1.2), (0.8, 2.2), False),
        ((0, 1), (1, 2), False),
        ((0, 1, Crop(0, 0, 320, 480)), (0, 1, Crop(310, 0, 330, 480)), False),
        ((0, 1, Crop(0, 0, 320, 480)), (0, 1, Crop(10, 0, 320, 470)), True),
        ((0, 1, Crop(0, 0, 320, 480)), (0, 1), True),
    ],
)
def test_spans_and_crops_of_one_file(tmp_path, one, other, wanted):
    recordings(tmp_path, "a")
    assert same(Source(tmp_path / "a.mp4", *one), Source(tmp_path / "a.mp4", *other)) is wanted


def test_an_array_is_cut_by_frames_whatever_its_rate(tmp_path):
    np.save(path := tmp_path / "a.npy", np.arange(200 * 64, dtype=np.float32).reshape(200, 64))
    assert same(Source(path, 4, 6, fps=25), Source(path, 2, 3, fps=50))
    assert not same(Source(path, 2, 3, fps=25), Source(path, 2, 3, fps=50))
    assert same(Source(path, 7.5), Source(path, 0, 8))
    assert not same(Source(path, member="a"), Source(path, member="b"))


def test_the_poses_of_a_span_are_that_span(takes, tmp_path):
    path = takes[0][0].path
    cut = table(tmp_path / "t.csv", "path,text,start,end", f"{path},hi,1,2")
    [clip] = read_corpus(extract(cut, tmp_path / "poses").table).clips
    assert same(clip.source, Source(path, 1, 2))
    assert not same(clip.source, Source(path, 0, 1))
    assert not same(replace(clip.source, end_s=0.5), Source(path, 1.5, 2))


def test_folders_of_frames_are_known_by_their_pictures(tmp_path):
    for folder, frame, content in [
        ("a", "{}.png", "x"),
        ("b", "f{:03}.PNG", "x"),
        ("c", "{}.png", "y"),
    ]:
        (tmp_path / folder).mkdir()
        for number in range(12):
            (tmp_path / folder / frame.format(number)).write_text(f"{content}{number}")
    (tmp_path / "b" / "Thumbs.db").write_text("other")
    assert same(Source(tmp_path / "a"), Source(tmp_path / "b"))
    assert not same(Source(tmp_path / "a"), Source(tmp_path / "c"))


def test_a_large_video_is_only_sampled_and_a_padded_array_is_not(tmp_path, monkeypatch):
    for name, place in (("a", 5000), ("b", 5001)):
        np.save(tmp_path / f"{name}.npy", np.arange(100_000.0) == place)
        (tmp_path / f"{name}.mp4").write_bytes(random.Random(place).randbytes(1 << 20))
    assert not same(Source(tmp_path / "a.npy"), Source(tmp_path / "b.npy"))
    monkeypatch.delattr(identity, "file_hash")
    assert not same(Source(tmp_path / "a.mp4"), Source(tmp_path / "b.mp4"))


def test_a_test_clip_that_training_has_is_moved_and_the_counts_agree(tmp_path):
    recordings(tmp_path, "ab")
    shutil.copy(tmp_path / "a.mp4", tmp_path / "copy.mp4")
    lines = ["path,text,split", "a.mp4,x,train", "b.mp4,y,test", "copy.mp4,z,test"]
    corpus = read_corpus(table(tmp_path / "t.csv", *lines))
    split = choose_split(corpus, SplitOptions())
    assert "Test has 1 clip." in describe(split)
    assert "takes 1 test clip whose footage it has already, the first on line 4" in split.reason
    assert SplitRecord.of(split).splits_of(corpus.clips) == ["train", "test", "train"]


def test_padded_cues_of_one_video_are_split_and_a_whole_video_is_never_drawn(tmp_path):
    recordings(tmp_path, "a")
    cues = [Clip(f"{n}", Source(tmp_path / "a.mp4", 3 * n, 3 * n + 3.6), "x") for n in range(100)]
    assert len(choose_split(Corpus(tmp_path, cues, []), SplitOptions()).test) == 10
    others = [Clip(f"other{n}", Source(tmp_path / f"{n}.mp4"), "x") for n in range(19)]
    clips = [*cues, Clip("whole", Source(tmp_path / "a.mp4"), "x"), *others]
    assert len(choose_split(Corpus(tmp_path, clips, []), SplitOptions()).test) == 2


def test_a_record_of_format_1_knows_its_clips_and_sentences(tmp_path):
    recordings(tmp_path, "abcd")
    (tmp_path / "split.json").write_text(json.dumps(FORMAT_1))
    a, b, c, d = (tmp_path / f"{name}.mp4" for name in "abcd")
    record = SplitRecord.load(tmp_path)
    sources = [Source(a, 0.0, fps=25), Source(b, 0.04, 1.5), Source(b, 2, 3), Source(c), Source(d)]
    clips = [Clip("new", source, "x") for source in sources]
    clips.append(Clip("a.mp4", Source(tmp_path / "a.pose"), "Es regnet", "", "ana"))
    assert record.splits_of(clips) == ["train", "train", None, "test", None, "train"]
    assert [*map(record.has_seen_sentence, ["Es regnet.", "gut", "neu"])] == [True, True, False]
    # A stored run is known by its entries' repr, and must resume.
    again = SplitRecord.of(Split([Clip("a.mp4", Source(a), "es regnet", "", "ana")], [], [], ""))
    assert (
        repr(again.entries[0]) == "Entry(id='a.mp4', split='train', signer='ana', "
        "sentence='b7c5fc7615daaff6', footage='bd2fd957cd9eb225')"
    )


@pytest.fixture
def held_out(tmp_path):
    recordings(tmp_path, "abcde")
    lines = ["a.mp4,Hello,ana,train", "b.mp4,It rains.,ben,test", "c.mp4,Bye,ana,dev"]
    corpus = read_corpus(table(tmp_path / "t.csv", "path,text,signer,split", *lines))
    return choose_split(corpus, SplitOptions())


def test_extra_rows_are_sorted_and_held_out_footage_is_left_out(tmp_path, held_out):
    shutil.copy(tmp_path / "b.mp4", tmp_path / "copy.mp4")
    bare = table(tmp_path / "bare.csv", "path,start,end", "d.mp4,,", "copy.mp4,0,1", "c.mp4,,")
    lines = ["path,text,gloss,split", "e.mp4,,RAIN,test", ",It snows.,SNOW,", ",No glosses,,"]
    split = with_extra(held_out, [bare, table(tmp_path / "more.csv", *lines)])
    extra = split.extra
    assert [clip.source.path.name for clip in extra.unlabelled] == ["d.mp4"]
    assert [(clip.gloss, clip.split) for clip in extra.labelled] == [("RAIN", None)]
    assert [(each.text, each.gloss) for each in extra.sentences] == [("It snows.", "SNOW")]
    assert extra.held_out == 2
    assert [str(problem)[:27] for problem in extra.problems] == ["line 4: the row has no path"]
    assert split.parts == held_out.parts
    assert "0% of test sentences are also in training." in describe(split)


def test_extra_signers_and_sentences_are_no_longer_unseen(tmp_path, held_out):
    lines = ["path,text,gloss,signer", "d.mp4,,,Ben", ",it rains,RAIN,"]
    split = with_extra(held_out, table(tmp_path / "extra.csv", *lines))
    summary = " ".join(describe(split))
    assert "Every test signer is also in training" in summary
    assert "100% of test sentences are also in training." in summary
    for each, seen in ((held_out, False), (split, True)):
        SplitRecord.of(each).save(tmp_path)
        record = SplitRecord.load(tmp_path)
        assert record.has_seen_signer("ben") is record.has_seen_sentence("It rains.") is seen
    assert record.splits_of([Clip("new", Source(tmp_path / "d.mp4"), "x")]) == ["train"]
