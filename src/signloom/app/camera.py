"""A visitor's camera: pictures come over a socket, and their skeletons go back.

The page sends a picture only while few are unanswered, so a slow machine gets fewer pictures and
no queue grows. Each visitor has a thread, on which everything here is plain blocking code.
"""

import asyncio
import io
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from fastapi import FastAPI, WebSocket, WebSocketDisconnect
from numpy.typing import NDArray
from PIL import Image
from pydantic import Base64Bytes, BaseModel, FiniteFloat

from signloom.app import guard
from signloom.app.drawing import drawable
from signloom.app.framing import advice
from signloom.errors import SignloomError
from signloom.media.pictures import Picture
from signloom.pose import extraction
from signloom.pose.holistic import Tracker
from signloom.pose.track import Points

VISITORS = 4
"""Following one takes about half a core."""
MAX_FPS = 40
MAX_MESSAGE_BYTES = 2_000_000
LONGEST_GAP_S = 2
"""No pose is made up between two pictures that are further apart."""


@dataclass(frozen=True)
class Frame:
    time_s: float
    """On the page's clock."""
    points: NDArray[np.float32]
    """(skeleton.POINTS, 2), in pixels."""
    size: tuple[int, int]

    def for_page(self) -> dict[str, Any]:
        points = drawable(self.points, self.size)
        return {"time_s": self.time_s, "points": points, "advice": advice(self.points, self.size)}


class Resampler:
    """Poses at an even rate, from pictures that come when the machine has time for them."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._last: Frame | None = None
        self.next_s = 0.0
        """The time of the next pose, on the page's clock."""

    def add(self, frame: Frame) -> Points:
        """The poses up to the one nearest this frame's time. There may be none.

        A picture that is a little early stands for that pose, or each would wait for the next.
        """
        last, self._last = self._last, frame
        if last is None or not 0 < frame.time_s - last.time_s <= LONGEST_GAP_S:
            self.next_s = frame.time_s + 1 / self._fps
            missing = round(LONGEST_GAP_S * self._fps) if last else 0
            gap = np.full((missing, *frame.points.shape), np.nan, np.float32)
            return np.concatenate([gap, frame.points[None]])
        times_s = np.arange(self.next_s, frame.time_s + 0.499 / self._fps, 1 / self._fps)
        self.next_s += len(times_s) / self._fps
        share = np.interp(times_s, (last.time_s, frame.time_s), (0, 1))[:, None, None]
        blend = last.points * (1 - share) + frame.points * share
        nearer = np.where(share < 0.5, last.points, frame.points)
        return np.where(np.isnan(blend), nearer, blend).astype(np.float32)


class _Message(BaseModel):
    time_s: FiniteFloat
    jpeg: Base64Bytes


class Camera:
    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._loop = socket, asyncio.get_running_loop()

    def frames(self) -> Iterator[Frame]:
        """Until the page says "end". Each must be answered with a message that has a `frame`."""
        tracker, due = Tracker(), 0.0
        while (text := self._receive()) != "end":
            time.sleep(max(due - time.monotonic(), 0))
            due = time.monotonic() + 1 / MAX_FPS
            time_s, picture = _decode(text)
            points = extraction.skeleton_points(tracker.track(picture, time_s))
            yield Frame(time_s, points, (picture.shape[1], picture.shape[0]))

    def send(self, **message: object) -> None:
        self._wait_for(self._socket.send_json(message))

    def _receive(self) -> str:
        message = self._wait_for(self._socket.receive())
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return message.get("text") or ""

    def _wait_for(self, call: Any) -> Any:
        bounded = asyncio.wait_for(call, guard.SILENCE_S)
        return asyncio.run_coroutine_threadsafe(bounded, self._loop).result()


def _decode(text: str) -> tuple[float, Picture]:
    with suppress(ValueError, OSError, Image.DecompressionBombError):
        message = _Message.model_validate_json(text)
        image = Image.open(io.BytesIO(message.jpeg), formats=["JPEG"])
        if max(image.size) <= extraction.MAX_SIDE_PX and 0 <= message.time_s < 1e9:
            return message.time_s, np.asarray(image.convert("RGB"))
    raise SignloomError("The camera's picture could not be read. Load the page again.")


def add_camera_route(app: FastAPI, follow: Callable[[Camera], None]) -> None:
    places = threading.BoundedSemaphore(VISITORS)

    async def visit(socket: WebSocket) -> None:
        if not places.acquire(blocking=False):
            raise SignloomError(f"{VISITORS} cameras are already in use. Try again in a moment.")
        try:
            await asyncio.to_thread(follow, Camera(socket))
        finally:
            places.release()

    @app.websocket("/camera")
    async def camera(socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect, TimeoutError, asyncio.CancelledError):
            try:
                await visit(socket)
            except SignloomError as error:
                await socket.send_json({"refusal": str(error)})
            await socket.close()
