"""Uploaded clips: a fixed number of places for them, and one thread that works through them."""

import asyncio
import math
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path, PureWindowsPath

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from signloom.app.guard import Refusal
from signloom.errors import ClipError, UsageError
from signloom.media.info import MAX_FPS, MIN_FPS
from signloom.media.source import Crop, Source

PLACES = 8
OPTIONS = ("crop", "layout", "fps", "cut")
"""The fields that say how a clip is to be read."""
_YES, _NO = ("true", "1", "yes", "on", "t", "y"), ("false", "0", "no", "off", "f", "n")


class Fields(dict[str, str]):
    """The filled fields of a form. Their errors are written for a visitor."""

    def number(self, name: str) -> float | None:
        if name not in self:
            return None
        try:
            value = float(self[name].replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise UsageError(f"The {name} must be a number, such as 25.")
        return value

    def flag(self, name: str) -> bool:
        value = self.get(name, "no").lower()
        if value not in _YES + _NO:
            raise UsageError(f"The field {name} must be true or false.")
        return value in _YES


@dataclass
class Upload:
    folder: Path
    """Holds the clip and whatever is made of it."""
    name: str = "clip"
    """As the client gave it. Only a plain suffix of it reaches the disk."""
    fields: Fields = field(default_factory=Fields)
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set when nobody waits for the answer any longer. Long work should then give up."""

    @property
    def path(self) -> Path:
        suffix = re.search(r"\.[A-Za-z0-9]{1,8}\Z", self.name)
        return self.folder / f"clip{suffix[0] if suffix else ''}"

    def source(self) -> Source:
        fields = self.fields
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
        return Source(self.path, *span, crop=crop, layout=fields.get("layout"), fps=fps)

    def renamed(self, message: object) -> str:
        """With the client's name for the file wherever our path to it stands."""
        return str(message).replace(str(self.path), self.name)


class UploadQueue:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="signloom-uploads-"))
        self._places = threading.BoundedSemaphore(PLACES)
        self._worker = ThreadPoolExecutor(1)

    async def handle[Result](
        self, request: Request, fields: Collection[str], work: Callable[[Upload], Result]
    ) -> Result:
        """Receive the form's `file`, do `work` on it in its turn, and delete it."""
        if not self._places.acquire(blocking=False):
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE,
                f"The server is busy with {PLACES} clips. Send this one again in a moment.",
            )
        try:
            with tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as folder:
                upload = await _receive(request, fields, Path(folder))
                return await self._in_turn(request, upload, work)
        except asyncio.CancelledError:  # Uvicorn would print a traceback.
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.") from None
        finally:
            self._places.release()

    async def _in_turn[Result](
        self, request: Request, upload: Upload, work: Callable[[Upload], Result]
    ) -> Result:
        result = asyncio.wrap_future(self._worker.submit(work, upload))
        try:
            while not (await asyncio.wait([result], timeout=0.5))[0]:
                if await request.is_disconnected():
                    upload.abandoned.set()
            return result.result()
        except ClipError as error:
            raise ClipError(upload.renamed(error)) from None
        finally:
            upload.abandoned.set()
            result.cancel()

    def close(self) -> None:
        try:
            self._worker.shutdown(cancel_futures=True)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)


async def read_field(request: Request, name: str) -> str:
    """Of a form that holds no file."""
    async with request.form(max_files=0, max_fields=1) as form:
        return str(form.get(name, ""))


async def _receive(request: Request, known: Collection[str], folder: Path) -> Upload:
    advice = "Send one clip as the multipart field 'file', as in: curl -F file=@clip.mp4"
    try:
        async with request.form(max_files=1, max_fields=20) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise UsageError(advice)
            fields = Fields(
                (key, text) for key in form if key != "file" and (text := str(form[key]).strip())
            )
            if unknown := [key for key in fields if key not in known]:
                raise UsageError(f"There is no field {unknown[0]!r}, only {', '.join(known)}.")
            upload = Upload(folder, PureWindowsPath(file.filename or "").name or "clip", fields)
            with upload.path.open("wb") as copy:
                await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
    except HTTPException, ClientDisconnect:
        raise UsageError(advice) from None
    return upload
