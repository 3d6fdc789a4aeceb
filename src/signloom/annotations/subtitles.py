"""Subtitle files, read as a player shows them and written so that any text stays text."""

import html
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

from signloom.text.normalise import clean
from signloom.text.reading import read_text

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
FLASH_S = 0.05
"""A cue this short cannot be read. Rolling captions use them to scroll."""

_CLOCK = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,:](\d{1,6}))?"
_TIMING = re.compile(rf"\s*{_CLOCK}\s*-+\s?>\s*{_CLOCK}(?:\s|$)")
_LIKE_TIMING = re.compile(r"\s*-?\d+:\d\S{0,20}\s{0,9}(?:-->|[-–—]*[>→]\s*\d+:\d)")
_VTT_COMMENT = re.compile(r"\n\n(?:NOTE|STYLE|REGION|WEBVTT)(?:[^\S\n].*)?(?:\n.+)*(?=\n|$)")
_LINE_BREAK = re.compile(r"\n|<br ?/?>", re.IGNORECASE)
_READING_AID = re.compile(r"<r[tp](?:[.\s][^<>]*)?>(?:[^<]|<(?!/?r))*(?:</r[tp]>)?", re.IGNORECASE)
# Anything else in angle brackets is part of the sentence.
_MARKUP = re.compile(
    r"</?(?:[biusvc]|font|span|lang|ruby|rb)(?:[.\s][^<>]*)?>|<[\d:]+\.\d+>|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_DIRECTION_MARKS = "\u200e\u200f\u202a\u202b\u202c\ufeff"
# Thai, Lao, Khmer, Chinese and Japanese put no space between words. Korean does.
_UNSPACED = (
    "[\u0e00-\u0eff\u1780-\u17ff\u2e80-\u312f\u31f0-\u9fff\uf900-\ufaff\uff00-\uff9f"
    "\U00020000-\U0003ffff]"
)
_UNSPACED_BREAK = re.compile(f"(?<={_UNSPACED})\n|\n(?={_UNSPACED})")

_CONTROLS = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# SRT has no escapes. So an empty tag goes inside whatever a player could take for a tag, an
# override such as {\an8}, an arrow or a time.
INSIDE_SYNTAX = re.compile(r"(?<=[<{\\])(?=\S)|(?<=--)(?=>)|(?<=\d:)(?=\d+[:.,]\d)")
EMPTY_TAG = "<i></i>"


@dataclass(frozen=True)
class Caption:
    start_s: float
    end_s: float
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return join_lines(self.lines)


def join_lines(lines: Iterable[str]) -> str:
    """Undo the wrapping of a sentence."""
    return clean(_UNSPACED_BREAK.sub("", "\n".join(filter(None, map(str.strip, lines)))))


def read_captions(path: Path) -> tuple[list[Caption], list[str]]:
    """The captions in order of time, each line once, and why any other cue is left out."""
    text = io.StringIO(read_text(path), newline=None).read()
    problems: list[str] = []
    if (suffix := path.suffix.lower()) in (".ass", ".ssa"):
        shown = list(_substation_cues(text, suffix, problems))
    else:
        shown = list(_cues(text, suffix == ".vtt", problems))
    if not shown and not problems:
        raise ValueError("no line holds times such as 00:00:01,000 --> 00:00:02,500")
    shown.sort(key=_span)
    captions = [  # Cues with the same times are on the screen together.
        Caption(*span, sum(dict.fromkeys(cue.lines for cue in cues), ()))
        for span, cues in groupby(shown, _span)
    ]
    return _without_lingering(_unrolled(captions)), problems


def _span(caption: Caption) -> tuple[float, float]:
    return caption.start_s, caption.end_s


def _cues(text: str, webvtt: bool, problems: list[str]) -> Iterator[Caption]:
    # Not through pysubs2, which adds notes, cue names and cues with broken times to the cue before.
    if webvtt:
        text = _VTT_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    lines = text.split("\n")
    starts = [n for n in range(len(lines)) if _starts_a_cue(lines, n)]
    for start, following in pairwise([*starts, len(lines)]):
        times = _TIMING.match(lines[start])
        if not times:
            problems.append(
                f"line {start + 1}: the times are not like 00:00:01,000 --> 00:00:02,500"
            )
            continue
        start_s, end_s = _seconds(*times.groups("0")[:4]), _seconds(*times.groups("0")[4:])
        body = "\n".join(lines[start + 1 : following])
        if following < len(lines):
            body = _without_next_name(body, webvtt)
        if start_s <= end_s:
            yield Caption(start_s, end_s, _plain_lines(body, webvtt))
        else:
            problems.append(f"line {start + 1}: the cue ends before it starts")


def _starts_a_cue(lines: list[str], n: int) -> bool:
    """Also where the times are mistyped, so that the text does not join the cue before."""
    if _LIKE_TIMING.match(lines[n]):
        return True
    numbered = n >= 2 and lines[n - 1].strip().isdecimal() and not lines[n - 2].strip()
    return numbered and bool(re.search(r"\d:\d\d[:.,]\d", lines[n]))


def _without_next_name(body: str, webvtt: bool) -> str:
    """A cue's number, or in WebVTT any name, stands above its times."""
    text, _, last = f"\n{body}".rstrip().rpartition("\n")
    touches_times, stands_apart = not body.endswith("\n"), text.endswith("\n")
    if last.strip().isdecimal():
        return text if touches_times or stands_apart else body
    return text if webvtt and touches_times and stands_apart else body


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction}")


