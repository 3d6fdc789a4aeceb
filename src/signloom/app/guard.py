"""What may reach the application: only its own page and local programs, and only a few routes."""

import asyncio
import json
import re
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signloom.app.api import PAGE_UPLOAD, TRANSLATE, refuse
from signloom.app.desk import Refusal

SILENCE_S = 30
"""A sender that stalls would otherwise keep its place for good."""
FORM_BYTES = 64_000
"""For all that a request holds besides a clip."""

_PAGE_EVENT = "/gradio_api/queue/join"
_POST = (TRANSLATE, PAGE_UPLOAD, _PAGE_EVENT)
# Gradio has dozens more routes. Some read files, and some open connections.
_GET = re.compile(
    r"/(|config|theme\.css|favicon\.ico|(assets|static)(/\w[\w.-]*)+"
    r"|gradio_api/(info|queue/data|upload_progress))"
)
# Any port passes, as an SSH tunnel may change it. Another name is a site that points itself here.
_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'none'; frame-ancestors 'none'"
)


class Guard:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            _check_sender(scope)
            _check_route(scope)
            if scope["path"] == _PAGE_EVENT:
                receive = await _only_plain_values(scope, _bounded(scope, receive, 0))
            elif scope["method"] == "POST":
                receive = _bounded(scope, receive, self._max_upload_bytes)
        except Refusal as refusal:
            return await refuse(scope["path"], refusal)(scope, receive, send_with_policy)
        except ClientDisconnect:
            return None
        if not scope["path"].startswith("/gradio_api/"):
            scope["query_string"] = b""  # ?deep_link=NAME has Gradio read a file.
        return await self._app(scope, receive, send_with_policy)


def _check_sender(scope: Scope) -> None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    follows_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    if not (
        _HOST.fullmatch(host)
        and headers.get("origin") in (None, f"http://{host}")
        and (headers.get("sec-fetch-site") in (None, "none", "same-origin") or follows_link)
    ):
        raise Refusal(
            HTTPStatus.FORBIDDEN,
            "This server answers only at 127.0.0.1 or localhost, and not to other web sites.",
        )


def _check_route(scope: Scope) -> None:
    method, path = scope["method"], scope["path"]
    if not ((method == "POST" and path in _POST) or (method == "GET" and _GET.fullmatch(path))):
        raise Refusal(
            HTTPStatus.METHOD_NOT_ALLOWED if path in _POST else HTTPStatus.NOT_FOUND,
            f"The page is at /, and a clip is translated by a POST to {TRANSLATE}.",
        )


def _bounded(scope: Scope, receive: Receive, clip_bytes: int) -> Receive:
    """Refuse a body by its stated length at once, and by its true length as it arrives."""
    received = 0

    def check(size: int) -> None:
        if size > clip_bytes + FORM_BYTES:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The upload is over the limit of {(clip_bytes or FORM_BYTES) / 1e6:g} MB. Send a "
                "shorter clip, or start the server with a higher --max-upload-mb.",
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


async def _only_plain_values(scope: Scope, receive: Receive) -> Receive:
    """Gradio copies or downloads any input that looks like a file, whatever its component."""
    body = await Request(scope, receive).body()
    try:
        is_plain = all(isinstance(value, str | bool | None) for value in json.loads(body)["data"])
    except ValueError, KeyError, TypeError, RecursionError:
        is_plain = False
    if not is_plain:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The page takes no path and no URL.")
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again
