"""The pictures of a video or a frame folder, by timestamp."""

from collections.abc import Iterator
from contextlib import closing
from typing import Protocol

from signloom.errors import ClipError
from signloom.media.folder import FrameFolder
from signloom.media.info import MediaInfo, check_rate, clip_info
from signloom.media.pictures import Picture
from signloom.media.source import Source


def read_frames(source: Source, fps: float, max_side: int | None = None) -> Iterator[Picture]:
    """Upright, cropped RGB with square pixels. Frame k is the one on show at start + k / fps."""
    with closing(FrameReader()) as reader:
        yield from reader.read(source, fps, max_side)


def probe(source: Source) -> MediaInfo:
    """The size, rate and length of the clip, at the cost of decoding one frame."""
    with closing(FrameReader()) as reader:
        return reader.probe(source)


class _Media(Protocol):
    info: MediaInfo

    def read(self, source: Source, fps: float, max_side: int | None) -> Iterator[Picture]: ...

    def close(self) -> None: ...


class FrameReader:
    """Keeps the last file open, so that clips cut from one long video decode it about once."""

    def __init__(self) -> None:
        self._media: _Media | None = None
        self._opened: Source | None = None

    def probe(self, source: Source) -> MediaInfo:
        return clip_info(source, self._open(source).info)

    def read(self, source: Source, fps: float, max_side: int | None = None) -> Iterator[Picture]:
        check_rate(fps)
        try:
            yield from self._open(source).read(source, fps, max_side)
        except ClipError:
            self.close()  # A decoder that has failed cannot go on to the next span.
            raise

    def close(self) -> None:
        if self._media:
            self._media.close()
        self._media = None

    def _open(self, source: Source) -> _Media:
        whole = Source(source.path, fps=source.fps)
        if self._media is None or whole != self._opened:
            self.close()
            if source.path.is_dir():
                self._media = FrameFolder(source)
            else:
                from signloom.media.video import Video

                self._media = Video(source.path)
            self._opened = whole
        return self._media
