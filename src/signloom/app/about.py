"""What the page says about a model. It names no signer and no file."""

from pathlib import Path
from typing import Any

from signloom.app.drawing import LIMBS
from signloom.models.folder import load_scores
from signloom.translation.translator import Translator

FEWEST_SEEN = 0.4
"""A machine that keeps up with a smaller share of the model's frame rate is too slow."""


def describe(translator: Translator, folder: Path, collects: bool = False) -> dict[str, Any]:
    """The `Model` of static/types.d.ts."""
    provenance, scores = translator.provenance, load_scores(folder)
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
        "calibrated": translator.calibration.figures.basis != "none",
        "examples": provenance.examples,
        "phrases": translator.phrases,
        "reads": translator.reads,
        "fps": translator.pose_fps,
        "fewest_fps": FEWEST_SEEN * translator.pose_fps,
        "limbs": LIMBS,
        "collects": collects,
    }
