"""A video file, read by timestamp."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from signloom.errors import ClipError
from signloom.media import clock, filters, info
from signloom.media.diagnosis import why_no_video
from signloom.media.filters import Shown
from signloom.media.identity import FileVersion, file_version
from signloom.media.info import MediaInfo
from signloom.media.opening import check_file, reading
from signloom.media.pictures import Picture, crop_and_fit, fitted
from signloom.media.source import Source

# Only formats that hold their own pictures: a playlist could name a URL or another file.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,ogg,flv,asf,gif,mxf,dv,nut,"
    "yuv4mpegpipe,wav,mp3,flac,aac",
}
_KIND = "a video"
_SAME_START_S = 0.1
"""A first picture this soon after the sound is time 0, as encoders start the sound early."""
_SEEK_BEYOND_S = 10
"""Key frames are seldom further apart than this, so a shorter gap is decoded, not jumped."""
_LOOK_BACK_S, _LOOK_BACK_PIXELS = 2, 64_000_000
"""How much decoded video is kept, as the next span may start before the last one's end."""


def _open(path: Path) -> tuple[InputContainer, av.VideoStream]:
    try:
        container = av.open(str(path.absolute()), container_options=_OPEN_OPTIONS)
    except av.FFmpegError:
        raise ClipError(f"{path}: {why_no_video(path)}") from None
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams or streams[0].codec_context is None:
        container.close()
        raise ClipError(f"{path}: the file holds no video, or only sound.")
    return container, streams[0]


@lru_cache(maxsize=16)
def _index_of(path: Path, _version: FileVersion) -> clock.Index:
    """The version is part of the cache's key, so that a changed file is scanned again."""
    container, stream = _open(path)
    with container:
        return clock.Index(container.demux(stream), float(stream.time_base or 1))


