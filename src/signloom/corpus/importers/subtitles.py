"""SRT or WebVTT files beside long videos: one clip for each cue."""

import html
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from signloom.corpus.clip import Clip
from signloom.corpus.importers.harvest import Harvest
from signloom.corpus.importers.search import annotation_files, folder_of
from signloom.corpus.paths import MediaFinder
from signloom.corpus.row import checked_span, span_id
from signloom.errors import ClipError, UsageError
from signloom.media.source import Crop, Source
from signloom.text.reading import read_text

_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_TIMING = re.compile(r"^\s*\d+:\d\d\S*\s*\S*>", re.MULTILINE)
# Anything else in angle brackets is part of the sentence.
_MARKUP = re.compile(
    r"</?(?:[biusvc]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<[\d:]+\.\d+>|\{\\[^{}]*\}", re.IGNORECASE
)


def read(
    source: Path,
    *,
    offset: float = 0.0,
    padding: float = 0.0,
    video: str | Path | None = None,
    signer: str | None = None,
    crop: Crop | None = None,
) -> Harvest:
    """Each cue moves later by `offset` seconds and grows by `padding` seconds at both ends."""
    if not (math.isfinite(offset) and 0 <= padding < math.inf):
        raise UsageError("--offset and --padding are seconds, and the padding cannot be negative.")
    harvest = Harvest(annotation_files(source, r".*\.(srt|vtt)", "talk.srt", all_depths=True))
    for path, file in _pair(harvest.files, video).items():
        name = file.relative_to(folder_of(source)).with_suffix("").as_posix()
        with harvest.attempt(file.name):
            blocks = _blocks(read_text(file))
            length_s = _length_s(path) if padding else math.inf
            for line, block in blocks:
                with harvest.attempt(f"{file.name}, line {line}"):
                    for start_s, end_s, text in _cues(block, file.suffix.lower() == ".vtt"):
                        span = _padded(start_s + offset, end_s + offset, padding, length_s)
                        cue = Source(path, *span, crop=crop)
                        harvest.add(Clip(span_id(name, cue), cue, text, signer=signer))
    return harvest


def _pair(files: list[Path], video: str | Path | None) -> dict[Path, Path]:
    """Each video with its subtitle file."""
    pairs: dict[Path, Path] = {}
    finder_in = cache(MediaFinder)
    for file in files:
        path = Path(video).resolve() if video else _video_beside(file, finder_in(file.parent))
        if pairs.setdefault(path, file) != file:
            raise UsageError(
                f"{pairs[path]} and {file} would both caption {path.name}. "
                "Name one of them as SOURCE, or move the other away."
            )
    return pairs


def _video_beside(file: Path, finder: MediaFinder) -> Path:
    """talk.mp4 for talk.srt, and for talk.de.srt."""
    stem = re.sub(r"\.[a-zA-Z]{2,3}(-\w+)?$", "", file.stem)
    found = finder.videos_named(file.stem) or finder.videos_named(stem)
    return found[0] if found else file.parent.resolve() / f"{stem}.mp4"


def _length_s(video: Path) -> float:
    from signloom.pose.loading import source_info

    with suppress(ClipError):
        return source_info(Source(video)).duration_s or math.inf
    return math.inf


def _padded(start_s: float, end_s: float, padding_s: float, length_s: float) -> tuple[float, float]:
    """Padding stops at the ends of the video."""
    checked_span(max(start_s, 0), end_s)
    padded_end_s = min(end_s + padding_s, max(end_s, length_s))
    return round(max(start_s - padding_s, 0.0), 3), round(padded_end_s, 3)


def _blocks(text: str) -> list[tuple[int, str]]:
    """Each cue with its line.

    Given a whole file, pysubs2 adds notes, cue names and cues with broken times to the cue before.
    """
    blocks: list[tuple[int, str]] = []
    line = 1
    for part in re.split(r"(\n\s*\n)", io.StringIO(text, newline=None).read()):
        block = part.strip()
        if _TIMING.search(block):
            blocks.append((line, block))
        elif blocks and block and not block.isdecimal() and not _NOT_A_CUE.match(block):
            if re.search(r"\d:\d\d[:.]\d", block):
                blocks.append((line, block))
            else:  # Text after an empty line.
                blocks[-1] = (blocks[-1][0], f"{blocks[-1][1]}\n{block}")
        line += part.count("\n")
    if not blocks:
        raise ValueError("no line holds times such as 00:00:01,000 --> 00:00:02,500")
    return blocks


def _cues(block: str, webvtt: bool) -> Iterator[tuple[float, float, str]]:
    import pysubs2

    # Only WebVTT may leave out the hours. The closing number keeps pysubs2 from taking a number
    # at the end of the text for that of the next cue.
    syntax = "srt" if re.search(r"\d:\d\d:\d\d\S*\s*-+>", block) else "vtt"
    events = pysubs2.SSAFile.from_string(f"{block}\n\n0", syntax, keep_html_tags=True)
    if not events:
        raise ValueError("the times are not like 00:00:01,000 --> 00:00:02,500")
    for event in events:
        text = _MARKUP.sub("", event.text.replace(r"\N", " "))
        yield event.start / 1000, event.end / 1000, html.unescape(text) if webvtt else text
