"""Bare arrays of points: `.npy` files, and the entries of LSA-T's HDF5 file."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.array_files import open_array
from signloom.pose.features import feature_shape
from signloom.pose.layouts import LAYOUTS, TUTORIAL_WIDTHS, Layout
from signloom.pose.recording import Recording

_HEAD_AND_SHOULDERS = slice(max(skeleton.SHOULDERS) + 1)
_BODY_WRISTS = skeleton.body_pair("WRIST")
_HAND_WRISTS = [skeleton.LEFT_HAND.start, skeleton.RIGHT_HAND.start]
_FRACTIONS_NOTE = (
    "The points look like fractions of the picture, which stretches them unless it was square; "
    "multiply x by its width and y by its height."
)


def holds_features(source: Source, shape: tuple[int, ...]) -> bool:
    """Whether an array is features, as against points. One that could be either is refused."""
    if source.layout:
        return source.layout == "features"
    matrix = feature_shape(shape)
    if matrix is None or (len(shape) > 2 and 2 <= shape[-1] <= 4) or matrix[1] in TUTORIAL_WIDTHS:
        return False
    widths = {name: [len(each.names) * n for n in (2, 3, 4)] for name, each in LAYOUTS.items()}
    if fitting := [name for name in LAYOUTS if matrix[1] in widths[name]]:
        raise ClipError(
            f"{source.path}: the shape {shape} does not tell its layout: it could be points or "
            f"features. Set layout to {', '.join(fitting)} or features."
        )
    return True


def read_array(source: Source) -> Recording:
    with open_array(source) as values:
        if holds_features(source, values.shape):
            raise ClipError(
                f"{source.path}: it holds features, {values.shape[-1]} numbers a frame, "
                "where points or a video are needed."
            )
        return _recording(source, np.asarray(values))


def _recording(source: Source, values: NDArray[Any]) -> Recording:
    if source.layout and source.layout not in LAYOUTS:
        raise ClipError(
            f"{source.path}: there is no layout {source.layout!r}. Use {', '.join(LAYOUTS)}."
        )
    names = [source.layout] if source.layout else LAYOUTS
    readings = {
        name: people for name in names if (people := _read_as(LAYOUTS[name], values)) is not None
    }
    if values.ndim == 2 and not source.layout:
        readings = {}  # Rows of 150 may be 75 points in 2D, or 50 in 3D.
    if not readings:
        wanted = f"does not fit {source.layout}" if source.layout else "does not tell its layout"
        raise ClipError(
            f"{source.path}: the shape {values.shape} {wanted}. Save (frames, points, 2 to 4 "
            f"values), and set layout to one of {', '.join(LAYOUTS)}."
        )
    name = _likeliest(source, readings)
    people = readings[name]
    recording = Recording.unrated(source, people, LAYOUTS[name].estimator)
    upper_body = people[:, :, _HEAD_AND_SHOULDERS]
    if (upper_body > 0).any() and not ((upper_body < 0) | (upper_body > 1.5)).any():
        return replace(recording, notes=(*recording.notes, _FRACTIONS_NOTE))
    return recording


def _read_as(layout: Layout, values: NDArray[Any]) -> NDArray[np.float32] | None:
    count = len(layout.names)
    if values.ndim == 2 and values.shape[1] % count == 0:
        values = values.reshape(len(values), count, values.shape[1] // count)
    if values.ndim == 3:
        values = values[:, None]
    if values.ndim != 4 or values.shape[2] != count or not 2 <= values.shape[3] <= 4:
        return None
    # Holistic's further values are depth and visibility, which is 0 even for a hand in view.
    scored = layout.estimator != "holistic" and values.shape[3] > 2
    return layout.to_skeleton(values, values[..., -1] if scored else None)


def _likeliest(source: Source, readings: dict[str, NDArray[np.float32]]) -> str:
    """Of layouts with the same number of points, the one that puts the hands on their arms."""
    if len(readings) == 1:
        return next(iter(readings))
    gaps = {name: _wrist_gap(people) for name, people in readings.items()}
    best, second = sorted(gaps, key=gaps.__getitem__)[:2]
    if gaps[best] < gaps[second] / 2:
        return best
    raise ClipError(
        f"{source.path}: the order of its points cannot be told from its shape. "
        f"Set layout to one of {', '.join(readings)}."
    )


def _wrist_gap(people: NDArray[np.float32]) -> float:
    offsets = people[:, :, _HAND_WRISTS].astype(np.float64) - people[:, :, _BODY_WRISTS]
    gaps = np.linalg.norm(offsets, axis=-1)
    return np.inf if np.isnan(gaps).all() else float(np.nanmean(gaps))
