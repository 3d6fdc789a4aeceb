import pympi
import pytest
from lxml import etree

from signloom.annotations.segments import read_segments
from signloom.errors import SignloomError, UsageError
from signloom.translation.result import Cue, TimedGloss
from signloom.translation.subtitles import write_subtitles

OWN_WORK = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T10:00:00+01:00" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="EAFv3.0.xsd">
<LICENSE LICENSE_URL="by.html">CC BY</LICENSE>
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
 <MEDIA_DESCRIPTOR MEDIA_URL="file:///old/side.mp4" MIME_TYPE="video/mp4"/>
 <MEDIA_DESCRIPTOR MEDIA_URL="file:///old/front.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/>
 <PROPERTY NAME="lastUsedAnnotationId">40</PROPERTY>
</HEADER>
<TIME_ORDER>
 <TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="3000"/>
 <TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="4000"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="5000"/>
</TIME_ORDER>
<!-- checked in May -->
<TIER TIER_ID="translation" LINGUISTIC_TYPE_REF="free" PARTICIPANT="Zoë">
 <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
  <ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION>
 <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts3" TIME_SLOT_REF2="ts4"
  CVE_REF="q"><ANNOTATION_VALUE> a&#13;b </ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
</TIER>
<TIER TIER_ID="unused" LINGUISTIC_TYPE_REF="free"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="free" TIME_ALIGNABLE="true" CONTROLLED_VOCABULARY_REF="acts"/>
<LANGUAGE LANG_ID="und"/>
<CONTROLLED_VOCABULARY CV_ID="acts">
 <CV_ENTRY_ML CVE_ID="q"><CVE_VALUE LANG_REF="und">question</CVE_VALUE></CV_ENTRY_ML>
</CONTROLLED_VOCABULARY>
</ANNOTATION_DOCUMENT>"""


def cue(start_s, end_s, text="It rains.", *glosses):
    return Cue(start_s, end_s, text, 0.9, False, glosses=tuple(TimedGloss(*g) for g in glosses))


def translated(segments):
    return [cue(a, b, "<new>", ("NEW", a, (a + b) / 2)) for a, b in segments.spans]


def tier_of(path, name):
    return sorted(each[:3] for each in pympi.Eaf(str(path)).get_annotation_data_for_tier(name))


def parts(path):
    """Every part of a document that a copy must still hold, as XML."""
    found = etree.parse(path).xpath(
        "/*/*[not(self::HEADER or self::TIME_ORDER)] | //TIME_SLOT | //comment()"
        " | //HEADER/*[not(@NAME='lastUsedAnnotationId')]"
    )
    return [etree.tostring(part, with_tail=False) for part in found]


def keeps_everything(copy, original):
    rest = iter(parts(copy))
    return all(part in rest for part in parts(original))


@pytest.fixture
def own_work(tmp_path):
    (tmp_path / "own.eaf").write_text(OWN_WORK, encoding="utf-8")
    return tmp_path / "own.eaf"


def test_glosses_lie_in_order_within_their_sentence(tmp_path):
    glosses = [("A", 0.9, 1.5), ("B", 1.4, 2.1), ("C", 2.0, 2.0)]
    write_subtitles(path := tmp_path / "a.eaf", [cue(1, 2, "It rains.", *glosses)])
    assert tier_of(path, "translation") == [(1000, 2000, "It rains.")]
    assert tier_of(path, "glosses") == [(1000, 1500, "A"), (1500, 1999, "B"), (1999, 2000, "C")]
    assert pympi.Eaf(str(path)).get_child_tiers_for("translation") == ["glosses"]


def test_overlapping_sentences_go_on_two_tiers(tmp_path):
    write_subtitles(path := tmp_path / "a.eaf", [cue(1, 3, "a"), cue(2, 4, "b"), cue(3, 5, "c")])
    assert tier_of(path, "translation") == [(1000, 3000, "a"), (3000, 5000, "c")]
    assert tier_of(path, "translation-2") == [(2000, 4000, "b")]


def test_the_link_is_spelt_as_elan_reads_it(tmp_path):
    write_subtitles(tmp_path / "a.eaf", [cue(1, 2)], tmp_path / "my tälk.mp4")
    link = etree.parse(tmp_path / "a.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert link.get("MEDIA_URL") == f"file://{tmp_path}/my tälk.mp4"
    assert link.get("RELATIVE_MEDIA_URL") == "./my tälk.mp4"


def test_a_copy_keeps_the_linguists_work_and_the_cameras_offset(own_work, tmp_path):
    video, copy = tmp_path / "Front.pose", tmp_path / "copy.eaf"
    segments = read_segments(own_work, media=video)
    assert segments.spans == [(1.5, 3.5), (4.5, 5.5)]
    write_subtitles(copy, translated(segments), video, segments)
    assert keeps_everything(copy, own_work)
    assert tier_of(copy, "translation-2") == [(1000, 3000, "<new>"), (4000, 5000, "<new>")]
    assert tier_of(copy, "glosses") == [(1000, 2000, "NEW"), (4000, 4500, "NEW")]
    document = etree.parse(copy)
    assert document.findtext("HEADER/PROPERTY") == "44"
    assert document.xpath("TIER[@ANNOTATOR='signloom']/@PARTICIPANT") == ["Zoë", "Zoë"]
    with pytest.raises(UsageError, match="is an input"):
        write_subtitles(own_work, [], video, segments, overwrite=True)


def test_an_unclear_choice_of_segments_is_refused(own_work, tmp_path):
    with pytest.raises(UsageError, match=r"(?s)tier unused.*translation \(Zoë, 2 annotations\)"):
        read_segments(own_work, "unused")
    with pytest.raises(SignloomError, match=r"side\.mp4, front\.mp4\) start at different times"):
        read_segments(own_work, media=tmp_path / "other.mp4")
    (subtitles := tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,500\n\n")
    assert read_segments(subtitles).spans == [(1, 2.5)]
    with pytest.raises(UsageError, match="--tier is for ELAN"):
        read_segments(subtitles, "translation")


def test_what_is_written_fits_elans_schema(corpora, own_work, tmp_path):
    schema = etree.XMLSchema(file=corpora / "formats" / "EAFv3.0.xsd")
    video, copy = tmp_path / "front.mp4", tmp_path / "copy.eaf"
    for original, tier in [
        (own_work, None),
        (corpora / "formats" / "dgs-corpus.eaf", "Deutsche_Übersetzung_A"),
    ]:
        segments = read_segments(original, tier, video)
        write_subtitles(copy, translated(segments), video, segments)
        schema.assertValid(etree.parse(copy))
        assert keeps_everything(copy, original)
    for cues in ([], translated(segments)):
        write_subtitles(copy, cues, tmp_path / "my tälk #1.mp4")
        schema.assertValid(etree.parse(copy))
