"""The routes of `record`."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence
from http import HTTPStatus
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse

from signloom.app.camera import Camera, Resampler, add_camera_route
from signloom.app.corpus_folder import CLIP_PATH, LONGEST_CLIP_S, CorpusFolder
from signloom.app.drawing import LIMBS
from signloom.app.guard import Refusal, new_app
from signloom.app.uploads import Upload, UploadQueue, read_field
from signloom.corpus.clip import Sentence
from signloom.errors import ClipError, UsageError
from signloom.media.frames import read_frames
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.pose import extraction
from signloom.pose.loading import DEFAULT_FPS
from signloom.pose.track import Points, Track
from signloom.text.normalise import meaning_key

TAKE_FPS = 30
WATCHED_S = 4
"""How far back signing is looked for, after each picture."""


def recording_app(
    sentences: Sequence[Sentence], takes: int, queue: UploadQueue, corpus: CorpusFolder
) -> FastAPI:
    app = new_app()
    places = {meaning_key(sentence.label): place for place, sentence in enumerate(sentences)}

    def project() -> dict[str, Any]:
        """The `Project` of static/types.d.ts."""
        signers = defaultdict[str, list[list[str]]](lambda: [[] for _ in sentences])
        for row in corpus.rows():
            recorded = signers[row["signer"]]
            if (place := places.get(meaning_key(row["text"] or row["gloss"]))) is not None:
                recorded[place].append(row["path"])
        return {
            "sentences": [{"text": s.label, "gloss": s.text and s.gloss} for s in sentences],
            "takes": takes,
            "signers": [{"name": name, "takes": paths} for name, paths in signers.items() if name],
            "fps": DEFAULT_FPS,
            "limbs": LIMBS,
        }

    def add(upload: Upload) -> dict[str, Any]:
        fields = upload.fields
        if not fields.flag("agreed"):
            raise UsageError("A take is kept only if its signer agrees.")
        # By its words, not its number: the list may have changed since the page was opened.
        if (place := places.get(meaning_key(fields.get("text", "")))) is None:
            raise UsageError("This sentence is no longer on the list. Load the page again.")
        text, gloss = sentences[place].text, sentences[place].gloss
        signer, replaces = fields.get("signer", ""), fields.get("replaces", "")
        return corpus.add(_trimmed(upload), text, gloss, signer, replaces) | {"project": project()}

    @app.get("/project")
    def show_project() -> Response:
        return JSONResponse(project())

    @app.post("/take")
    async def take(request: Request) -> Response:
        fields = "text", "signer", "agreed", "start", "end", "replaces"
        return JSONResponse(await queue.handle(request, fields, add))

    @app.get("/clips/{name:path}")
    def watch(name: str) -> Response:
        path = f"clips/{name}"
        if not (CLIP_PATH.fullmatch(path) and (corpus.folder / path).is_file()):
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such take.")
        return FileResponse(corpus.folder / path)

    @app.post("/remove-take")
    async def remove_take(request: Request) -> Response:
        await asyncio.to_thread(corpus.remove_clip, await read_field(request, "path"))
        return await asyncio.to_thread(show_project)

    @app.post("/remove-signer")
    async def remove_signer(request: Request) -> Response:
        await asyncio.to_thread(corpus.remove_signer, await read_field(request, "name"))
        return await asyncio.to_thread(show_project)

    add_camera_route(app, _watch_for_signing)
    return app


def _watch_for_signing(camera: Camera) -> None:
    """Tell the page when signing starts and ends, so that a take needs no key."""
    # This loads torch, for which the command's start need not wait.
    from signloom.translation.segmentation import signing_span_s

    resampler, recent = Resampler(DEFAULT_FPS), deque[Points](maxlen=round(WATCHED_S * DEFAULT_FPS))
    for frame in camera.frames():
        recent.extend(resampler.add(frame))
        track = Track(np.stack(recent), DEFAULT_FPS, extraction.LAYOUT.estimator)
        span, start_s = signing_span_s(track), resampler.next_s - track.duration_s
        signing = span and [start_s + at_s for at_s in span]
        camera.send(frame=frame.for_page() | {"signing": signing})


def _trimmed(upload: Upload) -> Path:
    """A browser's recording has an uneven rate and no stated length. This is a plain MP4."""
    start_s, end_s = upload.fields.number("start") or 0, upload.fields.number("end") or 0
    if not start_s < end_s <= LONGEST_CLIP_S:
        raise UsageError(f"A take ends after it starts, and within {LONGEST_CLIP_S} seconds.")
    pictures = read_frames(Source(upload.path), TAKE_FPS)
    wanted = islice(pictures, round(start_s * TAKE_FPS), round(end_s * TAKE_FPS))
    if (first := next(wanted, None)) is None:
        raise ClipError("The recording holds no picture of the signing. Record it again.")
    write_video(path := upload.folder / "take.mp4", chain([first], wanted), TAKE_FPS)
    return path
