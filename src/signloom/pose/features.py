"""Features that another network computed: a matrix of frames by dimensions for each clip."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media import info
from signloom.media.source import Source
from signloom.pose.array_files import open_array


def feature_shape(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """(frames, dimensions), without the batch or pooled axes of length 1 that networks leave."""
    axes = shape if len(shape) == 2 else tuple(length for length in shape if length != 1)
    return (axes[0], axes[1]) if len(axes) == 2 else None


def feature_info(source: Source) -> info.MediaInfo:
    """The rate and length of the clip. Features have no picture size."""
    with open_array(source) as values:
        return _info(source, _matrix(source, values))


def load_features(source: Source) -> NDArray[np.floating]:
    """The span's (frames, dimensions), at the source's own rate. Half precision is kept."""
    with open_array(source) as values:
        matrix = _matrix(source, values)
        clip = _info(source, matrix)
        first = min(int(((source.start_s or 0) + info.TICK_S) * clip.fps), len(matrix) - 1)
        rows = matrix[first : first + info.frame_count(clip.duration_s or 0, clip.fps)]
        with np.errstate(over="ignore"):
            rows = np.array(rows, np.float16 if rows.dtype == np.float16 else np.float32, order="C")
    if not np.isfinite(rows).all():
        frame = first + np.isfinite(rows).all(axis=1).argmin()
        raise ClipError(f"{source.path}: frame {frame} of the features holds NaN or infinity.")
    return rows


def _matrix(source: Source, values: NDArray[Any]) -> NDArray[Any]:
    shape = feature_shape(values.shape)
    if shape is None:
        raise ClipError(f"{source.path}: features are (frames, dimensions), not {values.shape}.")
    return values if shape == values.shape else np.reshape(values, shape)


def _info(source: Source, matrix: NDArray[Any]) -> info.MediaInfo:
    if source.crop:
        raise ClipError(f"{source.path}: features have no picture to crop.")
    fps = info.stated_rate(source)
    return info.clip_info(source, info.MediaInfo(None, None, fps, len(matrix) / fps))
