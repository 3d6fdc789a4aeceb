"""The check of a file's points against a human body, whatever the file's format.

Points are complex numbers here, x + yj, so that a length is an absolute value.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.layouts import Plane, parse_layout
from signloom.pose.recording import Recording
from signloom.pose.skeleton import INDEX, body_pair

SAMPLED_FRAMES = 32
ARM_POINTS = np.array(
    [
        *(body_pair(name) for name in ("SHOULDER", "ELBOW", "WRIST")),
        *(
            [INDEX[hand, name] for hand in ("left_hand", "right_hand")]
            for name in ("WRIST", "MIDDLE_FINGER_MCP")
        ),
    ]
)
"""(5, left and right): what `arm_fit` looks at."""
CLEARLY_BETTER = 1.25
"""Another order of the parts must fit this many times better than the one that a file states."""

# In shoulder widths. Real clips have a median gap of under 0.2, and finger bones of about 0.1.
_NEAR_WRIST, _OFF_WRIST, _LONGEST_BONE, _ONE_SPOT = 0.3, 0.6, 0.4, 0.005

_SHAPES = np.array([(16, 9), (4, 3), (1, 1), (3, 4), (9, 16)])
_TALLEST, _WIDEST = 1 / 8, 3
"""Width over height. A wider result comes from a signer who is turned aside."""
_NOMINAL_HEIGHT_PX = 720
_EYES, _MOUTH = body_pair("EYE"), [INDEX["body", "MOUTH_LEFT"], INDEX["body", "MOUTH_RIGHT"]]
_PROPORTIONS = (
    (skeleton.SHOULDERS, skeleton.SHOULDERS, body_pair("HIP"), 0.705),
    (skeleton.SHOULDERS, _EYES, skeleton.SHOULDERS, 1.62),
    (body_pair("EYE_OUTER"), _EYES, _MOUTH, 1.38),
    (*([INDEX["face", n] for n in p] for p in (("234", "454"), ("33", "263"), ("152",) * 2)), 1.20),
)
"""Three pairs of points, and the usual ratio of the first's width to the height from the middle
of the second to that of the third. People differ from these by about 7%; shapes, by 33%."""
_PAIRS = np.array([proportion[:3] for proportion in _PROPORTIONS])
_RATIOS = np.array([proportion[3] for proportion in _PROPORTIONS])


def checked(recording: Recording, source: Source) -> Recording:
    """The recording with false parts removed, hands on their own arms, and x and y in one unit.

    What fits no body is refused. Hands without a body cannot be checked, and are believed.
    """
    recording = replace(recording, people=np.ascontiguousarray(recording.people))
    points = recording.people.view(np.complex64).reshape(-1, len(skeleton.POINTS))
    with np.errstate(all="ignore"):
        _drop_spots(points)
        sample = _sample(points)
        if np.isfinite(sample[:, skeleton.SHOULDERS]).any():
            if _hands_are_swapped(sample):
                for each in (points, sample):
                    each[:, skeleton.HANDS] = each[:, skeleton.MIRROR[skeleton.HANDS]]
                recording = recording.noting(
                    "The hands were on each other's arms, and are swapped."
                )
            if fault := _fault(sample):
                raise ClipError(f"{source.path}: the points fit no body: {fault}.")
        return _unstretched(recording, sample, source)


def arm_fit(arms: Plane) -> NDArray[np.float64]:
    """Score each reading in (frames, readings, `ARM_POINTS`).

    A hand on its wrist adds up to 1, a hand elsewhere takes 1 away, and a missing one nothing.
    """
    shoulders, elbows, wrists, hands, knuckles = np.moveaxis(arms, 2, 0)
    # A wrong reading may take a foot and a lip for shoulders. Its arms are then far too short.
    upper_arms = np.fmin(*np.moveaxis(abs(elbows - shoulders), -1, 0))
    width = np.fmin(abs(shoulders[..., 0] - shoulders[..., 1]), 2 * upper_arms)[..., None]
    fit = np.maximum(1 - abs(hands - wrists) / (_NEAR_WRIST * width), -1)
    palms = abs(knuckles - hands) / width
    fit[palms > 1] = -1
    scores: NDArray[np.float64] = fit.sum(axis=(0, 2), where=(palms > _ONE_SPOT) & (fit <= 1))
    return scores


def _drop_spots(points: Plane) -> None:
    """A part on one spot is the filler for a missing one, moved along with the other points."""
    least = _ONE_SPOT * np.nan_to_num(_median(_widths(points[:: len(points) // 256 + 1])))
    for part in skeleton.PARTS.values():
        block = points[:, part]
        # The full test is slow, and two points of the part rule out nearly every frame.
        is_spread = abs(block[:, 0] - block[:, 12]) > least
        suspects = np.flatnonzero(np.isfinite(block[:, 0]) & ~is_spread)
        if len(suspects):
            reach = np.fmax.reduce(abs(block[suspects] - block[suspects, :1]), axis=1)
            block[suspects[reach <= least]] = complex(np.nan, np.nan)


def _sample(points: Plane) -> Plane:
    """Evenly spread frames, of those with a hand if there are any."""
    frames = np.flatnonzero(np.isfinite(points[:, ARM_POINTS[-1]]).any(axis=1))
    if not len(frames):
        frames = np.flatnonzero(np.isfinite(points).any(axis=1))
    return points[frames[:: len(frames) // SAMPLED_FRAMES + 1]]


def _hands_are_swapped(points: Plane) -> bool:
    arms = points[:, ARM_POINTS]
    crossed = np.concatenate([arms[:, :3], arms[:, 3:, ::-1]], axis=1)
    fit, crossed_fit = arm_fit(np.stack([arms, crossed], axis=1))
    return bool(crossed_fit > max(CLEARLY_BETTER * fit, 0))


def _fault(points: Plane) -> str | None:
    shoulders, elbows, wrists, *_ = np.moveaxis(points[:, ARM_POINTS], 1, 0)
    hands = points[:, skeleton.HANDS].reshape(len(points), 2, len(skeleton.HAND_POINTS))
    # Seen from the side, the shoulders are narrow but the arms are not short.
    width = _median(np.fmax(_widths(points), np.fmax(*abs(elbows - shoulders).T)))
    if _median(abs(hands[..., 0] - wrists)) > _OFF_WRIST * width:
        return "the hands are far from the wrists. Check their order, and that all share one unit"
    if _median(abs(hands - hands[..., skeleton.HAND_PARENTS])) > _LONGEST_BONE * width:
        return "the fingers are as long as arms. Check their order, and that all share one unit"
    if _median(points[:, INDEX["body", "NOSE"]].imag - shoulders.imag.mean(axis=1)) > 0.2 * width:
        return "the head is below the shoulders. y must run down the picture"
    return None


def _unstretched(recording: Recording, sample: Plane, source: Source) -> Recording:
    """Estimators give x as a fraction of the picture's width, and y of its height."""
    upper_body = sample[:, : max(skeleton.SHOULDERS) + 1]
    seen = upper_body if np.isfinite(upper_body).any() else sample
    xy = seen[np.isfinite(seen)].view(np.float32).reshape(-1, 2)
    if not len(xy) or _median(abs(xy).max(axis=1)) > 3:  # Pixels.
        return recording
    are_fractions = ((xy > 0) & (xy < 1)).all(axis=1).mean() > 0.7
    size = parse_layout(source).size or (recording.size if are_fractions else None)
    if size is None and not are_fractions:
        return recording
    if size is None:
        size = _picture_shape(sample, source)
        recording = recording.noting(
            "The points are fractions of a picture, which by the body's proportions was "
            f"{size[0]}:{size[1]}. State its size in layout to be sure, such as 1280x720."
        )
    scale = np.array(size, np.float32)
    if min(size) < 100:  # A shape, not a size in pixels.
        scale, size = scale * _NOMINAL_HEIGHT_PX / size[1], None
    return replace(recording, people=recording.people * scale, size=size)


