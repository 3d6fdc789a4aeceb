"""A folder of numbered pictures as a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from signloom.errors import ClipError
from signloom.media import info
from signloom.media.info import MediaInfo
from signloom.media.opening import numbered_files, reading
from signloom.media.pictures import Picture, crop_and_fit
from signloom.media.source import Source

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")


class FrameFolder:
    def __init__(self, source: Source) -> None:
        with reading(source.path, "a folder"):
            self._files = numbered_files(source.path, PICTURE_SUFFIXES)
        if not self._files:
            raise ClipError(f"{source.path}: the folder holds no pictures and no OpenPose files.")
        self._shape = _read_picture(self._files[0]).shape
        fps = info.stated_rate(source)
        self.info = MediaInfo(self._shape[1], self._shape[0], fps, len(self._files) / fps)

    def read(self, source: Source, fps: float, max_side: int | None) -> Iterator[Picture]:
        for step in range(info.frame_count(info.clip_info(source, self.info).duration_s or 0, fps)):
            time_s = (source.start_s or 0) + step / fps + info.TICK_S
            file = self._files[min(int(time_s * self.info.fps), len(self._files) - 1)]
            picture = _read_picture(file)
            if picture.shape != self._shape:
                raise ClipError(
                    f"{file}: its size differs from that of {self._files[0].name}. "
                    "Keep only one clip's frames in a folder."
                )
            yield crop_and_fit(picture, source.crop, max_side)

    def close(self) -> None:
        """Nothing is held open."""


def _read_picture(path: Path) -> Picture:
    from PIL import Image, ImageOps

    faults = SyntaxError, ValueError, Image.DecompressionBombError
    formats = "PNG", "JPEG", "BMP", "WEBP", "TIFF"
    with reading(path, "a picture", *faults), Image.open(path, formats=formats) as image:
        info.check_size(path, *image.size)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white.
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.array(upright.convert("RGB"))
