"""Subtitle files beside long videos: one clip for each caption."""

import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from signloom.annotations.subtitles import SUFFIXES, read_captions
from signloom.corpus import footage
from signloom.corpus.clip import Clip
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import annotation_files, folder_of
from signloom.corpus.paths import MediaFinder
from signloom.corpus.row import checked_span, span_id
from signloom.errors import UsageError
from signloom.media.source import Crop, Source

# What downloaders put after the video's name: .de, .en-US, .es-419, .English, .forced, .mp4
_TAG = re.compile(r"\.(?:[^\W\d_]{2,}(?:[-_][\w-]+)?|mp4|m4v)$", re.IGNORECASE)
_SUBTITLE_FOLDERS = ("subs", "subtitles", "captions")


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    language: str | None = None,
    offset: float = 0.0,
    padding: float = 0.0,
    video: str | Path | None = None,
    signer: str | None = None,
    crop: Crop | None = None,
) -> None:
    """Each cue moves later by `offset` seconds and grows by `padding` seconds at both ends.

    `language` keeps only the files with that tag in their name, such as talk.de.srt for "de".
    """
    if not (math.isfinite(offset) and 0 <= padding < math.inf):
        raise UsageError("--offset and --padding are seconds, and the padding cannot be negative.")
    tag = f".{language}" if language else ""
    pattern = rf".*{re.escape(tag)}({'|'.join(map(re.escape, SUFFIXES))})"
    builder.files = annotation_files(source, pattern, f"talk{tag}.srt", all_depths=True)
    for path, file in _pair(builder.files, video).items():
        name = file.relative_to(folder_of(source)).with_suffix("").as_posix()
        with builder.attempt(file.name):
            captions, problems = read_captions(file)
            builder.problems += (f"{file.name}, {problem}" for problem in problems)
            length_s = footage.length_s(Source(path)) if padding else math.inf
            for caption in filter(lambda caption: caption.lines, captions):
                with builder.attempt(f"{file.name} at {caption.start_s} s"):
                    start_s, end_s = caption.start_s + offset, caption.end_s + offset
                    cue = Source(path, *_padded(start_s, end_s, padding, length_s), crop=crop)
                    builder.add(Clip(span_id(name, cue), cue, caption.text, signer=signer))


def _pair(files: list[Path], video: str | Path | None) -> dict[Path, Path]:
    """Each video with its subtitle file."""
    pairs: dict[Path, Path] = {}
    finder_in = cache(MediaFinder)
    for file in files:
        path = Path(video).resolve() if video else _video_of(file, finder_in)
        if pairs.setdefault(path, file) != file:
            raise UsageError(
                f"{pairs[path]} and {file} would both caption {path.name}. "
                "Choose with --language, name one of them as SOURCE, or move the other away."
            )
    return pairs


def _video_of(file: Path, finder_in: Callable[[Path], MediaFinder]) -> Path:
    """talk.mp4 for talk.srt, talk.en-US.forced.vtt, talk.mp4.srt and Subs/talk.srt."""
    stems = [file.stem]
    while _TAG.search(stems[-1]):
        stems.append(_TAG.sub("", stems[-1]))
    folders = [file.parent]
    if file.parent.name.lower() in _SUBTITLE_FOLDERS:
        folders += [file.parent.parent, file.parent.parent / "videos"]
    for stem in stems:
        for folder in folders:
            if found := finder_in(folder).videos_named(stem):
                return found[0]
    stem = re.sub(r"\.[a-zA-Z]{2,3}(-[\w-]+)?$", "", file.stem)
    return file.parent.resolve() / f"{stem}.mp4"


def _padded(start_s: float, end_s: float, padding_s: float, length_s: float) -> tuple[float, float]:
    """Padding stops at the ends of the video."""
    checked_span(max(start_s, 0), end_s)
    padded_end_s = min(end_s + padding_s, max(end_s, length_s))
    return round(max(start_s - padding_s, 0.0), 3), round(padded_end_s, 3)
