"""A fixed number of places for uploads, and the one thread that works through them."""

import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, TypeVar

from signloom.errors import SignloomError

PLACES = 8
UNCLAIMED_S = 30
"""The page asks for its translation as soon as it has uploaded, unless it was closed."""

Result = TypeVar("Result")


class Refusal(SignloomError):
    """A request that is turned away, whatever its clip holds."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def stopping() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.")


@dataclass
class Upload:
    folder: Path
    """Holds the clip and whatever is made of it."""
    name: str = ""
    """As the client gave it. Only a plain suffix of it reaches the disk."""

    @property
    def path(self) -> Path:
        suffix = re.search(r"\.[A-Za-z0-9]{1,8}\Z", self.name)
        return self.folder / f"clip{suffix[0] if suffix else ''}"

    def store(self, name: str | None, content: BinaryIO) -> None:
        self.name = PureWindowsPath(name or "").name or "clip"
        with self.path.open("wb") as file:
            shutil.copyfileobj(content, file)


class Desk:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="signloom-uploads-"))
        self.closing = threading.Event()
        self._places = threading.BoundedSemaphore(PLACES)
        self._parked: dict[str, tuple[Upload, threading.Timer]] = {}
        self._worker = ThreadPoolExecutor(1)

    def admit(self) -> Upload:
        """Take a place, before the clip is received. `release` gives it back."""
        if not self._places.acquire(blocking=False):
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE,
                f"The server is busy with {PLACES} clips. Send this one again in a moment.",
            )
        try:
            return Upload(Path(tempfile.mkdtemp(dir=self.folder)))
        except OSError:
            self._places.release()
            raise

    def release(self, upload: Upload) -> None:
        shutil.rmtree(upload.folder, ignore_errors=True)
        self._places.release()

    def park(self, upload: Upload) -> str:
        """Keep an upload for a short while, and return the ticket that claims it."""
        ticket = secrets.token_hex(16)
        expiry = threading.Timer(UNCLAIMED_S, self._expire, [ticket])
        expiry.daemon = True
        self._parked[ticket] = upload, expiry
        expiry.start()
        return ticket

    def claim(self, ticket: str) -> Upload:
        if not (parked := self._parked.pop(ticket, None)):
            raise Refusal(HTTPStatus.GONE, "The upload is no longer here. Send it again.")
        upload, expiry = parked
        expiry.cancel()
        return upload

    def queue(self, work: Callable[[], Result]) -> Future[Result]:
        """Jobs run one at a time, in order."""
        return self._worker.submit(work)

    def close(self) -> None:
        self.closing.set()
        try:
            self._worker.shutdown(cancel_futures=True)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _expire(self, ticket: str) -> None:
        with suppress(Refusal):
            self.release(self.claim(ticket))
