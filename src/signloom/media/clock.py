"""The clock of an MPEG stream, which has no index and states no length.

Its timestamps start anywhere, and jump where recordings were joined. One pass over the packets,
without decoding, gives the true length and the places to seek to. Times are in the stream's ticks.
"""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

import av

FORMATS = "mpegts", "mpeg", "mpegvideo"
_BACK_S, _FORWARD_S = 0.1, 10
"""The jumps that the ffmpeg program takes for a new clock, and not for a pause."""

type Packet = av.Packet[Any]


class Clock:
    """Runs on steadily where the timestamps jump."""

    def __init__(self, tick_s: float, offset: int = 0) -> None:
        self.offset, self.end = offset, 0
        self._tick_s = tick_s
        self._last_dts: int | None = None

    def restamp(self, packet: Packet) -> None:
        pts, dts = packet.pts, packet.dts
        if pts is None:
            self.end += packet.duration or 0
            return
        if dts is None or not 0 <= (pts - dts) * self._tick_s <= _FORWARD_S:
            dts = pts  # At a joint, FFmpeg may guess it from the old clock.
        if self._last_dts is None:
            self.end = pts + self.offset
        elif not -_BACK_S <= (dts - self._last_dts) * self._tick_s <= _FORWARD_S:
            self.offset = self.end - pts
        self._last_dts, packet.pts = dts, pts + self.offset
        self.end = max(self.end, pts + self.offset + (packet.duration or 0))


class KeyFrame(NamedTuple):
    time: int = 0
    position: int = 0
    """In bytes."""
    offset: int = 0
    """The clock's offset at this frame."""


class Index:
    def __init__(self, packets: Iterable[Packet], tick_s: float) -> None:
        clock, self._key_frames = Clock(tick_s), list[KeyFrame]()
        for packet in packets:
            clock.restamp(packet)
            if packet.is_keyframe and packet.pos and packet.pts is not None:
                self._key_frames.append(KeyFrame(packet.pts, packet.pos, clock.offset))
        self.end = clock.end

    def key_frame_before(self, time: int) -> KeyFrame:
        """The last one at or before `time`, or else the start of the file."""
        count = bisect_right(self._key_frames, time, key=lambda frame: frame.time)
        return self._key_frames[count - 1] if count else KeyFrame()
