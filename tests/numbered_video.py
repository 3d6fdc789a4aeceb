"""Videos whose every frame shows its own number, so that tests can tell which one they got."""

from fractions import Fraction

import av
import numpy as np


def numbered_picture(number):
    """Twelve stripes, one for each bit."""
    bits = (number >> np.arange(12) & 1).astype(np.uint8) * 255
    return np.broadcast_to(bits.repeat(8)[None, :, None], (32, 96, 3)).copy()


def number_of(picture):
    return int((picture[16, 4::8, 0] > 127) @ (1 << np.arange(12)))


def write_numbered(path, times_s, codec="libx264", options=None, **container_options):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, 25, options or {})
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 96, 32, "yuv420p"
        stream.codec_context.time_base = tick_s = Fraction(1, 30000)
        for number, time_s in enumerate(times_s):
            frame = av.VideoFrame.from_ndarray(numbered_picture(number), "rgb24")
            frame.pts, frame.time_base = round(time_s / tick_s), tick_s
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
