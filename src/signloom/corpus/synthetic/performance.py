"""A sentence, performed by a signer, as points over time. Coordinates are anatomy.py's."""

from dataclasses import replace

import numpy as np

from signloom.corpus.synthetic import anatomy
from signloom.corpus.synthetic.anatomy import Amounts, Plane
from signloom.corpus.synthetic.language import Sentence, Sign
from signloom.corpus.synthetic.signers import Signer
from signloom.pose import skeleton
from signloom.pose.track import Track

FPS = 25.0
PICTURE_PX = 512

_PICTURE_WIDTHS = 3.1
_PICTURE_MIDDLE = 0.2j
_REST_S, _TRANSITION_S, _STROKE_S = 0.1, 0.18, 0.4
_RESTING_TILT_RAD = 2.15
_JITTER = 0.003
_DROPPED_HAND_CHANCE = 0.15

_REST = Sign("rest", "rest", "rest", "still")
_PLACES = {"head": -0.68 - 0.4j, "chest": -0.15 + 0.62j, "side": -0.78 + 0.42j}
"""Where the right wrist goes."""
_MOVEMENTS = {"still": (0, 0), "sweep": (0.2, 0), "bounce": (0.2j, 0), "circle": (0.18, 0.18j)}
"""The weights of sin(a) and of cos(a) - 1, as a goes once round. So each ends where it began."""


def perform(sentence: Sentence, signer: Signer, seed: int = 0, size_px: int = PICTURE_PX) -> Track:
    """The exact points in a square picture. With one seed, the face never changes the hands."""
    rng = np.random.default_rng(seed)
    signs = [_REST, *sentence.signs, _REST]
    blend, phase = _timing(len(signs), signer, rng)
    strong = _right_hand(signs, blend, phase, signer, rng)
    weak_signs = [sign if sign.two_handed else _REST for sign in signs]
    weak = -_right_hand(weak_signs, blend, phase, signer, rng).conj()

    expression = blend[:, 1:-1].sum(axis=1) * rng.uniform(0.85, 1.15)
    sway = np.sin(np.arange(len(blend)) / FPS * rng.uniform(1, 3) + rng.uniform(0, 2 * np.pi))
    face = anatomy.face_points(
        expression * sentence.question, expression * sentence.negated, 0.05 * sway, signer
    )
    body = anatomy.whole_body(weak, strong, face, signer)
    if signer.left_handed:
        body = -body[:, skeleton.MIRROR].conj()

    lens = signer.camera_zoom / _PICTURE_WIDTHS * np.exp(1j * signer.camera_roll_rad)
    body += signer.camera_shift - _PICTURE_MIDDLE + 0.015 * sway[:, None]
    pixels = (body * lens + 0.5 + 0.5j) * size_px
    return Track(np.stack([pixels.real, pixels.imag], axis=2).astype(np.float32), FPS, "holistic")


def with_tracker_faults(track: Track, seed: int = 0) -> Track:
    """Add what a pose estimator adds: jitter, and now and then a hand lost for a few frames."""
    rng = np.random.default_rng(seed)
    left, right = track.points[0, skeleton.SHOULDERS]
    jitter_px = _JITTER * np.linalg.norm(left - right)
    points = track.points + jitter_px * rng.standard_normal(track.points.shape, dtype=np.float32)
    for hand in (skeleton.LEFT_HAND, skeleton.RIGHT_HAND):
        if rng.random() < _DROPPED_HAND_CHANCE:
            start = rng.integers(len(points))
            points[start : start + rng.integers(1, 4), hand] = np.nan
    return replace(track, points=points)


def _timing(count: int, signer: Signer, rng: np.random.Generator) -> tuple[Amounts, Amounts]:
    """Two (frames, signs) arrays: each sign's share in the posture, and its progress, 0 to 1."""
    strokes_s = _STROKE_S * (1 + 0.12 * signer.sloppiness * rng.uniform(-1, 1, count))
    strokes_s[[0, -1]] = _REST_S
    ends_s = np.cumsum(strokes_s + _TRANSITION_S) - _TRANSITION_S
    starts_s = ends_s - strokes_s
    times_s = np.arange(0, ends_s[-1], signer.pace * rng.uniform(0.92, 1.08) / FPS)[:, None]
    nearness = np.clip(1 - np.maximum(starts_s - times_s, times_s - ends_s) / _TRANSITION_S, 0, 1)
    return nearness**2 * (3 - 2 * nearness), np.clip((times_s - starts_s) / strokes_s, 0, 1)


def _right_hand(
    signs: list[Sign], blend: Amounts, phase: Amounts, signer: Signer, rng: np.random.Generator
) -> Plane:
    """(frames, 21) points of the right hand as it makes the signs."""
    stray_x, stray_y, stray_size, stray_tilt, stray_curl = signer.sloppiness * rng.uniform(
        -1, 1, (5, len(signs))
    )
    resting = np.array([sign is _REST for sign in signs])
    places = np.array([_PLACES.get(sign.place, 0) for sign in signs])
    middle = np.mean(list(_PLACES.values()))
    places = middle + (places - middle) * signer.space_factor + signer.space_shift
    places[resting] = anatomy.RESTING_WRIST + 0.8j * (signer.arm_factor - 1)
    places += 0.05 * (stray_x + 1j * stray_y)

    sizes = signer.space_factor * (1 + 0.15 * stray_size)
    sines, cosines = np.array([_MOVEMENTS[sign.movement] for sign in signs]).T * sizes
    angle = 2 * np.pi * phase
    wrist = blend @ (places + cosines) + np.sin(angle) @ sines + (np.cos(angle) - 1) @ cosines

    tilts_rad = np.where(resting, _RESTING_TILT_RAD, signer.hand_tilt_rad) + 0.12 * stray_tilt
    curls = np.array([anatomy.HAND_CURLS[sign.shape] for sign in signs])
    curls += (0.5 - curls) * 0.2 * np.abs(stray_curl)[:, None]
    hand = anatomy.hand_points(blend @ curls, signer)
    points: Plane = wrist[:, None] + hand * np.exp(1j * (blend @ tilts_rad))[:, None]
    return points
