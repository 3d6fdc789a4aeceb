"""Sentences and their glosses as ELAN tiers, in a new document or added to someone's own."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from signloom.annotations.eaf import Element, parse
from signloom.annotations.segments import Segments
from signloom.annotations.subtitles import without_controls

SENTENCE_TIER = "translation"
GLOSS_TIER = "glosses"

_EMPTY_DOCUMENT = """<ANNOTATION_DOCUMENT AUTHOR="signloom" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
<PROPERTY NAME="lastUsedAnnotationId">0</PROPERTY>
</HEADER>
<TIME_ORDER/>
</ANNOTATION_DOCUMENT>"""
# The order that the schema demands, as far as the last part that we add.
_PARTS = ("TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
_MIME_TYPES = {".mp4": "video/mp4", ".mpg": "video/mpeg", ".mov": "video/quicktime"}


class Sentence(NamedTuple):
    """Times are seconds on the video's clock."""

    start_s: float
    end_s: float
    text: str
    glosses: Sequence[tuple[float, float, str]] = ()
    """Each one's start, end and gloss, in order."""


def eaf_bytes(
    path: Path, sentences: Sequence[Sentence], media: Path | None, segments: Segments | None
) -> bytes:
    """The document to save at `path`: a copy of the ELAN file of `segments`, or else a new one."""
    if segments and segments.is_elan:
        document = _Document(parse(segments.path), segments.participant, segments.origin_ms)
    else:
        document = _Document(etree.fromstring(_EMPTY_DOCUMENT))
        document.root.set("DATE", datetime.now().astimezone().isoformat(timespec="seconds"))
    for row in _without_overlaps(sentences):
        document.add_sentences(row)
    if media and document.root.find("HEADER/MEDIA_DESCRIPTOR") is None:
        document.root.findall("HEADER")[0].insert(0, _link(media, path.resolve().parent))
    xml: bytes = etree.tostring(document.finished(), encoding="UTF-8", xml_declaration=True)
    return xml + b"\n"


