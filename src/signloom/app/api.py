"""The two routes that take a clip: the documented call, and the page's upload."""

import asyncio
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from signloom.app.desk import Desk, Refusal, Upload, stopping
from signloom.app.reader import Options, Reader
from signloom.errors import SignloomError, UsageError
from signloom.translation.result import Translation

TRANSLATE = "/translate"
PAGE_UPLOAD = "/gradio_api/upload"
"""Taken over from Gradio, whose own route keeps any number of files in a folder that it serves."""
REFUSED = "refused:"
"""Starts a ticket that holds a reason. Gradio's own messages vanish, or never appear."""
NO_TELEMETRY: dict[str, Any] = {
    "telemetry": dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)
}
"""For FastAPI, which the environment could tell to export its requests."""


def build_api(desk: Desk, reader: Reader) -> FastAPI:
    api = FastAPI(openapi_url=None, **NO_TELEMETRY)

    @api.post(TRANSLATE)
    async def translate(request: Request) -> Response:
        upload = desk.admit()
        try:
            options = await _receive(request, "file", upload)
            answer = await asyncio.wrap_future(desk.queue(lambda: reader.read(upload, options)))
        except asyncio.CancelledError:
            raise stopping() from None  # Uvicorn would print a traceback.
        finally:
            desk.release(upload)
        failed = answer.translation.text is None
        status = HTTPStatus.UNPROCESSABLE_ENTITY if failed else HTTPStatus.OK
        return JSONResponse([answer.translation.as_dict()], status)

    @api.post(PAGE_UPLOAD)
    async def upload_for_page(request: Request) -> Response:
        upload = desk.admit()
        try:
            await _receive(request, "files", upload)
        except BaseException:
            desk.release(upload)
            raise
        return JSONResponse([desk.park(upload)])

    @api.exception_handler(SignloomError)
    @api.exception_handler(OSError)
    async def explain(request: Request, error: Exception) -> Response:
        if not isinstance(error, Refusal):
            error = Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        return refuse(request.url.path, error)

    return api


def refuse(path: str, refusal: Refusal) -> Response:
    """The documented call's body has one shape, whatever its status."""
    if path == PAGE_UPLOAD and refusal.status != HTTPStatus.FORBIDDEN:
        return JSONResponse([f"{REFUSED}{refusal}"])
    headers = {"Retry-After": "1"} if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    if path != TRANSLATE:
        return PlainTextResponse(str(refusal), refusal.status)
    nothing = Translation("", None, reason=str(refusal))
    return JSONResponse([nothing.as_dict()], refusal.status, headers)


async def _receive(request: Request, field: str, upload: Upload) -> Options:
    advice = f"Send one clip as the multipart field '{field}', as in: curl -F {field}=@clip.mp4"
    try:
        async with request.form(max_files=1, max_fields=10) as form:
            if not isinstance(file := form.get(field), UploadFile):
                raise Refusal(HTTPStatus.BAD_REQUEST, advice)
            options = Options.of_form({key: form[key] for key in form if key != field})
            await asyncio.to_thread(upload.store, file.filename, file.file)
    except HTTPException, ClientDisconnect:
        raise Refusal(HTTPStatus.BAD_REQUEST, advice) from None
    except asyncio.CancelledError:
        raise stopping() from None
    except UsageError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    return options
