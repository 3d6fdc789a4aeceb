"""What the page says about a model. It names no signer and no file."""

from pathlib import Path
from typing import Any

from signloom.pose import skeleton
from signloom.pose.limbs import COLOURS, limbs
from signloom.translation.translator import Translator

LIMBS = [
    (skeleton.INDEX[part, one], skeleton.INDEX[part, other], "#" + bytes(colour).hex())
    for part, colour in COLOURS.items()
    for one, other in limbs(part)
]


def describe(translator: Translator, folder: Path, collects: bool = False) -> dict[str, Any]:
    """The `Model` of static/types.d.ts."""
    provenance = translator.provenance
    return {
        "sign_language": None,
        "subject": None,
        "signers": len(provenance.signers),
        "clips": provenance.clips,
        "new_signers": None,
        "examples": provenance.examples,
        "phrases": translator.phrases,
        "reads": "poses" if translator.reads_poses else "video",
        "fps": translator.pose_fps,
        "limbs": LIMBS,
        "collects": collects,
    }
