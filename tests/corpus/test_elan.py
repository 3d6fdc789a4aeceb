import pytest

from signloom.corpus.importers import import_corpus
from signloom.errors import SignloomError, UsageError

TIMES_MS = {1: 1000, 2: 3000, 3: 4000, 4: 5000, 5: 2000, 6: 2100, 7: None}
VIDEO = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/old/my%20cam.mp4" TIME_ORIGIN="500"/>'


def aligned(id_, start, end, value):
    slots = f'TIME_SLOT_REF1="ts{start}" TIME_SLOT_REF2="ts{end}"'
    return annotation("ALIGNABLE", id_, slots, value)


def referring(id_, parent, value, previous=None):
    after = f' PREVIOUS_ANNOTATION="a{previous}"' if previous else ""
    return annotation("REF", id_, f'ANNOTATION_REF="a{parent}"{after}', value)


def annotation(kind, id_, attributes, value):
    return (
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="a{id_}" {attributes}>'
        f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
    )


TIERS = {
    ("utterance", "ana"): [aligned(1, 1, 2, ""), aligned(2, 3, 4, "")],
    ("German", "ana"): [referring(3, 1, "Grüß dich"), referring(4, 2, "Tschüss")],
    ("English", "ana"): [referring(5, 3, "Hello you"), referring(6, 4, "Bye")],
    ("right", "ana"): [aligned(7, 1, 5, "HELLO"), aligned(8, 6, 2, "YOU THERE")],
    ("left", "ana"): [aligned(9, 1, 6, "HELLO")],
    ("symbolic", "ana"): [referring(11, 2, "A", previous=10), referring(10, 2, "B")],
    ("unaligned", "ana"): [aligned(13, 7, 4, "C"), aligned(12, 3, 7, "D")],
    ("other", "ben"): [aligned(14, 1, 2, "Yes")],
}


def write_eaf(path, tiers=TIERS, media=VIDEO):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{slot}"' + (f' TIME_VALUE="{ms}"/>' if ms else "/>")
        for slot, ms in TIMES_MS.items()
    )
    body = "".join(
        f'<TIER TIER_ID="{name}" PARTICIPANT="{person}">{"".join(annotations)}</TIER>'
        for (name, person), annotations in tiers.items()
    )
    path.write_text(
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER>{media}</HEADER>'
        f"<TIME_ORDER>{slots}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>",
        encoding="utf-8",
    )
    return path


def run(source, **options):
    return import_corpus("elan", source, source.with_name("t.csv"), overwrite=True, **options)


def test_a_reference_to_a_reference_gets_its_times_on_the_videos_clock(tmp_path):
    (tmp_path / "my cam.mp4").touch()
    result = run(write_eaf(tmp_path / "a.eaf"), tier=["English"])
    found = [(c.text, c.source.start_s, c.source.end_s, c.signer) for c in result.clips]
    assert found == [("Hello you", 1.5, 3.5, "ana"), ("Bye", 4.5, 5.5, "ana")]
    assert result.clips[0].source.path == tmp_path / "my cam.mp4"


@pytest.mark.parametrize(
    ("gloss_tiers", "glosses"),
    [
        (["right", "left", "other"], ["HELLO YOU_THERE", ""]),
        (["symbolic"], ["", "B A"]),
        (["unaligned"], ["", "D C"]),
    ],
)
def test_glosses_come_in_signing_order(tmp_path, gloss_tiers, glosses):
    result = run(write_eaf(tmp_path / "a.eaf"), tier=["German"], gloss_tier=gloss_tiers)
    assert [clip.gloss for clip in result.clips] == glosses


def test_the_user_chooses_among_tiers_and_people(tmp_path):
    file = write_eaf(tmp_path / "a.eaf")
    with pytest.raises(UsageError, match=r"(?s)--tier.*German \(ana, 2 annotations\): Grüß dich"):
        run(file)
    with pytest.raises(UsageError, match="belong to ana and ben"):
        run(file, tier=["German", "other"])
    with pytest.raises(SignloomError, match=r"(?s)no tier french.*English"):
        run(file, tier=["french"])
    assert [clip.text for clip in run(file, participant="ben").clips] == ["Yes"]


def test_a_mistyped_tier_beside_a_right_one_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no tier lfet"):
        run(write_eaf(tmp_path / "a.eaf"), tier=["German"], gloss_tier=["right", "lfet"])


def test_one_video_is_not_given_to_a_folder_of_files(tmp_path):
    (folder := tmp_path / "stories").mkdir()
    for name in ("a", "b"):
        write_eaf(folder / f"{name}.eaf")
    (folder / "a.mp4").touch()
    with pytest.raises(UsageError, match="the video of all 2 ELAN files"):
        run(folder, tier=["German"], video=folder / "a.mp4")


def test_the_user_chooses_among_cameras(tmp_path):
    media = VIDEO + '<MEDIA_DESCRIPTOR MEDIA_URL="https://example.org/side.mp4"/>'
    file = write_eaf(tmp_path / "a.eaf", media=media)
    for name in ("my cam.mp4", "side.mp4"):
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match="--video"):
        run(file, participant="ben")
    [clip] = run(file, participant="ben", video="side").clips
    assert (clip.source.path, clip.source.start_s) == (tmp_path / "side.mp4", 1.0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("not xml", "not XML"),
        ("<html/>", "not a complete ELAN document"),
        ("<a>" * 100 + "</a>" * 100, "not a complete ELAN document"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ({("German", ""): [referring(1, 2, "x"), referring(2, 1, "y")]}, "run in a circle"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_named_and_the_others_go_on(tmp_path, content, message):
    (folder := tmp_path / "stories").mkdir()
    write_eaf(folder / "good.eaf")
    if isinstance(content, str):
        (folder / "bad.eaf").write_text(content)
    else:
        write_eaf(folder / "bad.eaf", content)
    result = run(folder, tier=["German"])
    assert len(result.clips) == 2
    [problem] = result.problems
    assert problem.startswith("bad.eaf: ")
    assert message in problem


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("file:///C:/old/Session #3.mp4", "Session #3.mp4"),
        ("file:///old/Why?.mp4", "Why?.mp4"),
        ("file:///old/My%20Talk.mp4", "My%20Talk.mp4"),
        ("file://{here}/videos/my%20t%C3%A4lk.mp4", "videos/my tälk.mp4"),
        ("file:/{here_without_slash}/videos/100% [a].mp4", "videos/100% [a].mp4"),
        ("./videos/ta\u0308lk #1.mp4", "videos/tälk #1.mp4"),
        ("file:./videos/b.mp4", "videos/b.mp4"),
        ("file://server/share/b.mp4", "b.mp4"),
        ("https://example.org/b%20c.mp4?download=1", "b c.mp4"),
    ],
)
def test_a_linked_video_is_found_however_it_is_spelt(tmp_path, url, name):
    (tmp_path / "videos").mkdir()
    (tmp_path / name).touch()
    url = url.format(here=tmp_path, here_without_slash=str(tmp_path)[1:])
    file = write_eaf(tmp_path / "a.eaf", media=f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}"/>')
    assert run(file, participant="ben").clips[0].source.path == tmp_path / name
