import os

import numpy as np
import pytest

from signloom import import_corpus
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError

SENTENCES = ("Grüß dich", "thank you")
PEOPLE = ("ana", "Zoë")


def run(tmp_path, *names, **options):
    for name in names:
        (path := tmp_path / "signs" / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, np.zeros(258) if path.stem.isdecimal() else np.zeros((9, 258)))
        else:
            path.touch()
    return import_corpus("folders", tmp_path / "signs", tmp_path / "clips.csv", **options)


def each(template, sentences=SENTENCES, people=PEOPLE):
    return [
        template.format(text=text, joined=text.replace(" ", "_"), who=who, n=n, i=i + 1)
        for i, text in enumerate(sentences)
        for who in people
        for n in (1, 2)
    ]


def meanings(result):
    assert result.problems == []
    return sorted((clip.text, clip.signer or "") for clip in read_corpus(result.path).clips)


def expected(sentences=SENTENCES, people=PEOPLE):
    return sorted(2 * [(text, who) for text in sentences for who in people])


@pytest.mark.parametrize("name", ["Movie on 01-05-24 at {n}.mov", "near_{n}.mp4"])
def test_a_camera_or_a_view_is_no_signer(tmp_path, name):
    assert {signer for _, signer in meanings(run(tmp_path, *each("{text}/" + name)))} == {""}


def test_a_json_file_beside_each_video_is_not_a_frame(tmp_path):
    names = each("{text}/{who}/{n}.mp4") + each("{text}/{who}/{n}.json")
    assert meanings(run(tmp_path, *names)) == expected()


@pytest.mark.parametrize(
    "template",
    [
        "{text}/{who}/{n}.ogv",
        "{text}/{who}/IMG_004{n}.MOV",
        "{text}/{who}/session {n}/clip.mp4",
        "{text}/videos/{who}/{n}.mp4",
        "{text}/{who}_0{n}.mp4",
        "{text}/{who}{n}.pose",
        "{text}/{who} ({n}).webm",
        "{text}/{who}-take-{n}.npy",
        "{text}/00{n}_{who}_front.mp4",
        "{text}/take{n}/{who}.mp4",
        "{joined}/{joined}_{who}_{n}.mp4",
        "0{i}_{joined}/{who}-{joined}-{n}.mp4",
        "{i}. {text}/{who}/{n}.mp4",
        "dataset/{text}/{who}_{n}.mp4",
        "{text}/{who}/{n}/0001.jpg|{text}/{who}/{n}/0002.jpg",
        "{text}/{who}_{n}/0.npy|{text}/{who}_{n}/1.npy",
        "{text}/{who}_{n}/a_000000000000_keypoints.json",
        "{text}/{who}_{n}.pose|{text}/{who}_{n}.mp4|{text}/{who}_{n}.jpg",
        "{text}/{who}_{n}.mp4|{text}/{who}_{n}/1.png|{text}/{who}_{n}/2.png",
    ],
)
def test_layouts(tmp_path, template):
    names = [name for part in template.split("|") for name in each(part)]
    assert meanings(run(tmp_path, *names)) == expected()


@pytest.mark.parametrize(
    ("template", "sentences", "people"),
    [
        ("{who}/{text}/{n}.mp4", SENTENCES, ("Signer 1", "Signer 2")),
        ("{who}/{text}/{n}.mp4", ("Where does it hurt?", "I need a doctor"), PEOPLE),
        ("{text}/s0{i}_{who}_{n}.mp4", SENTENCES, ("p1", "p2")),
        ("{text}/{who}_sample{i}{n}_color.mp4", SENTENCES, ("signer1", "signer12")),
        ("{text}/{who}_{n}.mp4", ("你好", "नमस्ते"), ("张三", "Anna-Lena", "प्रिया")),
        ("{text}/{who}/{n}.mp4", ("train", "1 apple"), ("01", "02")),
        ("{text}/{who}/{n}.mp4", SENTENCES, ("Cam", "Win")),
    ],
)
def test_other_names(tmp_path, template, sentences, people):
    result = run(tmp_path, *each(template, sentences, people))
    assert meanings(result) == expected(sentences, people)


