"""An ELAN document as tiers of timed annotations, and the videos that it links."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

from signloom.text.normalise import clean
from signloom.text.reading import read_bytes

MAX_XML_DEPTH = 32
MAX_LINKS = 10_000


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
    """In order of time, without the empty ones."""


class Link(NamedTuple):
    urls: list[str]
    origin_ms: int
    """The time in the video at which the annotations' clock reads zero."""


def read_eaf(path: Path) -> tuple[list[Tier], list[Link]]:
    """Raises ValueError for a file that is not a sound ELAN document."""
    from pympi import Eaf

    _check_xml(read_bytes(path))
    try:
        document = Eaf(str(path), suppress_version_warning=True)
        timeline = _Timeline(document)
        return [timeline.tier(name) for name in document.tiers], _video_links(document)
    except (KeyError, IndexError) as error:
        raise ValueError(f"it is not a complete ELAN document ({error} is missing)") from None


def _check_xml(data: bytes) -> None:
    depth = 0

    def step(change: int) -> None:
        nonlocal depth
        depth += change
        if depth > MAX_XML_DEPTH:
            raise ValueError(f"its XML is nested deeper than the limit of {MAX_XML_DEPTH}")

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares XML entities, which ELAN never writes")

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda *_: step(1)
    parser.EndElementHandler = lambda *_: step(-1)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not XML ({error}); save it again from ELAN") from None


def _video_links(document: Any) -> list[Link]:
    return [
        Link(
            [media[key] for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if media.get(key)],
            int(media.get("TIME_ORIGIN") or 0),
        )
        for media in document.media_descriptors
        if media.get("MEDIA_URL") and not media.get("MIME_TYPE", "").startswith("audio")
    ]


class _Timeline:
    """Gives times to the annotations that have none of their own."""

    def __init__(self, document: Any) -> None:
        self._tiers = document.tiers
        self._times_ms: dict[str, int | None] = document.timeslots
        # pympi's tuples: (start slot, end slot, value, _) and (parent, value, previous sibling, _).
        self._aligned = {id_: a for tier in self._tiers.values() for id_, a in tier[0].items()}
        self._referring = {id_: a for tier in self._tiers.values() for id_, a in tier[1].items()}
        self._parent = {id_: a[0] for id_, a in self._referring.items()}
        self._previous = {id_: a[2] for id_, a in self._referring.items() if a[2]}
        spans = [a[:2] for a in self._aligned.values()]
        self._earlier = {end: start for start, end in spans if self._times_ms[end] is None}
        self._later = {start: end for start, end in spans if self._times_ms[start] is None}

    def tier(self, name: str) -> Tier:
        aligned, referring, attributes, _ = self._tiers[name]
        values = {id_: a[2] for id_, a in aligned.items()}
        values |= {id_: a[1] for id_, a in referring.items()}
        annotations = [
            self._place(id_, clean(text)) for id_, text in values.items() if text.strip()
        ]
        return Tier(clean(name), clean(attributes.get("PARTICIPANT", "")), sorted(annotations))

    def _place(self, id_: str, value: str) -> Annotation:
        """A reference takes its ancestor's span, and an unaligned slot the nearest aligned time."""
        root, *descendants = reversed(_follow(self._parent, id_))
        before = _follow(self._earlier, self._aligned[root][0])
        after = _follow(self._later, self._aligned[root][1])
        start_ms, end_ms = self._times_ms[before[-1]], self._times_ms[after[-1]]
        if start_ms is None or end_ms is None:
            raise ValueError(f"the annotation {value!r} has no time")
        rank = (len(before), *(len(_follow(self._previous, child)) for child in descendants))
        return Annotation(start_ms, end_ms, rank, value)


def _follow(links: dict[str, str], start: str) -> list[str]:
    chain = [start]
    while chain[-1] in links:
        chain.append(links[chain[-1]])
        if len(chain) > MAX_LINKS:
            raise ValueError(f"the references from {start} run in a circle")
    return chain
