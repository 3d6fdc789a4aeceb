"""The page's parts as HTML. Files travel inside it, so none stays on the server to be fetched."""

import base64
from dataclasses import replace
from pathlib import Path, PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from signloom.annotations.subtitles import clock
from signloom.app.reader import Answer
from signloom.media.info import frame_count
from signloom.models.folder import Provenance
from signloom.pose.preview import write_overlay
from signloom.translation.result import DOUBT_MARK
from signloom.translation.subtitles import write_subtitles

OVERLAY_S = 60
_SUBTITLES = {".srt": "SRT", ".vtt": "WebVTT", ".eaf": "ELAN"}
_TEMPLATES = Environment(
    loader=PackageLoader("signloom.app"), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.globals.update(clock=clock, DOUBT_MARK=DOUBT_MARK)


def style() -> str:
    return _render("page.css")


def about(provenance: Provenance) -> str:
    return _render("about.html", model=provenance)


def notice(text: str) -> str:
    return _render("notice.html", text=text)


def failure(error: Exception) -> str:
    return _render("failure.html", error=error)


def translation(answer: Answer) -> str:
    result, downloads = answer.translation, []
    for suffix, label in _SUBTITLES.items() if result.cues else ():
        path = answer.source.path.with_name(f"subtitles{suffix}")
        write_subtitles(path, result.cues)
        name = PurePath(result.input).stem + suffix
        downloads.append((label, name, _inline(path, "application/octet-stream")))
    return _render("translation.html", result=result, downloads=downloads)


def skeleton(answer: Answer) -> str:
    if not (track := answer.track):
        return ""
    shown = replace(track, points=track.points[: frame_count(OVERLAY_S, track.fps)])
    path = answer.source.path.with_name("skeleton.mp4")
    write_overlay(answer.source, shown, path)
    cut_at_s = OVERLAY_S if len(shown.points) < len(track.points) else None
    return _render("skeleton.html", video=_inline(path, "video/mp4"), cut_at_s=cut_at_s)


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _inline(path: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"
