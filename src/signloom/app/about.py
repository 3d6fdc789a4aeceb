"""What the page says about a model. It names no signer and no file."""

from pathlib import Path
from typing import Any

from signloom.models.folder import load_scores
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
    provenance, scores = translator.provenance, load_scores(folder)
    reads_video = translator.model.settings.input.needs_video
    return {
        "sign_language": provenance.sign_language,
        "subject": provenance.about,
        "signers": len(provenance.signers),
        "clips": provenance.clips,
        "new_signers": (
            {"exact": scores.exact, "signers": scores.new_signers, "clips": scores.clips}
            if scores and scores.new_signers
            else None
        ),
        "notes": translator.calibration.notes,
        "examples": provenance.examples,
        "phrases": translator.phrases,
        "reads": "poses" if translator.reads_poses else "video" if reads_video else "features",
        "fps": translator.pose_fps,
        "limbs": LIMBS,
        "collects": collects,
    }