class Video:
    """An open file. Spans that are read in order share one pass of the decoder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reformatter = VideoReformatter()
        with reading(path, _KIND, av.FFmpegError):
            check_file(path)
            self._open()
            try:
                self.info = self._read_first_frame()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._container.close()

    def read(self, source: Source, fps: float, max_side: int | None) -> Iterator[Picture]:
        info.clip_info(source, self.info)  # Refuses a crop or a span that does not fit.
        start_s = source.start_s or 0.0
        with reading(self._path, _KIND, av.FFmpegError):
            self._go_to(start_s)
            step = 0
            for frame, until_s in self._showings():
                stop_s = min(until_s, source.end_s or math.inf)
                while start_s + step / fps < stop_s - info.TICK_S:
                    yield self._picture(frame, source, max_side)
                    step += 1
                if until_s != stop_s:
                    break
            else:  # The file has ended, so its true length is known. Refuse a span beyond it.
                info.span_duration_s(source, until_s)
            if not step:  # Even the shortest span has one picture.
                yield self._picture(frame, source, max_side)

    def _open(self) -> None:
        self._container, self._stream = _open(self._path)
        self._fps = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        self._tick_s = float(self._stream.time_base or 1)
        self._format = self._container.format.name.partition(",")[0]
        # A player's clock starts with the picture or the sound, whichever comes first.
        played = self._stream, *self._container.streams.audio[:1]
        starts_s = [
            s.start_time * float(s.time_base or 1) for s in played if s.start_time is not None
        ]
        self._origin_s = min(starts_s, default=0.0)
        self._index = None
        if self._format in clock.FORMATS:
            self._index = _index_of(self._path, file_version(self._path))
        self._decoded = filters.deinterlaced(self._decode())

    def _read_first_frame(self) -> MediaInfo:
        """It settles where the clock starts, and the pictures' size and rotation."""
        info.check_size(self._path, self._stream.cctx.width, self._stream.cctx.height)
        first = next(self._decoded, None)
        if first is None:
            raise ClipError(f"{self._path}: no picture can be decoded; the file may be cut short.")
        frame = first.frame
        # AVI's clock runs late by the decoder's delay.
        if self._format == "avi" or first.time_s < _SAME_START_S:
            self._origin_s, first = self._origin_s + first.time_s, first._replace(time_s=0)
        self._first_s = first.time_s
        kept = min(_LOOK_BACK_S * self._fps, _LOOK_BACK_PIXELS / (frame.width * frame.height))
        self._recent = deque([first], maxlen=2 + int(kept))
        # The display matrix sends (x, y) to (ax + cy, bx + dy).
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        self._steps = [-1 if sign < 0 else 1 for sign in ((b, c) if self._sideways else (d, a))]
        self._size = round(frame.width * (self._stream.sample_aspect_ratio or 1)), frame.height
        info.check_size(self._path, *self._size)
        width, height = self._size[::-1] if self._sideways else self._size
        return MediaInfo(width, height, self._fps, self._length_s() or None)

    def _length_s(self) -> float:
        """Where the pictures end on a player's clock, or 0 if the file does not say."""
        stream, whole_s = self._stream, (self._container.duration or 0) / av.time_base
        if self._index:
            return self._index.end * self._tick_s - self._origin_s
        if self._format == "avi":  # FFmpeg shortens a truncated one's duration, but not its count.
            return stream.frames * self._tick_s or whole_s
        if stream.duration:
            return ((stream.start_time or 0) + stream.duration) * self._tick_s - self._origin_s
        return whole_s - self._origin_s if whole_s and self._format == "matroska" else whole_s

    def _decode(self, clock_offset: int = 0) -> Iterator[Shown]:
        """The frames from where the file now stands."""
        time_s, faults = -1 / self._fps, 0
        for packet in self._packets(clock_offset):
            try:
                frames, faults = self._stream.decode(packet), 0
            except av.InvalidDataError:  # Players skip these too. A broadcast often starts so.
                frames, faults = [], faults + 1
                if time_s >= 0 and faults > max(2, info.END_SLACK_S * self._fps):
                    raise ClipError(
                        f"{self._path}: the video is damaged after {time_s:.1f} s. "
                        "Copy or export it again."
                    ) from None
            for frame in frames:
                # AVI stores no presentation times, and those guessed for it come out of order.
                ticks = frame.dts if self._format == "avi" else frame.pts
                if ticks is None:
                    time_s += 1 / self._fps
                else:
                    time_s = ticks * self._tick_s - self._origin_s
                yield Shown(time_s, frame.duration * self._tick_s or 1 / self._fps, frame)

    def _packets(self, clock_offset: int) -> Iterator[clock.Packet]:
        """Those of the pictures, on a steady clock."""
        reached_s, steady = 0.0, clock.Clock(self._tick_s, clock_offset)
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                reached_s = max(reached_s, end_s)
            if packet.stream_index != self._stream.index:
                continue
            if self._index:
                steady.restamp(packet)
            yield packet
        # Sound counts too: some files declare only the length of their longest stream.
        slack_s = max(info.END_SLACK_S, 2 / self._fps)
        if not self._index and 0 < reached_s < self._length_s() - slack_s:
            raise ClipError(
                f"{self._path}: the file is cut short, at {reached_s:.1f} s of "
                f"{self._length_s():.1f} s. Copy or export it again."
            )

    def _go_to(self, start_s: float) -> None:
        """Make the oldest recent frame one that is on show at `start_s` or before."""
        start_s = max(start_s, self._first_s)  # Until the pictures start, the first one stands in.

        def reached() -> bool:
            return bool(self._recent) and self._recent[0].time_s <= start_s + info.TICK_S

        if reached() and start_s < self._recent[-1].time_s + _SEEK_BEYOND_S:
            return
        # A file with no index may refuse a seek, or land after its target. A bare stream has no
        # timestamps to land on.
        for target_s in (start_s - 2 / self._fps, start_s - _SEEK_BEYOND_S):
            with suppress(av.FFmpegError):
                if target_s > self._first_s and self._format != "mpegvideo":
                    self._seek(target_s)
                    if reached():
                        return
        self.close()  # Decode from the start instead.
        self._open()
        self._read_first_frame()

    def _seek(self, target_s: float) -> None:
        ticks, clock_offset = int((target_s + self._origin_s) / self._tick_s), 0
        if self._index:
            _, position, clock_offset = self._index.key_frame_before(ticks)
            self._container.seek(position, unsupported_byte_offset=True)
        else:
            self._container.seek(ticks, stream=self._stream)
        self._decoded = filters.deinterlaced(self._decode(clock_offset))
        self._recent.clear()
        # The first frame is left out, as deinterlacing it would depend on the seek.
        self._recent.extend(islice(self._decoded, 1, 2))

    def _showings(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame from the oldest recent one on, with the time at which it is replaced."""
        shown, *later = self._recent
        for following in chain(later, self._remembered()):
            yield shown.frame, following.time_s
            shown = following
        yield shown.frame, shown.time_s + shown.duration_s

    def _remembered(self) -> Iterator[Shown]:
        for shown in self._decoded:
            self._recent.append(shown)
            yield shown

    def _picture(self, frame: av.VideoFrame, source: Source, max_side: int | None) -> Picture:
        width, height = self._size if source.crop else fitted(self._size, max_side)
        rgb = self._reformatter.reformat(
            filters.standard_range(frame), width, height, "rgb24", interpolation="AREA", threads=1
        )
        picture = np.asarray(rgb.to_ndarray(), np.uint8)
        if self._sideways:
            picture = picture.swapaxes(0, 1)
        return crop_and_fit(picture[:: self._steps[0], :: self._steps[1]], source.crop, max_side)
