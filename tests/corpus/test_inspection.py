import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import publisher_trees as trees
import pytest

from signloom.corpus.importers import import_corpus
from signloom.corpus.inspection import Repeat, inspect
from signloom.corpus.synthetic import Sentence, generate, make_signer, perform
from signloom.pose import extraction
from signloom.pose.pose_file import write_pose
from signloom.progress import percent
from signloom.text.words import TextStatistics, text_statistics


@pytest.fixture
def table(tmp_path):
    trees.write_video(tmp_path / "a.mp4", trees.grey_frames(0) * 5)
    (tmp_path / "fake.mp4").write_text("no video")
    lines = [
        "path,text,signer,split,start,end",
        "a.mp4,good morning,ana,train,0,1",
        "a.mp4,good night,ana,train,1,1.5",
        "a.mp4,good morning,ben,test,1.5,1.8",
        "a.mp4,too late,ben,test,1,9",
        "gone.mp4,good day,ana,train,,",
        "fake.mp4,good day,ana,train,,",
        "a.mp4,,ana,train,,",
    ]
    trees.write_lines(tmp_path / "t.csv", lines)
    return tmp_path / "t.csv"


def test_text_statistics():
    assert text_statistics(["a b", "a b", "a c"]) == TextStatistics(3, 2, 3, 1)
    assert text_statistics(["明天下雨。", "明天下雨", "OK 明"]) == TextStatistics(3, 2, 6, 2)
    assert [percent(n, 1000) for n in (0, 1, 999, 1000)] == ["0%", "1%", "99%", "100%"]


def test_json_holds_the_figures_and_each_problem(cli, table):
    found = json.loads(cli("inspect", table, "--json", status=1).stdout)
    names = ("clips", "signers", "unique_sentences", "vocabulary", "singletons")
    assert [found[name] for name in names] == [6, 2, 4, 6, 3]
    assert found["splits"] == {"train": 4, "dev": 0, "test": 2}
    assert found["hours"] == pytest.approx(1.8 / 3600)
    assert (found["resolutions"], found["frame_rates"]) == ({"64x48": 3}, {"25": 3})
    assert [problem["line"] for problem in found["problems"]] == [5, 6, 7, 8]
    assert "past the end" in found["problems"][0]["message"]


def test_report_is_whole_despite_problems_and_loads_no_torch(table):
    command = [sys.executable, "-X", "importtime", "-m", "signloom", "inspect", table]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 1
    assert "line 8: a.mp4 has no text" in result.stdout
    assert "50% of test sentences are also in training." in result.stdout
    assert "signloom.corpus.survey" in result.stderr
    assert " torch\n" not in result.stderr


def test_a_table_of_bad_rows_still_lists_them(tmp_path):
    trees.write_lines(tmp_path / "t.csv", ["path,text", "a.mp4,", "b.mp4,"])
    found = inspect(tmp_path / "t.csv")
    assert (found.clips, [problem.line for problem in found.problems]) == (0, [2, 3])


def test_hand_rates_count_frames(tmp_path):
    def left_hand_leaves(index):
        points = trees.waving_keypoints(index)
        points[14:, 522 * 4 :] = np.nan
        return points

    root = trees.lsat(tmp_path, left_hand_leaves)
    hands = inspect(import_corpus("lsat", root, tmp_path / "t.csv").path).hands
    assert (hands.clips, hands.right, hands.either) == (4, 1, 1)
    assert hands.left == pytest.approx(14 / 30, abs=0.04)


def inspected(folder, *lines):
    trees.write_lines(folder / "t.csv", lines)
    return inspect(folder / "t.csv")


