"""One row of a table as a clip. What is wrong with a row is raised as ValueError."""

import math
import re
import unicodedata
from collections import defaultdict

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.paths import MediaFinder, posix
from signloom.media.info import MAX_FPS, MIN_FPS
from signloom.media.source import Crop, Source
from signloom.progress import one_line
from signloom.text.normalise import clean
from signloom.text.tables import Row

MAX_TEXT_CHARACTERS = 10_000
SPLIT_NAMES: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}
# What a spreadsheet leaves of a failed formula, or of a sentence that it took for one.
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!|NULL!|ERROR!)")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?)")
_MAX_TIME_LENGTH = 40
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def parse_row(row: Row, finder: MediaFinder, layout: str | None, fps: float | None) -> Clip:
    cells = defaultdict(str, row.checked())
    if not cells["path"]:
        raise ValueError("the row has no path")
    start_s, end_s = parse_span(cells["start"], cells["end"])
    # Without a start, a duration is ignored: it describes a whole file, perhaps in frames.
    if start_s is not None and end_s is None and cells["duration"]:
        start_s, end_s = checked_span(start_s, round(start_s + parse_seconds(cells["duration"]), 9))
    source = Source(
        finder.find(cells["path"]),
        start_s,
        end_s,
        crop=Crop.parse(cells["crop"]) if cells["crop"] else None,
        fps=_fps(cells["fps"]) if cells["fps"] else fps,
        layout=cells["layout"].lower() or layout,
        member=cells["member"] or None,
    )
    text, gloss = clean(cells["text"]), clean(cells["gloss"])
    check_cells(cells["path"], text, gloss, cells["signer"])
    return Clip(
        id=unicodedata.normalize("NFC", cells["id"] or span_id(posix(cells["path"]), source)),
        source=source,
        text=text,
        gloss=gloss,
        signer=clean(cells["signer"]) or None,
        split=parse_split(cells["split"]),
        line=row.line,
    )


def check_cells(name: str, text: str, gloss: str, signer: str = "") -> None:
    for column, cell in {"text": text, "gloss": gloss, "signer": signer}.items():
        if _SPREADSHEET_ERROR.fullmatch(cell):
            raise ValueError(f"{name} has a spreadsheet's error for its {column}; type it again")
    if control := _CONTROL_CHARACTER.search(name + text + gloss):
        raise ValueError(f"{one_line(name)} holds the control character {control[0]!r}")
    if max(len(text), len(gloss)) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"{name} has a text or gloss of over {MAX_TEXT_CHARACTERS:,} characters")


def parse_seconds(text: str) -> float:
    """Read `1.5`, `1,5`, `0:01.5` or `00:00:01.500`. Raises ValueError for anything else."""
    match = len(text) <= _MAX_TIME_LENGTH and _TIME.fullmatch(text.strip())
    if match:
        hours, minutes, seconds = match[1], match[2], float(match[3].replace(",", "."))
        if minutes is None:
            return seconds
        if seconds < 60 and (hours is None or int(minutes) < 60):
            return round(int(hours or 0) * 3600 + int(minutes) * 60 + seconds, 9)
    raise ValueError(f"{text!r} is not a time such as 1.5 (seconds) or 00:00:01.500")


def parse_span(start: str, end: str) -> tuple[float | None, float | None]:
    start_s, end_s = (parse_seconds(time) if time else None for time in (start, end))
    return checked_span(start_s, end_s)


def checked_span(start_s: float | None, end_s: float | None) -> tuple[float | None, float | None]:
    if end_s is not None and end_s <= (start_s or 0):
        raise ValueError(f"the clip ends at {end_s:g} s, not after its start at {start_s or 0:g} s")
    return start_s, end_s


def split_in_name(name: str) -> SplitName | None:
    """The split that a publisher's file holds, such as dev for how2sign_realigned_val.csv."""
    words = reversed(re.findall("[a-z]+", name.lower()))
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def parse_split(text: str) -> SplitName | None:
    if text and text.lower() not in SPLIT_NAMES:
        raise ValueError(f"the split {text!r} is not train, dev or test")
    return SPLIT_NAMES.get(text.lower())


def _fps(text: str) -> float:
    """Also as ffprobe gives it: 30000/1001."""
    frames, _, seconds = text.replace(",", ".").lower().removesuffix("fps").partition("/")
    try:
        fps = float(frames) / float(seconds or 1)
    except ValueError, ZeroDivisionError:
        fps = math.nan
    if not MIN_FPS <= fps <= MAX_FPS:
        raise ValueError(f"the frame rate {text!r} is not a number from {MIN_FPS} to {MAX_FPS}")
    return fps


def span_id(name: str, source: Source) -> str:
    """An id for the part of the file `name` that `source` covers."""
    if source.member:
        name += f"/{source.member}"
    if source.start_s or source.end_s:
        name += f"@{source.start_s or 0:.3f}-" + (f"{source.end_s:.3f}" if source.end_s else "")
    return name
