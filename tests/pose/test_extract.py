import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bodies import as_layout
from numbered_video import write_numbered
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pose_format import Pose

from signloom import outputs
from signloom.corpus import footage
from signloom.corpus.extract import extract
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.frames import probe
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.limbs import COLOURS
from signloom.pose.loading import cached_track, forget, load_track
from signloom.pose.preview import preview

STORED = Path(__file__).parent / "extracted-0.1"


@pytest.fixture
def nobody(tmp_path):
    return write_numbered(tmp_path / "nobody.mp4", np.arange(5) / 25)


def take(path, signer=2):
    path.parent.mkdir(exist_ok=True)
    np.save(path, as_layout("holistic-75", signer))
    return path


def listing(path, *rows):
    path.write_text("\n".join(["id,path,text", *rows]))
    return path


def rows_of(table):
    return [(c.id, c.text) for c in read_corpus(table, labelled=False).clips]


def snapshot(folder):
    return {
        file: file.read_bytes() for file in [folder / "clips.csv", *folder.glob("poses/*.pose")]
    }


def test_extract_writes_full_holistic_files_with_the_same_points(corpora, tmp_path):
    video = replace(
        read_corpus(corpora / "phoenix14t/clips.csv").clips[0].source, start_s=0.4, end_s=0.8
    )
    table = tmp_path / "in.csv"
    table.write_text(f"id,path,text,signer,start,end\na,{video.path},hallo,001,0.4,0.8\n")
    (clip,) = read_corpus(extract(table, tmp_path / "out").table).clips
    assert (clip.id, clip.text, clip.signer, clip.source.start_s) == ("a", "hallo", "001", None)
    pose = Pose.read(clip.source.path.read_bytes())
    assert (pose.body.data.shape, pose.body.fps) == ((5, 1, 543, 3), 12.5)
    assert_array_equal(load_track(clip.source, 12.5).points, load_track(video, 12.5).points)


@pytest.fixture
def table(nobody, tmp_path):
    np.save(tmp_path / "nobody.npy", as_layout("holistic-75"))
    rows = "nobody.mp4,one", "gone.mp4,two", "nobody.npy,three"
    (tmp_path / "clips.csv").write_text("\n".join(["path,text", *rows]))
    return tmp_path / "clips.csv"


def test_ranks_write_what_one_process_does(table, tmp_path, monkeypatch):
    def contents(folder):
        return {
            f.name: f.read_bytes() for f in [folder / "clips.csv", *folder.glob("poses/*.pose")]
        }

    extract(table, tmp_path / "one")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, written in (("1", False), ("0", True)):
        monkeypatch.setenv("RANK", rank)
        assert bool(extract(table, tmp_path / "two").table) == written
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len(contents(tmp_path / "two")) == 3


def test_extract_resumes_and_redoes_what_changed(table, nobody, tmp_path, cli):
    assert "line 3: " in cli("extract", table, "-o", tmp_path / "out", status=1).stderr
    shutil.copy(nobody, tmp_path / "gone.mp4")
    write_numbered(nobody, np.arange(7) / 25)
    result = extract(table, tmp_path / "out")
    assert (result.written, result.kept, result.failures) == (2, 1, [])
    assert [clip.text for clip in read_corpus(result.table).clips] == ["one", "two", "three"]


def test_rows_with_the_same_footage_still_share_it_once_extracted(table, tmp_path):
    table.write_text("path,text\nnobody.npy,hello\ngone.npy,a\nnobody.npy,hi\ngone.npy,b\n")
    result = extract(table, tmp_path / "out")
    hello, hi = read_corpus(result.table).clips
    assert (hello.text, hi.text, hello.source, result.written) == ("hello", "hi", hi.source, 1)
    assert [failure[:6] for failure in result.failures] == ["line 3", "line 5"]


def test_a_table_without_rows_is_no_success(table, tmp_path):
    table.write_text("path,text\n")
    with pytest.raises(SignloomError, match="no rows"):
        extract(table, tmp_path / "out")


def test_preview_draws_the_parts_that_were_found(nobody, tmp_path, cli):
    values = as_layout("holistic-75")
    values[:, skeleton.LEFT_HAND] = np.nan
    np.save(tmp_path / "a.npy", values)
    printed = cli("preview", tmp_path / "a.npy", "-o", tmp_path / "a.png").stdout
    assert "left hand 0%, right hand 100%" in printed
    colours = {colour for _, colour in Image.open(tmp_path / "a.png").getcolors()}
    assert colours & set(COLOURS.values()) == {COLOURS["body"], COLOURS["right_hand"]}
    assert probe(Source(preview(nobody, tmp_path / "b.mp4").path)).duration_s == pytest.approx(0.24)


