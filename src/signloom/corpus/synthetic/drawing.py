"""Draw a generated signer as a cartoon."""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from signloom.corpus.synthetic.anatomy import Plane, face_indices
from signloom.corpus.synthetic.signers import Signer
from signloom.pose import skeleton
from signloom.pose.track import Track

VIDEO_PX = 96

Colour = tuple[int, ...]

_OVERSAMPLING = 3
"""Pillow does not smooth edges, and a brow moves by only two or three pixels."""
_CANVAS_PX = VIDEO_PX * _OVERSAMPLING
_INK, _WHITE, _LIPS = (15, 10, 10), (250, 250, 250), (190, 25, 45)
_LIGHTEST_SKIN, _DARKEST_SKIN = np.array([255, 224, 196]), np.array([112, 72, 48])
_GOLDEN_STEP = 0.618

_BROWS = face_indices(70, 105, 107), face_indices(300, 334, 336)
_EYES = face_indices(33, 160, 158, 133, 153, 144), face_indices(263, 387, 385, 362, 380, 373)
_OUTER_LIPS = face_indices(61, 40, 37, 267, 270, 291, 321, 314, 84, 91)
_INNER_LIPS = face_indices(78, 81, 311, 308, 402, 178)
_EARS_AND_CHIN = face_indices(234, 454, 152)
_ARMS = np.array([skeleton.body_pair(name) for name in ("SHOULDER", "ELBOW", "WRIST")]).T
_TORSO = [*skeleton.SHOULDERS, *reversed(skeleton.body_pair("HIP"))]
_PALM = [0, 1, 5, 9, 13, 17]


@dataclass(frozen=True)
class Appearance:
    skin: Colour
    hair: Colour
    hair_length: float
    """From 0, a cap, to 1, down to the chin."""
    shirt: Colour
    stripes: Colour
    stripe_pattern: int
    """0 is plain, 1 across, 2 down and 3 checked."""
    background: Image.Image


def make_appearance(number: int, seed: int = 0) -> Appearance:
    """The looks of signer 1, 2, 3… of a seed."""
    # Golden-ratio steps keep any few signers far apart, which independent draws would not.
    tone, hue = (np.random.default_rng(seed).random(2) + number * _GOLDEN_STEP) % 1
    rng = np.random.default_rng([seed, number, 2])

    def colour(hue: float, saturation: float, darkest: float, lightest: float) -> Colour:
        rgb = colorsys.hsv_to_rgb(hue % 1, saturation, rng.uniform(darkest, lightest))
        return tuple(round(255 * channel) for channel in rgb)

    wall_hue = hue + rng.uniform(0.3, 0.7)
    background = Image.new("RGB", (_CANVAS_PX, _CANVAS_PX), colour(wall_hue, 0.35, 0.3, 1))
    for x, y, width, height in rng.uniform(0.1, 0.6, (4, 4)) * _CANVAS_PX:
        box = (2 * x - width, 2 * y - height, 2 * x, 2 * y)
        ImageDraw.Draw(background).rectangle(box, colour(wall_hue + rng.random() / 4, 0.4, 0.3, 1))
    return Appearance(
        skin=tuple(round(value) for value in tone * _DARKEST_SKIN + (1 - tone) * _LIGHTEST_SKIN),
        hair=colour(rng.uniform(0, 0.14), rng.uniform(0.1, 0.9), 0.05, 0.9),
        hair_length=rng.random(),
        shirt=colour(hue, 0.8, 0.3, 0.9),
        stripes=colour(hue + 0.15, 0.5, 0.2, 1),
        stripe_pattern=number % 4,
        background=background,
    )


def as_cartoon(signer: Signer) -> Signer:
    """Enlarge the head and the hands, so that they can be read in a small picture."""
    return replace(
        signer, head_factor=1.6 * signer.head_factor, hand_factor=1.4 * signer.hand_factor
    )