def _plain_lines(body: str, webvtt: bool) -> tuple[str, ...]:
    if not webvtt:
        body = body.replace(r"\N", "\n").replace(r"\h", " ")
    lines = [_MARKUP.sub("", line) for line in _LINE_BREAK.split(_READING_AID.sub("", body))]
    plain = map(html.unescape, lines) if webvtt else lines
    return tuple(filter(None, (clean(line.strip().strip(_DIRECTION_MARKS)) for line in plain)))


def _substation_cues(text: str, suffix: str, problems: list[str]) -> Iterator[Caption]:
    import pysubs2

    for event in pysubs2.SSAFile.from_string(text, suffix[1:]).get_text_events():
        if event.start < event.end:
            lines = tuple(filter(None, map(clean, event.plaintext.split("\n"))))
            yield Caption(event.start / 1000, event.end / 1000, lines)
        elif event.start > event.end:
            problems.append(f"the cue at {clock(event.start / 1000)} ends before it starts")


def _unrolled(captions: list[Caption]) -> list[Caption]:
    """Rolling captions show a line again above the next. It belongs where it first appears."""
    repeats = [_repeated_lines(*pair) for pair in pairwise(captions)]
    scrolling = [after for after, n in zip(captions[1:], repeats, strict=True) if n]
    flashes_s = [s for cue in scrolling if (s := cue.end_s - cue.start_s) <= FLASH_S]
    # In an ordinary file, a line that comes twice was said twice.
    if not flashes_s and 2 * sum(len(cue.lines) > 1 for cue in scrolling) <= len(repeats):
        return captions
    unrolled = captions[:1]
    new: tuple[str, ...] = ()
    for caption, count in zip(captions[1:], repeats, strict=True):
        if new := caption.lines[count:]:
            unrolled.append(replace(caption, lines=new))
        elif count:
            unrolled[-1] = replace(unrolled[-1], end_s=caption.end_s)
    # Each line lasts to the end of the flash that scrolls it. The last has none, so add as much.
    if flashes_s and new:
        unrolled[-1] = replace(unrolled[-1], end_s=round(unrolled[-1].end_s + flashes_s[-1], 3))
    return [caption for caption in unrolled if caption.lines]


def _repeated_lines(before: Caption, after: Caption) -> int:
    """How many of the last lines of one cue are the first of the next."""
    if after.start_s - before.end_s > 10 * FLASH_S:
        return 0
    only_scrolls = len(after.lines) == 1 or after.end_s - after.start_s <= FLASH_S
    most = min(len(before.lines), len(after.lines) - (not only_scrolls))
    return next((n for n in range(most, 0, -1) if before.lines[-n:] == after.lines[:n]), 0)


def _without_lingering(captions: list[Caption]) -> list[Caption]:
    """Rolling captions are also saved as single lines, each staying while the next is spoken."""
    pairs = list(pairwise(captions))
    lingering = sum(0 < b.start_s - a.start_s < 0.75 * (a.end_s - a.start_s) for a, b in pairs)
    if len(pairs) < 3 or 2 * lingering <= len(pairs):
        return captions
    cut = [replace(a, end_s=b.start_s) if a.start_s < b.start_s < a.end_s else a for a, b in pairs]
    return [*cut, captions[-1]]


def subtitle_text(cues: Sequence[tuple[float, float, str]], webvtt: bool) -> str:
    """An SRT or WebVTT file of each cue's start, end and text."""
    # Not through pysubs2, whose writers drop text in braces and escape nothing.
    blocks = ["WEBVTT\n\n"] if webvtt else []
    for number, (start_s, end_s, text) in enumerate(cues, 1):
        name, mark = ("", ".") if webvtt else (f"{number}\n", ",")
        line = without_controls(html.escape(text, quote=False) if webvtt else text)
        times = f"{clock(start_s, mark)} --> {clock(end_s, mark)}"
        blocks.append(f"{name}{times}\n{INSIDE_SYNTAX.sub(EMPTY_TAG, line)}\n\n")
    return "".join(blocks)


def without_controls(text: str) -> str:
    """On one line, and without the characters that subtitles or XML cannot hold."""
    return clean(_CONTROLS.sub(" ", text))


def clock(time_s: float, decimal_mark: str = ".") -> str:
    """Such as 01:02:03.450."""
    seconds, ms = divmod(round(time_s * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{ms:03}"
