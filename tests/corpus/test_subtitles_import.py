import publisher_trees as trees
import pytest

from signloom.corpus.importers import import_corpus
from signloom.errors import UsageError

SRT = """1
00:00:00,100 --> 00:00:00,500
{\\an8}<i>Grüße</i> aus
Raum
101

2
00:00:01,000 --> 00:00:01,900
=1 <script> --> {x}
"""
VTT = """WEBVTT

NOTE not a cue

first
00:00.100 --> 00:00.500 align:start
<v Ana>Grüße <00:00.300><c.loud>aus</c>
Raum 101

NOTE nor is this

second
00:00:01.000 --> 00:00:01.900
=1 &lt;script&gt; --&gt; {x}
"""


def cues(folder, **options):
    result = import_corpus("subtitles", folder, folder / "t.csv", overwrite=True, **options)
    return [(c.source.start_s, c.source.end_s, c.text) for c in result.clips], result


@pytest.mark.parametrize(("name", "text"), [("talk.srt", SRT), ("talk.de.vtt", VTT)])
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_cues_become_clips_of_the_video_beside_them(tmp_path, name, text, encoding, line_end):
    (tmp_path / name).write_text(text, encoding=encoding, newline=line_end)
    (tmp_path / "Talk.MOV").touch()
    found, result = cues(tmp_path, signer="ana")
    assert found == [(0.1, 0.5, "Grüße aus Raum 101"), (1.0, 1.9, "=1 <script> --> {x}")]
    assert {(c.source.path.name, c.signer) for c in result.clips} == {("Talk.MOV", "ana")}
    assert result.problems == []


def test_offset_moves_cues_and_padding_stops_at_the_ends(tmp_path):
    (tmp_path / "talk.srt").write_text(SRT, encoding="utf-8")
    trees.write_video(tmp_path / "talk.mp4", trees.grey_frames(0) * 5)
    found, _ = cues(tmp_path, offset=0.05, padding=0.25)
    assert [cue[:2] for cue in found] == [(0, 0.8), (0.8, 2.0)]


def test_a_broken_cue_is_listed_and_joins_no_other(tmp_path):
    broken = "\n3\n00:00:0x --> 00:00:04\nlost\n\n4\n00:00:06,000 --> 00:00:05,000\nbackwards\n"
    (tmp_path / "talk.srt").write_text(SRT + broken, encoding="utf-8")
    found, result = cues(tmp_path)
    assert [cue[2] for cue in found] == ["Grüße aus Raum 101", "=1 <script> --> {x}"]
    assert [p.split(":")[0] for p in result.problems] == ["talk.srt, line 11", "talk.srt, line 15"]


@pytest.mark.parametrize("with_video", [True, False])
def test_two_languages_for_one_video_are_not_mixed(tmp_path, with_video):
    for name in ("talk.de.srt", "talk.en.srt"):
        (tmp_path / name).write_text(SRT, encoding="utf-8")
    if with_video:
        (tmp_path / "talk.mp4").touch()
    with pytest.raises(UsageError, match=r"both caption talk\.mp4"):
        cues(tmp_path)
