"""Pictures as arrays."""

import numpy as np
from numpy.typing import NDArray

from signloom.media.source import Crop

type Picture = NDArray[np.uint8]
"""(height, width, RGB)."""


def fitted(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """A width and height, shrunk in proportion until neither is over `max_side`."""
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def crop_and_fit(picture: Picture, crop: Crop | None, max_side: int | None) -> Picture:
    if crop:
        picture = picture[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    size = picture.shape[1], picture.shape[0]
    if fitted(size, max_side) == size:
        return np.ascontiguousarray(picture)
    from PIL import Image

    return np.array(Image.fromarray(picture).resize(fitted(size, max_side), Image.Resampling.BOX))
