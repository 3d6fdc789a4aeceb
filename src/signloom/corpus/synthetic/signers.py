"""Invented signers: a body, a camera and habits."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Signer:
    """Lengths are in shoulder widths, and factors are 1 for the average signer."""

    name: str
    left_handed: bool
    arm_factor: float
    neck_factor: float
    hand_factor: float
    finger_factor: float
    head_factor: float
    face_width_factor: float
    brow_lift: float
    """How far above the average the brows rest. Always well short of a question's lift."""
    camera_zoom: float
    camera_shift: complex
    camera_roll_rad: float
    pace: float
    space_factor: float
    space_shift: complex
    hand_tilt_rad: float
    sloppiness: float
    """A factor on how far each sign strays from its place, size, tilt, shape and duration."""


def make_signer(number: int, seed: int = 0) -> Signer:
    """Signer 1, 2, 3… of a seed. Signers 4, 9, 14… are left-handed."""
    between = np.random.default_rng([seed, number]).uniform
    return Signer(
        name=f"signer-{number}",
        left_handed=number % 5 == 4,
        arm_factor=between(0.88, 1.12),
        neck_factor=between(0.88, 1.12),
        hand_factor=between(0.85, 1.15),
        finger_factor=between(0.82, 1.18),
        head_factor=between(0.9, 1.1),
        face_width_factor=between(0.88, 1.12),
        brow_lift=between(-0.01, 0.01),
        camera_zoom=between(0.85, 1.08),
        camera_shift=complex(between(-0.15, 0.15), between(-0.08, 0.08)),
        camera_roll_rad=between(-0.1, 0.1),
        pace=between(0.75, 1.3),
        space_factor=between(0.8, 1.2),
        space_shift=complex(between(-0.08, 0.08), between(-0.1, 0.1)),
        hand_tilt_rad=between(-0.4, 0.4),
        sloppiness=between(0.6, 1.5),
    )