@pytest.mark.parametrize(
    "names",
    [
        ("IMG_0042.MOV", "WhatsApp Video 2024-05-01 at 10.15.22 AM.mp4"),
        ("take1.mp4", "take 2.mp4"),
        ("{text}.mp4", "{text}_2.mp4"),
        ("{text}_01/clip.mp4", "2024-05-01/clip.mp4"),
        ("0/0.npy", "0/1.npy"),
        ("qx{text}a.mp4", "z{text}.mp4"),
    ],
)
def test_no_signer_is_made_up(tmp_path, names):
    result = run(tmp_path, *(f"{t}/{name.format(text=t)}" for t in ("yes", "no") for name in names))
    assert {(clip.text, clip.signer) for clip in result.clips} == {("yes", None), ("no", None)}


def test_strays_are_passed_over_and_what_may_be_a_clip_is_listed(tmp_path):
    strays = ["Thumbs.db", "README.md", "__MACOSX/yes/1.mp4", "yes/._1.mp4", "yes/.DS_Store"]
    unclear = ["loose.mp4", "A/1.jpg", "A/2.jpg", os.fsdecode(b"caf\xe9/1.mp4")]
    (tmp_path / "signs" / "later").mkdir(parents=True)
    (tmp_path / "signs" / "later" / "up").symlink_to(tmp_path / "signs")
    result = run(tmp_path, "yes/1.mp4", "yes/1.mov", "Gru\u0308ß/1.mp4", *strays, *unclear)
    assert [clip.text for clip in result.clips] == ["Grüß", "yes", "yes"]
    causes = ["loose.mp4 is in no folder", "A holds one take's frames", "not UTF-8"]
    assert all(cause in problem for cause, problem in zip(causes, result.problems, strict=True))
    assert "Passed over 1 other file (.md)." in result.notes


def test_splits_glosses_and_a_sentence_in_a_file(tmp_path):
    names = ["train/THANK_YOU/1.mp4", "Val/THANK_YOU/1.mp4"]
    clips = run(tmp_path, *names, glosses=True, signer="ana").clips
    assert {(c.text, c.gloss, c.signer, c.split) for c in clips} == {
        ("", "THANK_YOU", "ana", split) for split in ("train", "dev")
    }
    (tmp_path / "signs/train/THANK_YOU/text.txt").write_text("Thanks, and you?\n", "utf-16")
    assert {clip.text for clip in run(tmp_path).clips} == {"Thanks, and you?", "THANK YOU"}


def test_a_folder_with_its_sentence_may_have_any_name(tmp_path):
    for number, sentence in enumerate(SENTENCES, 1):
        (folder := tmp_path / "signs" / f"P{number}").mkdir(parents=True)
        (folder / "Sentence.txt").write_text(sentence, "utf-8")
    assert meanings(run(tmp_path, *each("P{i}/{who}/{n}.mp4"))) == expected()


def test_a_pattern_says_what_the_names_mean(tmp_path):
    result = run(tmp_path, *each("{who}/{text}/{n}.mp4"), pattern="{signer}/{text}/*")
    assert meanings(result) == expected()
    result = run(tmp_path, "YES_003_1.mp4", pattern="{gloss}_{signer}_*.mp4")
    assert [(clip.gloss, clip.signer) for clip in result.clips] == [("YES", "003")]
    assert len(result.problems) == 8
    with pytest.raises(UsageError, match="--pattern holds"):
        run(tmp_path, pattern="{label}/*")


@pytest.mark.parametrize(
    "names",
    [
        each("{who}/{text}/{n}.mp4", sentences="abcdefghij"),
        each("{who}/{text}.mp4", people=("signer1", "signer2")),
        each("{text}/{who}{i}/MVI_{n}.MOV", ("Animals", "Colours"), ("a", "b", "c")),
    ],
    ids=["people", "numbered people", "topics"],
)
def test_folders_that_may_not_be_sentences_need_a_pattern(tmp_path, names):
    with pytest.raises(UsageError, match=r"unclear whether \w+ is the sentence.*--pattern"):
        run(tmp_path, *names)


def test_a_folder_without_clips_is_refused(tmp_path):
    with pytest.raises(SignloomError, match="holds no videos, pose files or folders of frames"):
        run(tmp_path, "yes/notes.txt")
