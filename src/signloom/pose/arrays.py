"""Bare arrays of points: `.npy` files, and the entries of LSA-T's HDF5 file."""

from dataclasses import replace
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.info import reading
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.layouts import LAYOUTS, Layout
from signloom.pose.recording import Recording

_HEAD_AND_SHOULDERS = slice(max(skeleton.SHOULDERS) + 1)
_BODY_WRISTS = skeleton.body_pair("WRIST")
_HAND_WRISTS = [skeleton.LEFT_HAND.start, skeleton.RIGHT_HAND.start]
_FRACTIONS_NOTE = (
    "The points look like fractions of the picture, which stretches them unless it was square; "
    "multiply x by its width and y by its height."
)


def read_npy(source: Source) -> Recording:
    kind = "an array of numbers; pickled objects are never loaded"
    faults = ValueError, EOFError, SyntaxError, TypeError, OverflowError, TokenError
    with reading(source.path, kind, *faults):
        values = np.lib.format.open_memmap(source.path, "r")  # type: ignore[no-untyped-call]
    return _recording(source, np.asarray(values))


def read_hdf5(source: Source) -> Recording:
    import h5py

    kind = f"an HDF5 file with the entry {source.member}/keypoints"
    if not source.member:
        raise ClipError(
            f"{source.path}: the file holds many clips. Name one in the table's member column, "
            "such as CLIP.mp4/signer_0; `signloom import lsat` does so."
        )
    with (
        reading(source.path, kind, KeyError, ValueError, TypeError),
        h5py.File(source.path) as file,
    ):
        values = np.asarray(file[source.member]["keypoints"])
    return _recording(replace(source, layout=source.layout or "lsat-543"), values)


def _recording(source: Source, values: NDArray[Any]) -> Recording:
    if values.dtype.kind not in "fiu":
        raise ClipError(f"{source.path}: the array holds {values.dtype} values, not coordinates.")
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