def _picture_shape(sample: Plane, source: Source) -> tuple[int, int]:
    """The shape that gives the signer the usual proportions: a common one, if one stands out."""
    level, upper, lower = np.moveaxis(sample[:, _PAIRS], 2, 0)
    across, down = level[..., 0] - level[..., 1], (lower - upper).mean(axis=-1)
    is_upright = (abs(across.imag) < abs(across.real)) & (abs(down.real) < down.imag)
    aspects = np.where(is_upright, np.log(_RATIOS * down.imag / abs(across.real)), np.nan)
    aspect = _median(np.array([_median(column) for column in aspects.T]))
    if not _TALLEST < np.exp(aspect) < _WIDEST:
        raise ClipError(
            f"{source.path}: the points are fractions of a picture, whose shape cannot be told "
            "from them. Set layout to its size or shape, such as 1280x720 or 4:3."
        )
    misfits = abs(np.log(_SHAPES[:, 0] / _SHAPES[:, 1]) - aspect)
    best, second = np.argsort(misfits)[:2]
    if misfits[best] < min(misfits[second] - 0.05, 0.3):
        width, height = _SHAPES[best].tolist()
        return width, height
    return Fraction(np.exp(aspect)).limit_denominator(9).as_integer_ratio()


def _widths(points: Plane) -> NDArray[np.float32]:
    left, right = skeleton.SHOULDERS
    return abs(points[:, left] - points[:, right])


def _median(values: NDArray[np.floating]) -> float:
    """Of the finite values, or NaN. Many times faster than np.nanmedian on so few."""
    ranked = np.sort(values[np.isfinite(values)])
    count = len(ranked)
    return float(ranked[count // 2] + ranked[(count - 1) // 2]) / 2 if count else np.nan
