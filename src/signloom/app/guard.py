"""What may reach the routes, and the shape of a refusal."""

import asyncio
import re
from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signloom.errors import ClipError, SignloomError, UsageError
from signloom.translation.result import Translation

STATIC = Path(__file__).with_name("static")
TRANSLATE = "/translate"
SILENCE_S = 30
"""A sender that stalls would otherwise keep its place for good."""
FORM_BYTES = 64_000
"""For all that a request holds besides a clip."""

# Any port passes, as an SSH tunnel may change it. Another name is a site that points itself here.
_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # A removed take must not live on in the browser's cache.
    "Cache-Control": "no-store",
}


class Refusal(SignloomError):
    """A request that is turned away, whatever its clip holds."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def new_app() -> FastAPI:
    """An application whose every error is a sentence."""
    app = FastAPI(
        openapi_url=None,
        # The environment could otherwise tell FastAPI to export its requests.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )

    @app.exception_handler(SignloomError)
    @app.exception_handler(OSError)
    @app.exception_handler(HTTPException)
    async def explain(request: Request, error: Exception) -> Response:
        return _refuse(request.url.path, error)

    return app


def with_page(app: FastAPI, page: str, max_upload_bytes: int) -> ASGIApp:
    """Add the page and its files after the routes, and put the guard in front of them all."""
    app.get("/")(lambda: FileResponse(STATIC / page))
    app.mount("/", _Files(directory=STATIC))
    return _Guard(app, max_upload_bytes)


class _Files(StaticFiles):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["path"] == TRANSLATE:
            raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED)
        return await super().__call__(scope, receive, send)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if path.endswith(".js"):  # Windows' registry may call it plain text, which does not run.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def _refuse(path: str, error: Exception) -> Response:
    status, reason = HTTPStatus.INTERNAL_SERVER_ERROR, str(error)
    match error:
        case Refusal():
            status = error.status
        case UsageError():
            status = HTTPStatus.BAD_REQUEST
        case ClipError():
            status = HTTPStatus.UNPROCESSABLE_ENTITY
        case HTTPException():
            status = HTTPStatus(error.status_code)
            reason = f"The page is at /. `serve` translates a clip by a POST to {TRANSLATE}."
    may_retry = status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)
    # The documented call's body has one shape, whatever its status.
    nothing = [Translation("", None, reason=reason).as_dict()]
    body = nothing if path == TRANSLATE else {"reason": reason}
    return JSONResponse(body, status, {"Retry-After": "1"} if may_retry else None)


class _Guard:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            if _is_local(scope):
                return await self._app(scope, receive, send)
            return await send({"type": "websocket.close"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if not _is_local(scope):
                raise Refusal(
                    HTTPStatus.FORBIDDEN,
                    "This server answers only at 127.0.0.1 or localhost, "
                    "and not to other web sites.",
                )
            if scope["method"] == "POST":
                receive = _bounded(scope, receive, self._max_upload_bytes)
        except Refusal as refusal:
            return await _refuse(scope["path"], refusal)(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)


def _is_local(scope: Scope) -> bool:
    """Whether it comes from our own page, a program on this computer, or a link to the page."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    follows_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return bool(
        _HOST.fullmatch(host)
        and headers.get("origin") in (None, f"http://{host}")
        and (headers.get("sec-fetch-site") in (None, "none", "same-origin") or follows_link)
    )


def _bounded(scope: Scope, receive: Receive, clip_bytes: int) -> Receive:
    """Refuse a body by its stated length at once, and by its true length as it arrives."""
    received = 0

    def check(size: int) -> None:
        if size > clip_bytes + FORM_BYTES:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The upload is over the limit of {clip_bytes / 1e6:g} MB. Send a shorter clip, "
                "or start the server with a higher --max-upload-mb.",
            )

    async def receive_bounded() -> Message:
        nonlocal received
        try:
            message = await asyncio.wait_for(receive(), SILENCE_S)
        except TimeoutError:
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The upload stalled. Try again.") from None
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(Headers(scope=scope).get("content-length", 0)))
    return receive_bounded
