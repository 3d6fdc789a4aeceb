import json
import shutil

import pytest

from signloom import outputs
from signloom.cli.output import print_json, show, show_row
from signloom.errors import UsageError
from signloom.progress import say


def run(path, text, overwrite=False, inputs=()):
    outputs.check([path], overwrite, inputs)
    outputs.write_text(path, text)


def test_only_untouched_output_is_replaced_unasked(tmp_path):
    path = tmp_path / "talk.srt"
    run(path, "first")
    run(path, "second")
    for edit in ("Second", "first", ""):
        path.write_text(edit)
        with pytest.raises(UsageError, match=r"talk\.srt.*--overwrite"):
            outputs.check(path, False)
    run(path, "third", overwrite=True)
    run(path, "fourth")
    assert path.read_text() == "fourth"
    assert len(list((tmp_path / outputs.RECEIPTS).glob("*"))) == 2


def test_a_copied_folder_is_still_ours_but_a_file_saved_under_another_name_is_not(
    tmp_path, monkeypatch
):
    run(tmp_path / "a" / "x.csv", "ours")
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "new cache"))
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.copy(copy / "x.csv", copy / "keep.csv")
    run(copy / "x.csv", "again")
    with pytest.raises(UsageError):
        run(copy / "keep.csv", "lost")


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    run(tmp_path / "in.csv", "ours")
    (tmp_path / "soft.csv").symlink_to("in.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "in.csv")
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(UsageError, match="is an input"):
            run(tmp_path / name, "lost", overwrite=True, inputs=[tmp_path / "in.csv"])


def test_a_link_is_written_through(tmp_path):
    link = tmp_path / "link.txt"
    link.symlink_to("real.txt")
    run(link, "one")
    run(link, "two")
    assert link.is_symlink() and (tmp_path / "real.txt").read_text() == "two"


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_edit_made_during_the_work_is_kept(tmp_path, overwrite):
    path = tmp_path / "x.txt"
    run(path, "ours")
    outputs.check(path, overwrite)
    path.write_text("edited")
    with pytest.raises(UsageError):
        outputs.write_text(path, "lost")
    assert path.read_text() == "edited"


def test_a_failed_overwrite_gives_no_later_leave(tmp_path):
    path = tmp_path / "x.txt"
    path.write_text("theirs")
    outputs.check(path, True)
    with pytest.raises(ZeroDivisionError), outputs.writing(path) as partial:
        partial.write_text(str(1 / 0))
    with pytest.raises(UsageError):
        run(path, "lost")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_names_cannot_steer_the_terminal(capsys):
    name = "a\x1b]0;x\x07\x9b2J\r\n\tb\u202e"
    say(name), show(name)
    assert set(capsys.readouterr()) == {"a\\x1b]0;x\\x07\\x9b2J\\r\n\tb\\u202e\n"}
    show_row(name, "Grüße 手話")
    assert capsys.readouterr().out == "a\\x1b]0;x\\x07\\x9b2J\\r\\n\\tb\\u202e\tGrüße 手話\n"
    print_json([name])
    printed = capsys.readouterr().out
    assert json.loads(printed) == [name] and printed.isascii()


def test_two_outputs_cannot_share_a_file(tmp_path):
    with pytest.raises(UsageError, match="both be written"):
        outputs.check([tmp_path / "a.srt", tmp_path / "b/../a.srt"], True)


def test_a_private_file_stays_private(tmp_path):
    run(path := tmp_path / "x.txt", "one")
    path.chmod(0o600)
    run(path, "two")
    assert path.stat().st_mode & 0o777 == 0o600