def _without_overlaps(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    """ELAN allows no overlap within a tier, so a sentence that overlaps goes on a further one."""
    rows: list[list[Sentence]] = [[]]
    for sentence in sorted(sentences, key=lambda each: each.start_s):
        free = (row for row in rows if not row or _ms(row[-1].end_s) <= _ms(sentence.start_s))
        if (row := next(free, None)) is None:
            rows.append(row := [])
        row.append(sentence)
    return rows


def _ms(time_s: float) -> int:
    return round(time_s * 1000)


def _link(media: Path, folder: Path) -> Element:
    """ELAN takes what follows `file://` as the path itself, and decodes no escapes."""
    media = media.resolve()
    path = media.as_posix()
    url = f"file:{path}" if path.startswith("//") else f"file:///{path.lstrip('/')}"
    kind = _MIME_TYPES.get(media.suffix.lower(), "video/*")
    link = _element("MEDIA_DESCRIPTOR", MEDIA_URL=_xml_safe(url), MIME_TYPE=kind)
    with suppress(ValueError):  # On Windows, there is no way from one drive to another.
        relative = _xml_safe(Path(os.path.relpath(media, folder)).as_posix())
        link.set("RELATIVE_MEDIA_URL", relative if relative.startswith("../") else f"./{relative}")
    return link


def _xml_safe(path: str) -> str:
    """Replace what XML cannot hold. The link then breaks, but the translations are saved."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", path)


def _element(tag: str, **attributes: str) -> Element:
    element = etree.Element(tag, {name: value for name, value in attributes.items() if value})
    element.tail = "\n"
    return element


class _Document:
    """Adds to the XML tree and leaves the rest as it is, whatever version of ELAN wrote it."""

    def __init__(self, root: Element, participant: str = "", origin_ms: int = 0) -> None:
        self.root = root
        self._participant = participant
        self._origin_ms = origin_ms
        self._new_slots: list[tuple[int, str]] = []
        # ELAN numbers new annotations from this counter, which also remembers deleted ones.
        self._counters = root.findall("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
        used = [
            *(counter.text or "" for counter in self._counters),
            *(each.get("ANNOTATION_ID", "") for each in root.iterfind("TIER/ANNOTATION/*")),
        ]
        self._annotation_numbers = _numbers_after(used)
        slots = root.iter("TIME_SLOT")
        self._slot_numbers = _numbers_after([slot.get("TIME_SLOT_ID", "") for slot in slots])

    def add_sentences(self, sentences: Sequence[Sentence]) -> None:
        tier = self._add_tier(SENTENCE_TIER)
        has_glosses = any(sentence.glosses for sentence in sentences)
        gloss_tier = self._add_tier(GLOSS_TIER, parent=tier) if has_glosses else tier
        for sentence in sentences:
            time_ms, end_ms = _ms(sentence.start_s), _ms(sentence.end_s)
            self._annotate(tier, time_ms, end_ms, sentence.text)
            for n, (start_s, end_s, gloss) in enumerate(sentence.glosses):
                # Each gloss must last, and lie within its sentence, with room for those to come.
                latest_ms = end_ms - (len(sentence.glosses) - 1 - n)
                start_ms = max(time_ms, min(_ms(start_s), latest_ms - 1))
                time_ms = max(start_ms + 1, min(_ms(end_s), latest_ms))
                self._annotate(gloss_tier, start_ms, time_ms, gloss)

    def finished(self) -> etree._ElementTree:
        """Insert the new time slots. The old ones keep their order, as some have no time."""
        [order, *_] = self.root.findall("TIME_ORDER")
        old_slots = (slot for slot in order.findall("TIME_SLOT") if slot.get("TIME_VALUE"))
        later = next(old_slots, None)
        for time_ms, id_ in sorted(self._new_slots, key=lambda slot: slot[0]):
            while later is not None and int(later.attrib["TIME_VALUE"]) <= time_ms:
                later = next(old_slots, None)
            slot = _element("TIME_SLOT", TIME_SLOT_ID=id_, TIME_VALUE=str(time_ms))
            (order.append if later is None else later.addprevious)(slot)
        last_number = next(self._annotation_numbers) - 1
        for counter in self._counters:
            counter.text = str(last_number)
        return self.root.getroottree()

    def _add_tier(self, name: str, parent: Element | None = None) -> Element:
        kind = self._add(
            "LINGUISTIC_TYPE",
            LINGUISTIC_TYPE_ID=self._unused("LINGUISTIC_TYPE", f"signloom-{name}"),
            TIME_ALIGNABLE="true",
            GRAPHIC_REFERENCES="false",
        )
        tier = self._add(
            "TIER",
            TIER_ID=self._unused("TIER", name),
            LINGUISTIC_TYPE_REF=kind.attrib["LINGUISTIC_TYPE_ID"],
            PARTICIPANT=self._participant,
            ANNOTATOR="signloom",
        )
        if parent is not None:
            tier.set("PARENT_REF", parent.attrib["TIER_ID"])
            kind.set("CONSTRAINTS", "Included_In")
            if self.root.find("CONSTRAINT[@STEREOTYPE='Included_In']") is None:
                meaning = "Timed annotations inside their parent's span, with or without gaps"
                self._add("CONSTRAINT", STEREOTYPE="Included_In", DESCRIPTION=meaning)
        return tier

    def _add(self, tag: str, **attributes: str) -> Element:
        *_, last = self.root.iterchildren(*_PARTS[: _PARTS.index(tag) + 1])
        last.addnext(element := _element(tag, **attributes))
        return element

    def _unused(self, tag: str, name: str) -> str:
        taken = {each.get(f"{tag}_ID") for each in self.root.iterfind(tag)}
        names = chain([name], (f"{name}-{n}" for n in count(2)))
        return next(each for each in names if each not in taken)

    def _annotate(self, tier: Element, start_ms: int, end_ms: int, value: str) -> None:
        tier.append(wrapper := _element("ANNOTATION"))
        annotation = etree.SubElement(
            wrapper,
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{next(self._annotation_numbers)}",
            TIME_SLOT_REF1=self._slot(start_ms),
            TIME_SLOT_REF2=self._slot(end_ms),
        )
        etree.SubElement(annotation, "ANNOTATION_VALUE").text = without_controls(value)

    def _slot(self, video_ms: int) -> str:
        id_ = f"ts{next(self._slot_numbers)}"
        self._new_slots.append((max(video_ms - self._origin_ms, 0), id_))
        return id_


def _numbers_after(ids: list[str]) -> Iterator[int]:
    numbers = (int(match[1]) for id_ in ids if (match := re.fullmatch(r"(?:a|ts)?(\d+)", id_)))
    return count(max(numbers, default=0) + 1)
