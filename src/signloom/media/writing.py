"""Pictures out, as a video that browsers play."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from signloom.errors import SignloomError
from signloom.files import atomic
from signloom.media.pictures import Picture

# Without the last option, x264 does not always give the same bytes for the same pictures.
_ENCODING = {"crf": "18", "preset": "veryfast", "x264-params": "cpu-independent=1"}


def write_video(path: str | Path, frames: Iterable[Picture], fps: float) -> None:
    """Write H.264 in mp4. Browsers need even sides, so an odd side repeats its last line."""
    import av

    pictures = iter(frames)
    first = next(pictures, None)
    if first is None:
        raise SignloomError(f"{path}: there are no frames to write.")
    height, width = first.shape[:2]
    with (
        atomic(Path(path).absolute()) as partial,
        av.open(str(partial), "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), _ENCODING)
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = width + width % 2, height + height % 2
        stream.cctx.pix_fmt = "yuv420p"
        for picture in chain([first], pictures):
            even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        container.mux(stream.encode())
