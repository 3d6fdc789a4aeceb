"""The routes of `serve`: the documented call, and those of the page."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from signloom.app.camera import Camera, add_camera_route
from signloom.app.drawing import drawable
from signloom.app.guard import TRANSLATE, new_app
from signloom.app.live import LiveSession
from signloom.app.uploads import OPTIONS, Upload, UploadQueue
from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose import loading
from signloom.pose.readers import is_pose_source, source_kind
from signloom.pose.track import Track
from signloom.translation.confidence import UNCALIBRATED
from signloom.translation.result import Translation
from signloom.translation.subtitles import write_subtitles
from signloom.translation.translator import Translator

LONGEST_S = 10 * 60
"""Everyone else's files wait while one is read."""
_SUBTITLES = {".srt": "SRT", ".vtt": "WebVTT", ".eaf": "ELAN"}


def translating_app(translator: Translator, about: dict[str, Any], queue: UploadQueue) -> FastAPI:
    app = new_app()

    @app.post(TRANSLATE)
    async def translate(request: Request) -> Response:
        def work(upload: Upload) -> Translation:
            return _translate(translator, upload)[0]

        translation = await queue.handle(request, OPTIONS, work)
        return JSONResponse([translation.as_dict()], 422 if translation.text is None else 200)

    @app.get("/model")
    async def model() -> Response:
        return JSONResponse(about)

    @app.post("/reading")
    async def reading(request: Request) -> Response:
        def work(upload: Upload) -> Response:
            return JSONResponse(_reading(upload, *_translate(translator, upload)))

        return await queue.handle(request, OPTIONS, work)

    def follow(camera: Camera) -> None:
        LiveSession(translator, camera.send, about["collects"]).run(camera.frames())

    add_camera_route(app, follow)
    return app


def _translate(translator: Translator, upload: Upload) -> tuple[Translation, Track | None]:
    """Nothing is written outside the upload's own folder, not even to the pose cache."""
    source, cut, track = upload.source(), upload.fields.flag("cut"), None
    try:
        if source_kind(source) == "features":
            [result] = translator.translate_sources([source], cut=cut)
        else:
            track = _track(source, translator.pose_fps, upload.abandoned)
            result = translator.translate_track(track, source, cut=cut)
    except ClipError as error:
        result = Translation(upload.name, None, reason=str(error), readable=False)
    reason = result.reason and upload.renamed(result.reason)
    notes = tuple(map(upload.renamed, result.notes))
    return replace(result, input=upload.name, reason=reason, notes=notes), track


def _track(source: Source, fps: float, abandoned: threading.Event) -> Track:
    _check_length(source, loading.source_info(source).duration_s or 0)
    if is_pose_source(source):
        return loading.load_track(source, fps, cache=False)
    pieces, duration_s = [], 0.0
    for piece in loading.stream_track(source, fps, cache=False):
        if abandoned.is_set():
            raise ClipError(f"{source.path}: nobody waits for its translation.")
        pieces.append(piece)
        duration_s += piece.duration_s
        _check_length(source, duration_s)  # A browser's recording states no length.
    notes = tuple(note for piece in pieces for note in piece.notes)
    return replace(pieces[0], points=np.concatenate([p.points for p in pieces]), notes=notes)


def _check_length(source: Source, duration_s: float) -> None:
    if duration_s > LONGEST_S:
        raise ClipError(
            f"{source.path}: the server reads up to {LONGEST_S / 60:g} minutes. "
            "For a longer clip, use `signloom translate --subtitles`."
        )


def _reading(upload: Upload, translation: Translation, track: Track | None) -> dict[str, Any]:
    """The `Reading` of static/types.d.ts."""
    downloads = []
    for suffix, label in _SUBTITLES.items() if translation.cues else ():
        write_subtitles(path := upload.folder / f"subtitles{suffix}", translation.cues)
        downloads.append({"label": label, "suffix": suffix, "text": path.read_text("utf-8")})
    return {
        "cues": [cue.as_dict() for cue in translation.cues],
        "reason": translation.reason and _for_visitor(translation.reason),
        # That note is about the confidence, which the page then leaves out.
        "notes": [_for_visitor(note) for note in translation.notes if note != UNCALIBRATED],
        "downloads": downloads,
        "skeleton": track and _skeleton(upload.source(), track),
    }


def _for_visitor(message: str) -> str:
    return message.replace("--crop", "the option “Crop”")


def _skeleton(source: Source, track: Track) -> dict[str, Any]:
    if is_pose_source(source):
        return {"fps": track.fps, "aspect": None, "frames": drawable(track.points)}
    whole = loading.source_info(replace(source, crop=None))
    size = whole.width or 1.0, whole.height or 1.0
    points = track.points + np.float32(source.crop[:2] if source.crop else 0)
    return {"fps": track.fps, "aspect": size[0] / size[1], "frames": drawable(points, size)}
