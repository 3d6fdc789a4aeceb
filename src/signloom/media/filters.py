"""FFmpeg's filters for pictures that cannot be shown as they are stored."""

import threading
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import av
from av.filter import Graph
from av.video.reformatter import ColorTrc

_HDR_TRANSFERS = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
_tone_mapping = threading.Lock()


class Shown(NamedTuple):
    """A frame, and when a player shows it."""

    time_s: float
    duration_s: float
    frame: av.VideoFrame


def deinterlaced(frames: Iterator[Shown]) -> Iterator[Shown]:
    """Each interlaced frame at the moment of its first field. Other frames pass untouched.

    The filter compares a frame with its neighbours, so the first is made with less to go on.
    """
    shown = next(frames, None)
    while shown:
        if not shown.frame.interlaced_frame:
            yield shown
            shown = next(frames, None)
            continue
        frame_format, waiting = _frame_format(shown.frame), deque[Shown]()
        graph = _graph(frame_format, "bwdif", "mode=send_frame:deint=interlaced")
        while shown and _frame_format(shown.frame) == frame_format:
            waiting.append(shown)
            graph.vpush(shown.frame)
            if len(waiting) > 1:
                yield waiting.popleft()._replace(frame=graph.vpull())
            shown = next(frames, None)
        graph.vpush(None)
        yield waiting.pop()._replace(frame=graph.vpull())


def standard_range(frame: av.VideoFrame) -> av.VideoFrame:
    """An HLG or PQ frame in the colours of ordinary video. Other frames pass untouched."""
    if frame.color_trc not in _HDR_TRANSFERS:
        return frame
    with _tone_mapping:
        graph = _tone_mapper(_frame_format(frame), frame.color_trc)
        graph.vpush(frame)
        return graph.vpull()


@lru_cache(maxsize=8)
def _tone_mapper(frame_format: str, _transfer: int) -> Graph:
    """All clips share one, as its colour table takes seconds to make."""
    return _graph(frame_format, "scale", "out_transfer=bt709:out_primaries=bt709")


def _frame_format(frame: av.VideoFrame) -> str:
    return (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )


def _graph(frame_format: str, name: str, options: str) -> Graph:
    graph = Graph()
    source = graph.add("buffer", f"{frame_format}:time_base=1/1000")
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    return graph
