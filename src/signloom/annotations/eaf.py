"""Reading an ELAN document: its tiers of timed annotations, and the videos that it links."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from signloom.annotations.subtitles import join_lines
from signloom.progress import counted
from signloom.text.normalise import clean
from signloom.text.reading import read_bytes

type Element = etree._Element

MAX_REFERENCES = 10_000
"""A longer chain of annotations that refer to each other is taken for a circle."""


class Annotation(NamedTuple):
    start_ms: int
    end_ms: int
    rank: tuple[int, ...]
    """Its place among the annotations that subdivide the same span."""
    value: str


@dataclass(frozen=True)
class Tier:
    name: str
    participant: str
    annotations: list[Annotation]
    """In order of time."""

    def __str__(self) -> str:
        sample = next((each.value for each in self.annotations if each.value), "")
        who, count = self.participant or "no participant", len(self.annotations)
        return f"{self.name} ({who}, {counted(count, 'annotation')}): {sample[:50]}".removesuffix(
            ": "
        )


class Link(NamedTuple):
    urls: list[str]
    """The relative one first."""
    origin_ms: int
    """The time in the video at which the annotations' clock reads zero."""

    def names(self) -> list[str]:
        """ELAN writes a file's name as it is, and other programs escape it as in a URL."""
        url = self.urls[-1].replace("\\", "/")
        if url.startswith(("http:", "https:")):
            url = re.split("[?#]", url)[0]
        name = url.rpartition("/")[2]
        return [name, unquote(name)]


def parse(path: Path) -> Element:
    """The document's root. Raises ValueError for a file that is not an ELAN document."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(read_bytes(path), parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(f"it is not XML ({error.msg}); save it again from ELAN") from None
    if root.getroottree().docinfo.doctype:
        raise ValueError("it declares a document type or entities, which ELAN never writes")
    for part in ("HEADER", "TIME_ORDER"):
        if root.find(part) is None:
            raise ValueError(f"it is not a complete ELAN document ({part} is missing)")
    return root


def read_eaf(path: Path, keep_empty: bool = False) -> tuple[list[Tier], list[Link]]:
    """Raises ValueError for a file that is not a sound ELAN document."""
    root = parse(path)
    try:
        timeline = _Timeline(root)
        tiers = [timeline.tier(tier, keep_empty) for tier in root.iterfind("TIER")]
    except KeyError as error:
        raise ValueError(f"it is not a complete ELAN document ({error} is missing)") from None
    return tiers, _video_links(root)


def listing(tiers: Iterable[Tier]) -> str:
    return "".join(f"\n  {tier}" for tier in tiers if tier.annotations)


def origin_of(media: Path | None, links: list[Link]) -> int:
    """The time origin of a linked video, also for its poses or a copy under another name."""
    stem = clean(media.stem).casefold() if media else ""
    named = [
        link
        for link in links
        if stem in (clean(PurePosixPath(name).stem).casefold() for name in link.names())
    ]
    origins = {link.origin_ms for link in named or links}
    if len(origins) > 1:
        raise ValueError(
            f"its videos ({', '.join(link.names()[0] for link in links)}) start at different "
            "times. Give your file the name of the one that it shows"
        )
    return next(iter(origins), 0)


def video_span_s(start_ms: int, end_ms: int, origin_ms: int) -> tuple[float, float]:
    """An annotation's start and end on the video's clock."""
    return max(start_ms + origin_ms, 0) / 1000, (end_ms + origin_ms) / 1000


def _video_links(root: Element) -> list[Link]:
    return [
        Link(
            [url for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if (url := media.get(key))],
            int(media.get("TIME_ORIGIN") or 0),
        )
        for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        if media.get("MEDIA_URL") and not media.get("MIME_TYPE", "").startswith("audio")
    ]


class _Timeline:
    """Gives times to the annotations that have none of their own."""

    def __init__(self, root: Element) -> None:
        self._times_ms = {
            slot.attrib["TIME_SLOT_ID"]: int(time) if (time := slot.get("TIME_VALUE")) else None
            for slot in root.iter("TIME_SLOT")
        }
        self._slots = {
            each.attrib["ANNOTATION_ID"]: (
                each.attrib["TIME_SLOT_REF1"],
                each.attrib["TIME_SLOT_REF2"],
            )
            for each in root.iter("ALIGNABLE_ANNOTATION")
        }
        self._parent: dict[str, str] = {}
        self._previous: dict[str, str] = {}
        for each in root.iter("REF_ANNOTATION"):
            self._parent[each.attrib["ANNOTATION_ID"]] = each.attrib["ANNOTATION_REF"]
            if previous := each.get("PREVIOUS_ANNOTATION"):
                self._previous[each.attrib["ANNOTATION_ID"]] = previous
        spans = self._slots.values()
        self._earlier = {end: start for start, end in spans if self._times_ms[end] is None}
        self._later = {start: end for start, end in spans if self._times_ms[start] is None}

    def tier(self, tier: Element, keep_empty: bool) -> Tier:
        annotations = [
            self._place(each.attrib["ANNOTATION_ID"], value)
            for each in tier.iter("ALIGNABLE_ANNOTATION", "REF_ANNOTATION")
            if (value := join_lines(each.findtext("ANNOTATION_VALUE", "").split("\n")))
            or keep_empty
        ]
        name, participant = tier.attrib["TIER_ID"], tier.get("PARTICIPANT", "")
        return Tier(clean(name), clean(participant), sorted(annotations))

    def _place(self, id_: str, value: str) -> Annotation:
        """A reference takes its ancestor's span, and an unaligned slot the nearest aligned time."""
        root, *descendants = reversed(_follow(self._parent, id_))
        before = _follow(self._earlier, self._slots[root][0])
        after = _follow(self._later, self._slots[root][1])
        start_ms, end_ms = self._times_ms[before[-1]], self._times_ms[after[-1]]
        if start_ms is None or end_ms is None:
            raise ValueError(f"the annotation {value or id_!r} has no time")
        rank = (len(before), *(len(_follow(self._previous, child)) for child in descendants))
        return Annotation(start_ms, end_ms, rank, value)


def _follow(links: dict[str, str], start: str) -> list[str]:
    chain = [start]
    while chain[-1] in links:
        chain.append(links[chain[-1]])
        if len(chain) > MAX_REFERENCES:
            raise ValueError(f"the references from {start} run in a circle")
    return chain