def test_nothing_of_the_users_is_replaced_without_overwrite(table, nobody, tmp_path, cli):
    for overwrite in (False, True):
        with pytest.raises(UsageError, match="is an input"):
            extract(table, tmp_path, overwrite=overwrite)
    with pytest.raises(UsageError, match="would change the input"):
        preview(nobody, nobody)
    clip, out = take(tmp_path / "a.npy"), tmp_path / "out"
    for theirs in (out / "clips.csv", out / "poses/a.pose"):
        extract(clip, out)
        theirs.write_text("typed in by hand")
        before = snapshot(out)
        with pytest.raises(UsageError, match="--overwrite"):
            extract(clip, out, fps=10)
        assert snapshot(out) == before
        cli("extract", clip, "-o", out, "--overwrite")
        assert load_track(read_corpus(out, labelled=False).clips[0].source, 25)
    before = nobody.read_bytes()
    assert "--overwrite" in cli("preview", clip, "-o", nobody, status=2).stderr
    assert nobody.read_bytes() == before
    cli("preview", clip, "-o", nobody, "--overwrite")
    assert probe(Source(preview(clip, nobody).path)).width == 640


@pytest.mark.parametrize("lose_records", [False, True])
def test_day_2_does_not_take_the_name_of_day_1(tmp_path, lose_records):
    out = tmp_path / "out"
    extract(take(tmp_path / "day1/001.npy", 1), out)
    day_1 = (out / "poses/001.pose").read_bytes()
    shutil.rmtree(tmp_path / "day1")
    if lose_records:
        shutil.rmtree(out / ".extracted")
    take(tmp_path / "day2/001.npy", 2)
    for written in (1, 0):
        assert extract(tmp_path / "day2/001.npy", out).written == written
    assert (out / "poses/001.pose").read_bytes() == day_1
    assert len(snapshot(out)) == 3 and len(rows_of(out)) == 2


def test_text_that_was_typed_for_a_bare_clip_outlasts_the_next_run(tmp_path):
    first, second = take(tmp_path / "a.npy"), take(tmp_path / "b.npy", 3)
    table = extract(first, tmp_path / "out").table
    table.write_text(table.read_text().replace(".pose,", ".pose,hello"))
    extract([first, second], tmp_path / "out", overwrite=True)
    assert rows_of(table) == [(str(first), "hello"), (str(second), "")]


def test_each_table_keeps_its_own_rows(tmp_path):
    out = tmp_path / "out"
    for signer, name in enumerate("wxyz", 1):
        take(tmp_path / f"{name}.npy", signer)
    a = listing(tmp_path / "a.csv", "1,w.npy,one", "2,x.npy,two", "3,y.npy,three")
    b = listing(tmp_path / "b.csv", "1,z.npy,eins", "2,x.npy,zwei")
    for table in (a, b, b, a):
        extract(table, out)
    of_b = [("1#2", "eins"), ("2#2", "zwei")]
    assert rows_of(out) == [("1", "one"), ("2", "two"), ("3", "three"), *of_b]
    for clip, name in zip(read_corpus(out).clips, "wxyzx", strict=True):
        assert footage.of(clip.source) == footage.of(Source(tmp_path / f"{name}.npy"))

    # Row 1 can be made again and goes; row 3's poses are the only copy.
    (tmp_path / "y.npy").unlink()
    assert extract(listing(a, "2,x.npy,TWO"), out).written == 0
    assert sorted(rows_of(out)) == sorted([("2", "TWO"), ("3", "three"), *of_b])


def test_a_rerun_after_the_clips_have_moved_or_gone_loses_and_doubles_nothing(tmp_path):
    take(tmp_path / "in/a.npy", 1), take(tmp_path / "in/b.npy", 2)
    extract(listing(tmp_path / "in/t.csv", "a,a.npy,one", "b,b.npy,two"), tmp_path / "out")
    before = snapshot(tmp_path / "out")
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert extract(moved / "t.csv", tmp_path / "out").kept == 2
    assert snapshot(tmp_path / "out") == before
    (moved / "b.npy").unlink()
    assert len(extract(moved / "t.csv", tmp_path / "out").failures) == 1
    assert sorted(rows_of(tmp_path / "out")) == [("a", "one"), ("b", "two")]
    assert snapshot(tmp_path / "out").keys() == before.keys()


@pytest.mark.parametrize("length", [0, 3, 100, 20_000, -4])
def test_a_truncated_file_is_made_again(tmp_path, length):
    clip, file = take(tmp_path / "a.npy"), tmp_path / "out/poses/a.pose"
    extract(clip, tmp_path / "out")
    whole = file.read_bytes()
    file.write_bytes(whole[:length])
    assert extract(clip, tmp_path / "out").written == 1
    assert file.read_bytes() == whole


