"""Cues as an SRT, WebVTT or ELAN file."""

import html
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from signloom.errors import UsageError
from signloom.files import atomic, check_output_file, write_text
from signloom.text.normalise import clean
from signloom.translation.result import Cue

SUFFIXES = (".srt", ".vtt", ".eaf")
TIER = "translation"

_CONTROLS = re.compile(r"[\x00-\x1f\ufffe\uffff]")
# SRT has no escapes. So an empty tag goes inside whatever a player could take for a tag, an
# override such as {\an8}, an arrow or a time.
_INSIDE_SYNTAX = re.compile(r"(?<=[<{\\])(?=\S)|(?<=--)(?=>)|(?<=\d:)(?=\d+[:.,]\d)")
_EMPTY_TAG = "<i></i>"


def check_destination(path: Path, media: Path | None = None) -> None:
    """Raise UsageError if subtitles of `media` may not be written to `path`."""
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"The name of a subtitle file ends in {', '.join(SUFFIXES)}, not {path}.")
    check_output_file(path)
    if media and media.exists() and path.exists() and path.samefile(media):
        raise UsageError(f"{path} is the input. Name another file for the subtitles.")
    if path.suffix.lower() == ".eaf" and path.exists() and path.stat().st_size:
        raise UsageError(
            f"{path} exists and may hold annotations, so it is left as it is. Name a new file; "
            "ELAN's Merge Transcriptions joins the two."
        )


def write_subtitles(path: str | Path, cues: Sequence[Cue], media: Path | None = None) -> None:
    """The suffix chooses the format. An ELAN file links to `media`."""
    path = Path(path)
    check_destination(path, media)
    if path.suffix.lower() == ".eaf":
        _write_elan(path, cues, media)
    elif path.suffix.lower() == ".vtt":
        blocks = (_block(cue, ".", html.escape(_line(cue), quote=False)) for cue in cues)
        write_text(path, "WEBVTT\n\n" + "".join(blocks))
    else:
        blocks = (f"{n}\n{_block(cue, ',', _line(cue))}" for n, cue in enumerate(cues, 1))
        write_text(path, "".join(blocks))


def clock(time_s: float, decimal_mark: str = ".") -> str:
    """Such as 01:02:03.450."""
    seconds, ms = divmod(round(time_s * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{ms:03}"


def _line(cue: Cue) -> str:
    return clean(_CONTROLS.sub(" ", cue.marked_text))


def _block(cue: Cue, decimal_mark: str, text: str) -> str:
    # Not through pysubs2, whose writers drop text in braces and escape nothing.
    times = f"{clock(cue.start_s, decimal_mark)} --> {clock(cue.end_s, decimal_mark)}"
    return f"{times}\n{_INSIDE_SYNTAX.sub(_EMPTY_TAG, text)}\n\n"


def _write_elan(path: Path, cues: Sequence[Cue], media: Path | None) -> None:
    from pympi import Eaf

    document = Eaf(author="signloom")
    document.remove_tier("default")
    document.add_tier(TIER, ann="signloom")
    for cue in cues:
        document.add_annotation(
            TIER, round(cue.start_s * 1000), round(cue.end_s * 1000), _line(cue)
        )
    if media:
        media, relative = media.resolve(), None
        with suppress(ValueError):  # On Windows, there is no way from one drive to another.
            relative = "./" + quote(Path(os.path.relpath(media, path.resolve().parent)).as_posix())
        kind = "video/mp4" if media.suffix.lower() == ".mp4" else "video/*"
        document.add_linked_file(media.as_uri(), relative, kind)
    with atomic(path) as partial:
        document.to_file(str(partial))
