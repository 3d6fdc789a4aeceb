"""Bare arrays, which name no point: the layout is told from their shape and their geometry."""

from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose import body
from signloom.pose.array_files import open_array
from signloom.pose.features import feature_shape
from signloom.pose.layouts import FEATURES, LAYOUTS, Layout, parse_layout
from signloom.pose.recording import Recording

_VALUES_A_POINT = (2, 3, 4)
_TUTORIAL_WIDTHS = {258: "holistic-75", 1662: "holistic-543"}
"""Rows as tutorials save them: x, y, z and visibility for the body, x, y and z for the rest."""


def holds_features(source: Source, shape: tuple[int, ...]) -> bool:
    """Whether an array is features, as against points. One that could be either is refused."""
    if name := parse_layout(source).name:
        return name == FEATURES
    matrix = feature_shape(shape)
    if matrix is None or (len(shape) > 2 and shape[-1] in _VALUES_A_POINT):
        return False
    width = matrix[1]
    if fitting := [name for name in LAYOUTS if width / len(LAYOUTS[name].names) in _VALUES_A_POINT]:
        raise ClipError(
            f"{source.path}: the shape {shape} does not tell its layout: it could be points or "
            f"features. Set layout to {', '.join(fitting)} or {FEATURES}."
        )
    return width not in _TUTORIAL_WIDTHS


def read_array(source: Source) -> Recording:
    with open_array(source) as stored:
        if holds_features(source, stored.shape):
            raise ClipError(
                f"{source.path}: it holds features, {stored.shape[-1]} numbers a frame, "
                "where points or a video are needed."
            )
        name, rows = _rows(source, np.asarray(stored))
    layout, width = LAYOUTS[name], rows.shape[-1]
    orders = _orders(name, width)
    order = orders[_likeliest(source, name, rows, orders)]
    people = layout.to_skeleton(*_gathered(layout, rows, order))
    return Recording.unrated(source, people, layout.estimator)


def _rows(source: Source, values: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    """The name of the first layout that fits, and the values as (frames, people, width)."""
    stated = parse_layout(source).name
    is_flat = values.shape[-1] not in _VALUES_A_POINT
    for name in [stated] if stated else LAYOUTS:
        count = len(LAYOUTS[name].names)
        if is_flat:
            width, outer = values.shape[-1], values.shape[:-1]
            tutorial = LAYOUTS.get(_TUTORIAL_WIDTHS.get(width, ""))
            fits = width / count in _VALUES_A_POINT or (tutorial and len(tutorial.names) == count)
        else:
            width, outer = count * values.shape[-1], values.shape[:-2]
            fits = values.shape[-2:-1] == (count,)
        if fits and len(outer) in (1, 2):
            # A first axis of length 1 is a batch of one clip, not one frame of many people.
            frames = outer[0] if outer[0] > 1 else outer[-1]
            return name, values.reshape(frames, -1, width)
    wanted = f"does not fit {stated}" if stated else "does not tell its layout"
    raise ClipError(
        f"{source.path}: the shape {values.shape} {wanted}. Save (frames, points, 2 to 4 "
        f"values), with the points of one of {', '.join(LAYOUTS)}."
    )


@cache
def _orders(name: str, width: int) -> NDArray[np.intp]:
    """For each order of the layout's parts, its own first, the column of each point's x."""
    parts = np.array([part for part, _ in LAYOUTS[name].names])
    steps = (
        np.where(parts == "body", 4, 3)
        if width in _TUTORIAL_WIDTHS
        else np.full(len(parts), width // len(parts))
    )
    orders = []
    for order in permutations(dict.fromkeys(parts)):
        points = np.concatenate([np.flatnonzero(parts == part) for part in order])
        orders.append((np.cumsum(steps[points]) - steps[points])[np.argsort(points)])
    return np.array(orders)


def _gathered(
    layout: Layout, rows: NDArray[Any], columns: NDArray[np.intp]
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """x and y of the points that start at `columns`, and their confidence if the rows hold it."""
    step = rows.shape[-1] // len(layout.names)
    # Holistic's further values are depth and visibility, which is 0 even for a hand in view.
    is_scored = layout.estimator != "holistic" and step > 2
    confidence = rows.take(columns + step - 1, axis=-1) if is_scored else None
    return rows.take(np.stack([columns, columns + 1], axis=-1), axis=-1), confidence


def _likeliest(source: Source, name: str, rows: NDArray[Any], orders: NDArray[np.intp]) -> int:
    """The order that puts the hands on their arms."""
    layout = LAYOUTS[name]
    people = rows.reshape(-1, rows.shape[-1])
    columns = orders[:, _arm_points(name)]
    # A few frames settle it, unless the hands are seldom seen.
    for stride in dict.fromkeys([len(people) // body.SAMPLED_FRAMES + 1, len(people) // 4096 + 1]):
        with np.errstate(all="ignore"):
            fits = body.arm_fit(layout.located(*_gathered(layout, people[::stride], columns)))
        if fits.max() > 4:
            break
    if fits.max() > max(body.CLEARLY_BETTER * fits[0], 0):
        return int(fits.argmax())
    rivals = [other for other in LAYOUTS if len(LAYOUTS[other].names) == len(layout.names)]
    if fits[0] > 0 or len(rivals) == 1 or parse_layout(source).name:
        return 0
    if not np.nan_to_num(people[:, columns[0, -1]]).any():
        return 0  # The clip will be reported as having no hands, which says more.
    raise ClipError(
        f"{source.path}: the order of its points cannot be told, as none puts a hand on an arm. "
        f"If it has no body, set layout to one of {', '.join(rivals)}."
    )


@cache
def _arm_points(name: str) -> NDArray[np.intp]:
    return LAYOUTS[name].places[body.ARM_POINTS]
