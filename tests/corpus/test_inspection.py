import json
import subprocess
import sys

import numpy as np
import publisher_trees as trees
import pytest

from signloom.corpus.importers import import_corpus
from signloom.corpus.inspection import inspect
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
    assert "signloom.corpus.report" in result.stderr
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
