"""Hands, faces and bodies of a signer who faces the camera.

A point is a complex number x + yj, so that a product turns and scales it. The unit is the shoulder
width, the origin lies between the shoulders, x runs to the picture's right and y down.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from signloom.corpus.synthetic.signers import Signer
from signloom.pose import skeleton

Plane = NDArray[np.complex128]
Amounts = NDArray[np.float64]

HAND_CURLS = {
    "rest": (0.3, 0.3, 0.35, 0.4, 0.45),
    "flat": (0, 0, 0, 0, 0),
    "fist": (1, 1, 1, 1, 1),
    "point": (1, 0, 1, 1, 1),
    "vee": (1, 0, 0, 1, 1),
    "horns": (0, 1, 1, 1, 0),
}
"""From thumb to little finger: 0 is straight and 1 is closed."""
RESTING_WRIST = -0.58 + 1.15j
QUESTION_BROW_LIFT = 0.05

# A right hand with its wrist at the origin, its fingers up and its palm towards the camera.
_FINGER_BASES = np.array([0.055 - 0.04j, 0.07 - 0.22j, 0.02 - 0.23j, -0.03 - 0.22j, -0.075 - 0.19j])
_FINGER_LENGTHS = np.array([0.22, 0.22, 0.24, 0.22, 0.18])
_FINGER_SPLAYS_RAD = np.array([0.85, 0.22, -0.04, -0.2, -0.45])
_BONE_SHARES = np.array([0.45, 0.3, 0.25])
_CLOSED_BENDS_RAD = np.array([1.1, 2.7, 3.5])

# The midline and the signer's right half of the face, around the middle of the head.
_HALF_FACE = {
    **{70: -0.155 - 0.085j, 63: -0.13 - 0.1j, 105: -0.1 - 0.107j, 66: -0.068 - 0.105j},
    **{107: -0.035 - 0.098j, 33: -0.125 - 0.04j, 160: -0.1 - 0.055j, 158: -0.072 - 0.055j},
    **{133: -0.047 - 0.04j, 153: -0.072 - 0.028j, 144: -0.1 - 0.028j},
    **{0: 0.118j, 37: -0.02 + 0.114j, 40: -0.05 + 0.124j, 61: -0.075 + 0.14j},
    **{91: -0.05 + 0.156j, 84: -0.02 + 0.165j, 17: 0.167j, 13: 0.137j},
    **{81: -0.03 + 0.137j, 78: -0.063 + 0.14j, 178: -0.03 + 0.143j, 14: 0.143j},
    **{234: -0.195 + 0j, 172: -0.155 + 0.17j, 152: 0.27j},
}
_MOUTH_MIDDLE = 0.14j


def face_indices(*numbers: int) -> list[int]:
    """The skeleton's indices of some face mesh points."""
    return [skeleton.INDEX["face", str(number)] for number in numbers]


def hand_points(curls: Amounts, signer: Signer) -> Plane:
    """(frames, 5) curls to the (frames, 21) points of a right hand around its wrist."""
    # Fingers close towards the camera, which shortens them; the thumb swings across the palm.
    bends = curls[..., None] * _CLOSED_BENDS_RAD
    bones = np.cos(bends).astype(complex)
    bones[:, 0] = np.exp(-0.75j * bends[:, 0])
    reach = -1j * np.exp(1j * _FINGER_SPLAYS_RAD) * _FINGER_LENGTHS * signer.finger_factor
    joints = np.insert(np.cumsum(bones * _BONE_SHARES, axis=2), 0, 0, axis=2)
    fingers = (_FINGER_BASES[:, None] + reach[:, None] * joints).reshape(-1, 20)
    points: Plane = np.insert(fingers, 0, 0, axis=1) * signer.hand_factor
    return points


@lru_cache
def _face_forms(signer: Signer) -> Plane:
    """(3, face points): the face at rest, and what raised brows and a rounded mouth add to it."""
    forms = np.zeros((3, len(skeleton.POINTS)), complex)
    rest, raised, rounded = forms
    right = face_indices(*_HALF_FACE)
    rest[right] = list(_HALF_FACE.values())
    rest[skeleton.MIRROR[right]] = -rest[right].conj()
    brows, mouth = skeleton.FACE_GROUPS["brows"], skeleton.FACE_GROUPS["mouth"]
    rest[brows] -= 1j * signer.brow_lift
    raised[brows] = -1j * QUESTION_BROW_LIFT
    lips = rest[mouth] - _MOUTH_MIDDLE
    rounded[mouth] = -0.3 * lips.real + 0.033j * np.sign(lips.imag.round(6))
    rounded[face_indices(152)] = 0.02j
    forms.real *= signer.face_width_factor
    face: Plane = forms[:, skeleton.FACE] * signer.head_factor
    return face


def face_points(raised: Amounts, rounded: Amounts, turn_rad: Amounts, signer: Signer) -> Plane:
    """The face in each frame, given how far the brows are raised and the mouth is rounded."""
    face = np.stack([np.ones_like(raised), raised, rounded], axis=1) @ _face_forms(signer)
    chin_to_middle = -0.27j * signer.head_factor
    points: Plane = (face + chin_to_middle) * np.exp(1j * turn_rad)[:, None]
    return points - 0.27j * signer.neck_factor


def whole_body(left_hand: Plane, right_hand: Plane, face: Plane, signer: Signer) -> Plane:
    """All of the skeleton's points: the arms follow the hands, and the legs are missing."""
    points = np.full((len(face), len(skeleton.POINTS)), complex(np.nan, np.nan))
    points[:, skeleton.HANDS] = np.hstack([left_hand, right_hand])
    points[:, skeleton.FACE] = face

    def place(name: str, left_and_right: Plane) -> None:
        points[:, skeleton.body_pair(name)] = left_and_right

    def on_hands(name: str) -> Plane:
        return points[:, [skeleton.INDEX[hand, name] for hand in ("left_hand", "right_hand")]]

    def on_face(left: int, right: int) -> Plane:
        return points[:, face_indices(left, right)]

    def both_sides(right: complex) -> Plane:
        return np.array([-right.conjugate(), right])

    hanging_elbows = both_sides(-0.64 + 0.68j * signer.arm_factor)
    place("SHOULDER", both_sides(-0.5))
    place("HIP", both_sides(-0.33 + 1.35j * signer.arm_factor))
    place("ELBOW", hanging_elbows + 0.25 * (on_hands("WRIST") - both_sides(RESTING_WRIST)))
    place("WRIST", on_hands("WRIST"))
    place("PINKY", on_hands("PINKY_MCP"))
    place("INDEX", on_hands("INDEX_FINGER_MCP"))
    place("THUMB", on_hands("THUMB_IP"))
    place("EYE_INNER", on_face(362, 133))
    place("EYE_OUTER", on_face(263, 33))
    place("EYE", (on_face(362, 133) + on_face(263, 33)) / 2)
    place("EAR", on_face(454, 234))
    points[:, [skeleton.INDEX["body", f"MOUTH_{side}"] for side in ("LEFT", "RIGHT")]] = on_face(
        291, 61
    )
    points[:, skeleton.INDEX["body", "NOSE"]] = points[:, face_indices(234, 454, 61, 291)].mean(1)
    return points
