"""The routes of `serve`: the documented call, and those of the page."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from signloom.app.camera import Camera, add_camera_route
from signloom.app.corpus_folder import CorpusFolder, Row
from signloom.app.drawing import drawable
from signloom.app.guard import TRANSLATE, new_app
from signloom.app.live import LiveSession
from signloom.app.uploads import Upload, UploadQueue, read_field
from signloom.corpus.clip import Sentence
from signloom.errors import ClipError, UsageError
from signloom.media.frames import read_frames
from signloom.media.info import MAX_FPS, MIN_FPS
from signloom.media.source import Crop, Source
from signloom.media.writing import write_video
from signloom.pose import loading
from signloom.pose.pose_file import write_pose
from signloom.pose.readers import source_kind
from signloom.pose.track import Track
from signloom.text.normalise import meaning_key
from signloom.translation.confidence import UNCALIBRATED
from signloom.translation.result import Translation
from signloom.translation.subtitles import write_subtitles
from signloom.translation.translator import Translator

LONGEST_S = 10 * 60
"""Everyone else's files wait while one is read."""
LONGEST_KEPT_S = 120
KEPT_FPS = 25
OPTIONS = ("crop", "layout", "fps", "cut")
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


def add_collecting_routes(
    app: FastAPI,
    translator: Translator,
    queue: UploadQueue,
    corpus: CorpusFolder,
    phrases: Sequence[Sentence],
) -> None:
    glosses = {meaning_key(phrase.text): phrase.gloss for phrase in phrases}

    def add(upload: Upload) -> Row:
        fields = upload.fields
        if not fields.flag("agreed"):
            raise UsageError("A clip is kept only if its signer agrees.")
        text, signer = fields.get("text", ""), fields.get("signer", "visitor")
        gloss = glosses.get(meaning_key(text), "")
        if translator.model.settings.output == "glosses":
            text, gloss = "", gloss or text
        return corpus.add(_sentence_clip(translator, upload), text, gloss, signer)

    @app.post("/keep")
    async def keep(request: Request) -> Response:
        fields = (*OPTIONS, "start", "end", "text", "signer", "agreed")
        return JSONResponse(await queue.handle(request, fields, add))

    @app.post("/forget")
    async def forget(request: Request) -> Response:
        await asyncio.to_thread(corpus.remove_clip, await read_field(request, "path"))
        return JSONResponse({})


def _source(upload: Upload) -> Source:
    fields = upload.fields
    try:
        crop = Crop.parse(fields["crop"]) if "crop" in fields else None
    except ValueError:
        raise UsageError(
            "The crop must be X,Y,WIDTH,HEIGHT in pixels, such as 0,0,640,720."
        ) from None
    fps = fields.number("fps")
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise UsageError(f"The fps must be from {MIN_FPS} to {MAX_FPS}.")
    span = fields.number("start"), fields.number("end")
    return Source(upload.path, *span, crop=crop, layout=fields.get("layout"), fps=fps)


def _translate(translator: Translator, upload: Upload) -> tuple[Translation, Track | None]:
    """Nothing is written outside the upload's own folder, not even to the pose cache."""
    source, cut, track = _source(upload), upload.fields.flag("cut"), None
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
    if loading.is_pose_source(source):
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
        "skeleton": track and _skeleton(_source(upload), track),
    }


def _for_visitor(message: str) -> str:
    return message.replace("--crop", "the option “Crop”")


def _skeleton(source: Source, track: Track) -> dict[str, Any]:
    if loading.is_pose_source(source):
        return {"fps": track.fps, "aspect": None, "frames": drawable(track.points)}
    whole = loading.source_info(replace(source, crop=None))
    size = whole.width or 1.0, whole.height or 1.0
    points = track.points + np.float32(source.crop[:2] if source.crop else 0)
    return {"fps": track.fps, "aspect": size[0] / size[1], "frames": drawable(points, size)}


def _sentence_clip(translator: Translator, upload: Upload) -> Path:
    """No more of an upload than training needs: one sentence, and its poses where they suffice."""
    source = _source(upload)
    info = loading.source_info(source)
    if not 0 < (info.duration_s or 0) <= LONGEST_KEPT_S:
        raise UsageError(f"A sentence that is kept lasts up to {LONGEST_KEPT_S} seconds.")
    if not translator.reads_poses:
        write_video(path := upload.folder / "kept.mp4", read_frames(source, KEPT_FPS), KEPT_FPS)
        return path
    track = loading.load_track(source, translator.pose_fps, cache=False)
    write_pose(path := upload.folder / "kept.pose", track, (info.width or 0, info.height or 0))
    return path