def test_a_pose_file_that_was_edited_is_kept(tmp_path):
    clip, file = take(tmp_path / "a.npy"), tmp_path / "out/poses/a.pose"
    extract(clip, tmp_path / "out")
    pose = Pose.read(file.read_bytes()).slice_step(2)
    with file.open("wb") as edited:
        pose.write(edited)
    before = snapshot(tmp_path / "out")
    assert extract(clip, tmp_path / "out").kept == 1
    assert snapshot(tmp_path / "out") == before


def test_under_torchrun_a_bad_clip_ends_no_other_rank(tmp_path):
    names = [take(tmp_path / f"{n}.npy", n + 1).name for n in range(6)]
    listing(tmp_path / "t.csv", "bad,gone.npy,x", *(f"{name},{name},x" for name in names))
    command = [sys.executable, "-m", "signloom", "extract", "t.csv", "-o", "out"]
    for _ in ("first run", "retry"):
        # torchrun ends every rank as soon as one fails, so only the last may.
        first, last = (
            subprocess.run(
                command,
                cwd=tmp_path,
                env=os.environ | {"WORLD_SIZE": "2", "RANK": rank},
                capture_output=True,
                text=True,
            )
            for rank in "01"
        )
        assert (first.returncode, last.returncode) == (0, 1)
        assert "line 2: " in last.stderr and len(rows_of(tmp_path / "out")) == 6


def test_fractions_are_written_in_proportion(tmp_path):
    np.save(tmp_path / "a.npy", as_layout("holistic-75") / (720, 720))
    [clip] = read_corpus(
        extract(tmp_path / "a.npy", tmp_path / "out", fps=25, layout="1:1").table, labelled=False
    ).clips
    track = load_track(clip.source, 25)
    assert_allclose(track.points[:, :75], as_layout("holistic-75"), atol=1e-3)
    assert track.notes == ()


def test_odd_names_and_a_cache_that_cannot_be_written(nobody, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("SIGNLOOM_CACHE", str(nobody / "cache"))
    odd = take(tmp_path / "a\x1b[2J\nb.npy")
    missing = tmp_path / "c\x1b[2J\nd.mp4"
    result = cli("extract", odd, nobody, missing, "-o", tmp_path / "o\x1b\nut", status=1)
    assert "\x1b" not in result.stdout + result.stderr
    assert "2 written" in result.stdout and len(result.stdout.splitlines()) == 1
    assert [line.count("\\x1b[2J\\n") for line in result.stderr.splitlines()] == [1, 1]
    assert preview(nobody, tmp_path / "a.png").frames == 3


def test_a_videos_tracks_can_be_forgotten(nobody, tmp_path):
    other = Source(write_numbered(tmp_path / "other.mp4", np.arange(2) / 25))
    sources = [Source(nobody), Source(nobody, 0, 0.1), other]
    for source in sources:
        load_track(source, 10)
    forget(nobody)
    assert [bool(cached_track(source, 10)) for source in sources] == [False, False, True]


def test_a_folder_of_the_first_release_opens_resumes_and_grows(tmp_path):
    """Release 0.1 wrote `out` from `a.npy`, two frames of a generated signer."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    out = folder / "out"
    record = out / ".extracted/a.pose.json"
    record.write_text(record.read_text().replace("FOLDER", folder.as_posix()))
    before = snapshot(out)
    [clip] = read_corpus(out).clips
    assert (clip.text, clip.gloss, clip.signer) == ("hello", "HELLO", "ana")
    assert_array_equal(load_track(clip.source, 12.5).points[:, :75], np.load(folder / "a.npy"))
    assert extract(folder / "t.csv", out).kept == 1
    assert snapshot(out) == before
    extract(take(tmp_path / "a.npy", 3), out)
    assert [text for _, text in rows_of(out)] == ["hello", ""]
    assert clip.source.path.read_bytes() == before[clip.source.path]


def test_a_table_that_another_command_wrote_keeps_its_rows(tmp_path):
    take(tmp_path / "out/recorded.npy", 1)
    outputs.write_text(tmp_path / "out/clips.csv", "id,path,text\nr,recorded.npy,hello\n")
    extract(take(tmp_path / "a.npy"), tmp_path / "out")
    assert [text for _, text in rows_of(tmp_path / "out")] == ["hello", ""]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_a_name_that_is_not_utf8_is_extracted_once(tmp_path):
    source = take(tmp_path / os.fsdecode(b"caf\xe9.npy"))
    first, second = (extract(source, tmp_path / "out") for _ in range(2))
    assert (first.written, second.kept) == (1, 1)
    [clip] = read_corpus(second.table, labelled=False).clips
    assert clip.source.path.is_file()
