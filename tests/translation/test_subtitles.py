import pysubs2
import pytest

from signloom import import_corpus
from signloom.errors import UsageError
from signloom.translation.result import Cue
from signloom.translation.subtitles import write_subtitles

AWKWARD = [
    "<script>alert(1)</script>",
    "a --> b",
    r"{\an8}top {x} C:\New \h",
    "R&D &amp; &lt;b&gt; <b>bold</b> <i></i> 1 < 2",
    "=1+1",
    "00:00:01,000 --> 00:00:02,000",
    "from 10:30.00 to 11:30.00",
    "101",
    "NOTE WEBVTT",
    "Grüße, မင်္ဂလာပါ",
]


def cues_of(*texts):
    return [Cue(2 * n + 0.08, 2 * n + 1.5, text, 0.9, False) for n, text in enumerate(texts)]


def read_back(path):
    kind = "elan" if path.suffix == ".eaf" else "subtitles"
    result = import_corpus(kind, path, path.with_name("table.csv"))
    assert result.problems == []
    return result.clips


@pytest.fixture
def video(tmp_path):
    path = tmp_path / "my talk #1 é.mp4"
    path.write_bytes(b"video")
    return path


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".eaf"])
def test_any_sentence_reads_back_unchanged(video, suffix):
    cues = cues_of(*AWKWARD)
    write_subtitles(video.with_suffix(suffix), cues, video)
    clips = read_back(video.with_suffix(suffix))
    assert [clip.text for clip in clips] == AWKWARD
    assert [(c.source.start_s, c.source.end_s) for c in clips] == [
        pytest.approx((cue.start_s, cue.end_s)) for cue in cues
    ]
    assert {clip.source.path for clip in clips} == {video}


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_other_readers_find_every_cue_and_no_markup(tmp_path, suffix):
    path = tmp_path / f"talk{suffix}"
    write_subtitles(path, cues_of(*AWKWARD))
    written = path.read_text(encoding="utf-8")
    assert not any(markup in written for markup in ("<script", "<b>", r"{\an8}"))
    assert written.count("-->") == len(pysubs2.load(str(path))) == len(AWKWARD)


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".eaf"])
def test_doubt_is_marked_and_a_sentence_stays_on_one_line(video, suffix):
    cues = [Cue(3723.45, 3725, "it\n\nrains\x00", 0.1, True)]
    write_subtitles(video.with_suffix(suffix), cues, video)
    [clip] = read_back(video.with_suffix(suffix))
    assert (clip.source.start_s, clip.text) == (3723.45, "(?) it rains")


def test_the_plain_forms(tmp_path):
    write_subtitles(tmp_path / "a.SRT", cues_of("Hello."))
    write_subtitles(tmp_path / "a.vtt", cues_of("Hello."))
    assert (tmp_path / "a.SRT").read_bytes() == b"1\n00:00:00,080 --> 00:00:01,500\nHello.\n\n"
    assert (tmp_path / "a.vtt").read_bytes() == (
        b"WEBVTT\n\n00:00:00.080 --> 00:00:01.500\nHello.\n\n"
    )


def test_annotations_and_inputs_are_never_replaced(tmp_path, video):
    annotated, link = tmp_path / "talk.eaf", tmp_path / "link.srt"
    annotated.write_text("<ANNOTATION_DOCUMENT/>")
    link.symlink_to(video)
    for path, cause in [(annotated, "--overwrite"), (link, "is an input"), (video, "ends in")]:
        with pytest.raises(UsageError, match=cause):
            write_subtitles(path, cues_of("Hello."), video)
    assert (annotated.read_text(), video.read_bytes()) == ("<ANNOTATION_DOCUMENT/>", b"video")
