"""The routes of `serve --collect`: keeping a sentence that a visitor confirms or corrects."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from signloom.app.corpus_folder import LONGEST_CLIP_S, CorpusFolder, Row
from signloom.app.uploads import OPTIONS, Upload, UploadQueue, read_field
from signloom.corpus.clip import Sentence
from signloom.errors import UsageError
from signloom.media.frames import read_frames
from signloom.media.writing import write_video
from signloom.pose import loading
from signloom.pose.pose_file import write_pose
from signloom.text.normalise import meaning_key
from signloom.translation.translator import Translator

KEPT_FPS = 25


def add_collecting_routes(
    app: FastAPI,
    translator: Translator,
    queue: UploadQueue,
    corpus: CorpusFolder,
    phrases: Sequence[Sentence],
) -> None:
    glosses = {meaning_key(phrase.label): phrase.gloss for phrase in phrases}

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


def _sentence_clip(translator: Translator, upload: Upload) -> Path:
    """No more of an upload than training needs: one sentence, and its poses where they suffice."""
    source = upload.source()
    info = loading.source_info(source)
    if not 0 < (info.duration_s or 0) <= LONGEST_CLIP_S:
        raise UsageError(f"A sentence that is kept lasts up to {LONGEST_CLIP_S} seconds.")
    if not translator.reads_poses:
        write_video(path := upload.folder / "kept.mp4", read_frames(source, KEPT_FPS), KEPT_FPS)
        return path
    track = loading.load_track(source, translator.pose_fps, cache=False)
    write_pose(path := upload.folder / "kept.pose", track, (info.width or 0, info.height or 0))
    return path
