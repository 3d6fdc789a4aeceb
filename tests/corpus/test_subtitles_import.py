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
    assert [p.split(":")[0] for p in result.problems] == ["talk.srt, line 12", "talk.srt, line 16"]


@pytest.mark.parametrize("with_video", [True, False])
def test_two_languages_for_one_video_are_not_mixed(tmp_path, with_video):
    for name in ("talk.de.srt", "talk.en.srt"):
        (tmp_path / name).write_text(SRT, encoding="utf-8")
    if with_video:
        (tmp_path / "talk.mp4").touch()
    with pytest.raises(UsageError, match=r"both caption talk\.mp4"):
        cues(tmp_path)
    assert {clip.id[:7] for clip in cues(tmp_path, language="de")[1].clips} == {"talk.de"}


def write_cues(path, *shown):
    mark, start = (".", "WEBVTT\nKind: captions\n\n") if path.suffix == ".vtt" else (",", "")
    blocks = (
        ("" if start else f"{n}\n")
        + f"00:00:{start_s:06.3f} --> 00:00:{end_s:06.3f}\n".replace(".", mark)
        + f"{text}\n\n"
        for n, (start_s, end_s, text) in enumerate(shown, 1)
    )
    path.write_text(start + "".join(blocks), encoding="utf-8")


SPOKEN = [(0.2, 3, "rain comes"), (3, 6, "it is cold"), (6, 8.5, "stay dry"), (8.5, 9, "101")]
ROLLING = {
    "youtube": [
        (0.2, 2.99, " \nrain<00:00:00.700><c> comes</c>"),
        (2.99, 3, "rain comes\n "),
        (3, 5.99, "rain comes\nit<00:00:03.500><c> is</c><00:00:04.000><c> cold</c>"),
        (5.99, 6, "it is cold\n "),
        (6, 8.49, "it is cold\nstay dry"),
        (8.49, 8.5, "stay dry\n "),
        (8.5, 8.99, "stay dry\n101"),
    ],
    "television": [
        (0.2, 3, "rain comes"),
        (3, 6, "rain comes\nit is cold"),
        (6, 8.5, "rain comes\nit is cold\nstay dry"),
        (8.5, 9, "it is cold\nstay dry\n101"),
    ],
    "lingering": [(0.2, 6, "rain comes"), (3, 8.5, "it is cold"), (6, 9, "stay dry"), SPOKEN[3]],
}


@pytest.mark.parametrize("name", ["talk.en.vtt", "talk.en.srt"])
@pytest.mark.parametrize("style", ROLLING)
def test_rolling_captions_give_each_line_once(tmp_path, name, style):
    write_cues(tmp_path / name, *ROLLING[style])
    found, result = cues(tmp_path)
    assert (found, result.problems) == (SPOKEN, [])


def test_what_is_said_twice_stays_twice(tmp_path):
    shown = [(0, 1, "No."), (1, 2, "No."), (2, 3, "No.\nNever."), (3, 4.2, "Why?"), (4, 5, "So.")]
    write_cues(tmp_path / "talk.srt", *shown)
    assert cues(tmp_path)[0] == [(a, b, text.replace("\n", " ")) for a, b, text in shown]


@pytest.mark.parametrize("name", ["talk.vtt", "talk.srt"])
@pytest.mark.parametrize(
    ("shown", "sentence"),
    [
        ("<ruby>手話<rt>しゅわ</rt></ruby>です", "手話です"),
        ("<ruby>手<rp>(</rp><rt.small>しゅ</rt><rp>)</rp>話<rt><b>わ</b></ruby>です", "手話です"),
        ("今天天气\n很好，\n我用\niPhone", "今天天气很好，我用iPhone"),
        ("오늘 날씨가\n좋아요", "오늘 날씨가 좋아요"),
        ("\u200fשלום<br>עולם\u200f", "שלום עולם"),
        ("Trains:\n10:30 → Berlin", "Trains: 10:30 → Berlin"),
        ("We meet at\n10:30.00 sharp", "We meet at 10:30.00 sharp"),
    ],
)
def test_a_cue_gives_the_sentence_that_a_viewer_reads(tmp_path, name, shown, sentence):
    write_cues(tmp_path / name, (1, 2, shown))
    assert cues(tmp_path)[0] == [(1, 2, sentence)]


def test_substation_files_are_read(tmp_path):
    (tmp_path / "talk.ass").write_text(
        "[Script Info]\n\n[Events]\n"
        "Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,to do\n"
        "Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\i1}Yes,\\Ntomorrow\n"
        "Dialogue: 0,0:00:05.00,0:00:04.00,Default,,0,0,0,,Backwards\n"
    )
    found, result = cues(tmp_path)
    assert found == [(1, 2.5, "Yes, tomorrow")]
    assert result.problems == ["talk.ass, the cue at 00:00:05.000 ends before it starts"]


@pytest.mark.parametrize(
    "name",
    [
        "Dr. Who [a-1].en-US.vtt",
        "Dr. Who [a-1].en-nP7-2PuUl7o.vtt",
        "Dr. Who [a-1].English.forced.srt",
        "Dr. Who [a-1].mp4.srt",
        "Subs/Dr. Who [a-1].zh-Hans.srt",
    ],
)
def test_videos_are_found_as_downloaders_name_them(tmp_path, name):
    (tmp_path / "Subs").mkdir()
    (video := tmp_path / "Dr. Who [a-1].mp4").touch()
    write_cues(tmp_path / name, (1, 2, "Hello"))
    assert cues(tmp_path)[1].clips[0].source.path == video