def test_clips_that_cannot_be_right_are_problems_and_repeats_are_reported(tmp_path):
    generate(tmp_path, signers=1, clips_per_signer=3)
    a, b, c = (f"clips/signer-1-000{n}.pose" for n in (1, 2, 3))
    shutil.copy(tmp_path / b, tmp_path / "copy.pose")
    track = perform(Sentence("CAT BALL WANT"), make_signer(1))
    write_pose(tmp_path / "empty.pose", replace(track, points=track.points * np.nan), (512, 512))
    rows = [f"{a},Hello", f"{a},Hi there", f"{b},Bye.", "copy.pose,bye", "empty.pose,Yes"]
    found = inspected(tmp_path, "path,text,end", *rows, f"{c},{'word ' * 13},0.4")
    assert [problem.line for problem in found.problems] == [6, 7]
    assert "nobody" in found.problems[0].message.lower()
    assert "0.4 s is too short for 13 words" in found.problems[1].message
    assert found.repeats == [Repeat([2, 3], 2), Repeat([4, 5], 1)]
    assert "several translations in 1 case, such as on lines 2, 3." in " ".join(found.expectations)


def test_a_clip_that_is_fast_for_its_sentence_is_noted(tmp_path):
    generate(tmp_path, signers=1, clips_per_signer=1)
    found = inspected(tmp_path, "path,text,end", f"clips/signer-1-0001.pose,{'word ' * 10},0.6")
    assert not found.problems
    assert "frame rate of 1 clip, the first on line 2." in " ".join(found.expectations)


def test_a_video_with_nobody_is_a_problem_where_others_show_somebody(tmp_path, monkeypatch):
    for level, name in enumerate(("signer", "empty")):
        trees.write_video(tmp_path / f"{name}.mp4", trees.grey_frames(level) * 5)
    rows = "path,text", "signer.mp4,hi", "empty.mp4,bye"
    found = inspected(tmp_path, *rows)
    assert (found.problems, found.hands) == ([], None)
    assert "Nobody was found in the videos" in " ".join(found.expectations)

    def landmarks(source, fps, reader):
        return np.full((1, 543, 4), source.path.stem == "signer", np.float32) * scatter, ["Two."]

    scatter = np.random.default_rng(0).uniform(0.9, 9, (543, 4)).astype(np.float32)
    monkeypatch.setattr(extraction, "clip_landmarks", landmarks)
    found = inspected(tmp_path, *rows)
    assert [problem.line for problem in found.problems] == [3]
    assert (found.hands.clips, found.hands.either) == (1, 1)
    assert "Line 2 and 1 more: Two." in found.expectations


def test_features_with_glosses_alone(tmp_path):
    rng = np.random.default_rng(0)
    for name, width in zip("abcd", (64, 64, 32, 64), strict=True):
        np.save(tmp_path / f"{name}.npy", rng.random((10, width)) * (np.nan if name == "d" else 1))
    rows = ["a.npy,明天 雨,train", "b.npy,明天 雪,test", "c.npy,雨,train", "d.npy,雨,train"]
    found = inspected(tmp_path, "path,gloss,split", *rows)
    assert (found.kinds, found.feature_dimensions) == ({"features": 4}, 64)
    assert (found.unique_sentences, found.vocabulary, found.gloss_vocabulary) == (3, 0, 3)
    assert [problem.line for problem in found.problems] == [4, 5]
    assert found.frame_rates == {"unstated": 4}
    text = " ".join(found.expectations)
    assert "50% of the glosses in test never occur in training." in text
    assert "25 fps is assumed" in text


def test_many_rows_with_one_cause_take_few_lines(cli, tmp_path):
    rows = [f"{folder}{n}.mp4,hi,\x1b[31m" for folder in ("gone/", "") for n in range(300)]
    trees.write_lines(tmp_path / "t.csv", ["path,text,signer", *rows])
    report = cli("inspect", tmp_path / "t.csv", status=1).stdout
    assert f"line 2 and 299 more: {tmp_path / 'gone'}: no such folder." in report
    assert "and 290 rows like these" in report
    assert "\x1b" not in report
    assert len(report.splitlines()) < 45
