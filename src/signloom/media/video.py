"""A video file, read by timestamp."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from signloom.errors import ClipError
from signloom.media import info
from signloom.media.info import MediaInfo
from signloom.media.pictures import Picture, crop_and_fit, fitted
from signloom.media.source import Source

# Only formats that hold their own pictures: a playlist could name a URL or another file.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,ogg,flv,asf,gif,mxf,dv,nut,"
    "yuv4mpegpipe,wav,mp3,flac,aac",
}
_KIND = "a video: it is damaged, a playlist or another kind of file"
_SEEK_BEYOND_S = 10
"""Key frames are seldom further apart than this, so a shorter gap is decoded, not jumped."""
_LOOK_BACK_S, _LOOK_BACK_PIXELS = 2, 64_000_000
"""Padded spans overlap, so this much is kept for the next span to start from."""


class _Shown(NamedTuple):
    time_s: float
    frame: av.VideoFrame


class Video:
    """An open file. Spans that are read in order share one pass of the decoder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reformatter = VideoReformatter()
        with info.reading(path, _KIND, av.FFmpegError):
            info.check_file(path)
            self._open()
            try:
                self.info = self._describe()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._container.close()

    def read(self, source: Source, fps: float, max_side: int | None) -> Iterator[Picture]:
        info.clip_info(source, self.info)
        start_s = source.start_s or 0.0
        with info.reading(self._path, _KIND, av.FFmpegError):
            self._go_to(start_s)
            step = 0
            for frame, until_s in self._showings():
                stop_s = min(until_s, source.end_s or math.inf)
                while start_s + step / fps < stop_s - info.TICK_S:
                    yield self._picture(frame, source, max_side)
                    step += 1
                if until_s != stop_s:
                    break
            else:
                info.span_duration_s(source, until_s)
            if not step:
                yield self._picture(frame, source, max_side)

    def _open(self) -> None:
        name = str(self._path.absolute())
        self._container = av.open(name, container_options=_OPEN_OPTIONS)
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in self._container.streams.video if not s.disposition & cover_art]
        if not streams or streams[0].codec_context is None:
            self.close()
            raise ClipError(f"{self._path}: the file holds no video, or only sound.")
        self._stream = streams[0]
        self._fps = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        self._tick_s = float(self._stream.time_base or 1)
        self._origin_s = (self._stream.start_time or 0) * self._tick_s
        self._is_avi = self._container.format.name == "avi"
        self._decoded = self._decode()

    def _describe(self) -> MediaInfo:
        info.check_size(self._path, self._stream.cctx.width, self._stream.cctx.height)
        first = next(self._decoded, None)
        if first is None:
            raise ClipError(f"{self._path}: no picture can be decoded; the file may be cut short.")
        frame = first.frame
        if self._is_avi:  # Its clock runs late by the decoder's delay.
            self._origin_s, first = self._origin_s + first.time_s, _Shown(0, frame)
        kept = min(_LOOK_BACK_S * self._fps, _LOOK_BACK_PIXELS / (frame.width * frame.height))
        self._recent = deque([first], maxlen=2 + int(kept))
        # The display matrix sends (x, y) to (ax + cy, bx + dy).
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        self._steps = [-1 if sign < 0 else 1 for sign in ((b, c) if self._sideways else (d, a))]
        self._size = round(frame.width * (self._stream.sample_aspect_ratio or 1)), frame.height
        info.check_size(self._path, *self._size)
        width, height = self._size[::-1] if self._sideways else self._size
        return MediaInfo(width, height, self._fps, self._declared_s() or None)

    def _declared_s(self) -> float:
        # FFmpeg shortens a truncated AVI's duration, but leaves its count of frames.
        ticks = self._stream.frames if self._is_avi else self._stream.duration
        return (ticks or 0) * self._tick_s or (self._container.duration or 0) / av.time_base

    def _decode(self) -> Iterator[_Shown]:
        time_s, reached_s = -1 / self._fps, 0.0
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                reached_s = max(reached_s, end_s)
            if packet.stream.index != self._stream.index:
                continue
            for frame in self._stream.decode(packet):
                # AVI stores no presentation times, and those guessed for it come out of order.
                ticks = frame.dts if self._is_avi else frame.pts
                if ticks is None:
                    time_s += 1 / self._fps
                else:
                    time_s = ticks * self._tick_s - self._origin_s
                yield _Shown(time_s, frame)
        # Sound counts too: some files declare only the length of their longest stream.
        if 0 < reached_s < self._declared_s() - max(info.END_SLACK_S, 2 / self._fps):
            raise ClipError(
                f"{self._path}: the file is cut short, at {reached_s:.1f} s of "
                f"{self._declared_s():.1f} s. Copy or export it again."
            )

    def _go_to(self, start_s: float) -> None:
        """Make the oldest recent frame one that is on show at `start_s` or before."""

        def reached() -> bool:
            return bool(self._recent) and self._recent[0].time_s <= start_s + info.TICK_S

        if reached() and start_s < self._recent[-1].time_s + _SEEK_BEYOND_S:
            return
        # A file with no index may refuse a seek, or land after its target.
        for target_s in (start_s, start_s - _SEEK_BEYOND_S):
            with suppress(av.FFmpegError):
                if target_s > 0:
                    offset = int((target_s + self._origin_s) / self._tick_s)
                    self._container.seek(offset, stream=self._stream)
                    self._decoded = self._decode()
                    self._recent.clear()
                    self._recent.extend(islice(self._decoded, 1))
                    if reached():
                        return
        self.close()
        self._open()
        self._describe()

    def _showings(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame from the oldest recent one on, with the time at which it is replaced."""
        shown, *later = self._recent
        for following in chain(later, self._remembered()):
            yield shown.frame, following.time_s
            shown = following
        yield shown.frame, shown.time_s + (shown.frame.duration * self._tick_s or 1 / self._fps)

    def _remembered(self) -> Iterator[_Shown]:
        for shown in self._decoded:
            self._recent.append(shown)
            yield shown

    def _picture(self, frame: av.VideoFrame, source: Source, max_side: int | None) -> Picture:
        width, height = self._size if source.crop else fitted(self._size, max_side)
        rgb = self._reformatter.reformat(frame, width, height, "rgb24", interpolation="AREA")
        picture = np.asarray(rgb.to_ndarray(), np.uint8)
        if self._sideways:
            picture = picture.swapaxes(0, 1)
        return crop_and_fit(picture[:: self._steps[0], :: self._steps[1]], source.crop, max_side)
