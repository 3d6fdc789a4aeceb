import os

import numpy as np
import pytest

import signloom
from signloom.errors import UsageError
from signloom.translation.subtitles import write_subtitles

# Each input is missing, so a UsageError shows that the output was checked before the work.
WRITERS = {
    "out": lambda output: signloom.extract("absent.mp4", output),
    "out.png": lambda output: signloom.preview("absent.mp4", output),
    "out.csv": lambda output: signloom.import_corpus("subtitles", "absent.srt", output),
    "out.srt": lambda output: write_subtitles(output, []),
}


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_is_written_below_a_file(tmp_path, name):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UsageError, match="notes is not a folder"):
        WRITERS[name](tmp_path / "notes" / "deeper" / name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_folder_is_named(tmp_path, monkeypatch, name):
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path)  # Root may write anywhere.
    with pytest.raises(UsageError, match=f"may not write in .*{tmp_path.name}\\. "):
        WRITERS[name](tmp_path / name)


@pytest.mark.parametrize("name", ["out.png", "out.csv", "out.srt"])
def test_a_folder_is_no_output_file(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(UsageError, match=f"{name} is a folder"):
        WRITERS[name](tmp_path / name)


@pytest.mark.parametrize("in_the_way", ["out", "out/poses"])
def test_a_file_is_no_folder_for_poses(tmp_path, cli, in_the_way):
    np.save(tmp_path / "a.npy", np.ones((4, 75, 2)))
    (file := tmp_path / in_the_way).parent.mkdir(exist_ok=True)
    file.write_text("mine")
    printed = cli("extract", tmp_path / "a.npy", "-o", tmp_path / "out", status=2).stderr
    assert f"{file} is not a folder" in printed
    assert file.read_text() == "mine"
