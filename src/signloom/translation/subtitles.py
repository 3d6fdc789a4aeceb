"""Cues as an SRT, WebVTT or ELAN file."""

from collections.abc import Sequence
from pathlib import Path

from signloom import outputs
from signloom.annotations.eaf_writing import Sentence, eaf_bytes
from signloom.annotations.segments import Segments
from signloom.annotations.subtitles import subtitle_text
from signloom.errors import UsageError
from signloom.translation.result import Cue

SUFFIXES = (".srt", ".vtt", ".eaf")


def check_destination(
    path: Path, media: Path | None = None, segments: Segments | None = None, overwrite: bool = False
) -> None:
    """Raise UsageError if subtitles of `media` may not be written to `path`."""
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"The name of a subtitle file ends in {', '.join(SUFFIXES)}, not {path}.")
    outputs.check(path, overwrite, filter(None, [media, segments.path if segments else None]))


def write_subtitles(
    path: str | Path,
    cues: Sequence[Cue],
    media: Path | None = None,
    segments: Segments | None = None,
    overwrite: bool = False,
) -> None:
    """The suffix chooses the format.

    An ELAN file links to `media`. If `segments` come from ELAN, it is their file with more tiers.
    """
    path = Path(path)
    check_destination(path, media, segments, overwrite)
    if path.suffix.lower() == ".eaf":
        with outputs.writing(path) as partial:
            partial.write_bytes(eaf_bytes(path, [_sentence(cue) for cue in cues], media, segments))
    else:
        spoken = [(cue.start_s, cue.end_s, cue.marked_text) for cue in cues if cue.text]
        outputs.write_text(path, subtitle_text(spoken, webvtt=path.suffix.lower() == ".vtt"))


def _sentence(cue: Cue) -> Sentence:
    glosses = [(each.start_s, each.end_s, each.gloss) for each in cue.glosses]
    return Sentence(cue.start_s, cue.end_s, cue.marked_text if cue.text else "", glosses)