def draw(track: Track, looks: Appearance) -> Iterator[NDArray[np.uint8]]:
    """(VIDEO_PX, VIDEO_PX, 3) RGB frames of a track that is in those pixels and has no gaps."""
    for points in (track.points @ np.array([1, 1j])) * _OVERSAMPLING:
        picture = looks.background.copy()
        pen = _Pen(picture, unit_px=abs(points[_TORSO[0]] - points[_TORSO[1]]))
        _draw_torso(pen, points[_TORSO], looks)
        _draw_head(pen, points, looks)
        for arm in points[_ARMS]:
            pen.limb(arm, 0.22, _INK)
            pen.limb(arm, 0.19, looks.shirt)
        for hand in (skeleton.LEFT_HAND, skeleton.RIGHT_HAND):
            _draw_hand(pen, points[hand], looks.skin)
        yield np.asarray(picture.reduce(_OVERSAMPLING))


class _Pen:
    """Draws through complex points, with widths in shoulder widths."""

    def __init__(self, picture: Image.Image, unit_px: float) -> None:
        self.canvas = ImageDraw.Draw(picture)
        self.unit_px = unit_px

    def line(self, points: Plane, width: float, colour: Colour) -> None:
        self.canvas.line(points.ravel().view(float).tolist(), colour, round(width * self.unit_px))

    def fill(self, points: Plane, colour: Colour, outline: Colour | None = None) -> None:
        self.canvas.polygon(points.ravel().view(float).tolist(), colour, outline)

    def oval(self, middle: complex, radii_px: complex, colour: Colour) -> None:
        low, high = middle - radii_px, middle + radii_px
        self.canvas.ellipse((low.real, low.imag, high.real, high.imag), colour)

    def limb(self, points: Plane, width: float, colour: Colour) -> None:
        self.line(points, width, colour)
        for joint in points.tolist():
            self.oval(joint, width * self.unit_px * (0.5 + 0.5j), colour)


def _draw_torso(pen: _Pen, corners: Plane, looks: Appearance) -> None:
    pen.fill(corners, looks.shirt, _INK)
    shares = np.arange(0.1, 1, 0.2)[:, None]
    across, down = ([0, 1], [3, 2]), ([0, 3], [1, 2])
    for first, last in ((), (across,), (down,), (across, down))[looks.stripe_pattern]:
        for stripe in (1 - shares) * corners[first] + shares * corners[last]:
            pen.line(stripe, 0.06, looks.stripes)


def _draw_head(pen: _Pen, points: Plane, looks: Appearance) -> None:
    right_ear, left_ear, chin = points[_EARS_AND_CHIN].tolist()
    middle = (right_ear + left_ear) / 2
    radii = complex(abs(left_ear - middle), abs(chin - middle))
    hair_lift = 0.3j * radii.imag * (1 - looks.hair_length)
    pen.oval(middle - hair_lift, 1.2 * radii - hair_lift + 0.1 * hair_lift.imag, looks.hair)
    pen.line(np.array([middle, points[_TORSO[:2]].mean()]), 0.24, looks.skin)
    pen.oval(middle, radii, looks.skin)
    for brow, eye in zip(_BROWS, _EYES, strict=True):
        pen.line(points[brow], 0.04, _INK)
        pen.fill(points[eye], _WHITE)
        pen.oval(points[eye].mean(), pen.unit_px * (0.02 + 0.02j), _INK)
    pen.fill(points[_OUTER_LIPS], _LIPS)
    pen.fill(points[_INNER_LIPS], _INK)


def _draw_hand(pen: _Pen, hand: Plane, skin: Colour) -> None:
    pen.line(hand[[*_PALM, 0]], 0.12, _INK)
    pen.fill(hand[_PALM], skin)
    pen.line(hand[[*_PALM, 0]], 0.07, skin)
    for finger in hand[1:].reshape(5, 4)[::-1]:
        pen.line(finger, 0.095, _INK)
        pen.line(finger, 0.06, skin)
