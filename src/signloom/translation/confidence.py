"""How sure a model is of a sentence, by the calibration that is stored in its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import PositiveFloat
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from signloom.errors import SignloomError, UsageError
from signloom.files import atomic, read_versioned, write_json
from signloom.models.network import Encoded
from signloom.settings import Settings
from signloom.translation import familiarity
from signloom.translation.familiarity import Gaussians, NoveltyBaseline

FORMAT = 2
FIGURES = "calibration.json"
TENSORS = "calibration.safetensors"

UNFAMILIAR = "The signing is unlike the training data."
CUT_OFF = "The sentence was cut off at the length limit."
UNSURE = "The model is unsure of the sentence."
NOT_LISTED = "It is none of the phrases."
NO_WORDS = "The model found no words for it."
REASONS = (
    *(None, UNSURE, UNFAMILIAR),
    *(CUT_OFF, f"{CUT_OFF} {UNSURE}", f"{CUT_OFF} {UNFAMILIAR}"),
    *(NO_WORDS, NOT_LISTED),
)
"""An exported graph gives a reason by its index. From NO_WORDS on, there is no sentence."""
UNCALIBRATED = "The confidence is uncalibrated: this model had too few dev clips."
SURE = 0.695
"""The highest `unsure_below` of a model that is better than chance. On CopyCat's new signers, about
70% of the wrong sentences have a lower `certainty`, and a quarter of the right ones."""


class Evidence(NamedTuple):
    """What the search found, with one value for each clip."""

    log_probability: Tensor
    tokens: Tensor
    """With the end of the sentence."""
    rival: Tensor
    """The log probability of the likeliest other answer."""
    finished: Tensor
    is_listed: Tensor
    """False where there are phrases, and it is none of them."""


class Verdict(NamedTuple):
    confidence: Tensor
    answered: Tensor
    reason: Tensor
    """An index into REASONS: why there is no answer, or why it is doubtful."""


class Weights(Settings):
    """How much a sentence's certainty falls below its mean token probability."""

    rival: float = 0.5
    novelty: float = 0.02


class Scale(Settings):
    """From a sentence's certainty to the chrF to expect, as a fraction."""

    certainties: tuple[float, ...] = (0, 1)
    confidences: tuple[float, ...] = (0, 1)

    def confidence(self, certainty: Tensor) -> Tensor:
        places, heights = certainty.new_tensor([self.certainties, self.confidences]).unbind()
        shares = (certainty[:, None] - places[:-1]) / (places[1:] - places[:-1]).clamp(min=1e-6)
        return heights[0] + shares.clamp(0, 1) @ (heights[1:] - heights[:-1])


class Figures(Settings):
    """What calibration.json holds."""

    basis: Literal["dev", "twin", "none"] = "none"
    """Whose clips the scale comes from: the model's dev split, its held-out twin's, or nobody's."""
    dev_clips: int = 0
    weights: Weights = Weights()
    scale: Scale = Scale()
    unsure_below: float = SURE
    """A sentence with a lower `certainty` is doubtful."""
    ordinary: NoveltyBaseline | None = None
    rest_s: float = 1.0
    """The longest rest that the training clips have before or after their signing."""
    sign_s: PositiveFloat = 1.0
    """How long a typical sign lasts."""
    signs_move: bool = True
    """False for a corpus of held hand shapes, where a still clip does mean something."""


def certainty(evidence: Evidence, novelty: Tensor, weights: Weights) -> Tensor:
    """From 0 to 1: the mean token probability, less for a close rival and for strange signing."""
    rivalry = ((evidence.rival - evidence.log_probability) / 2).sigmoid()
    discount = weights.rival * rivalry + weights.novelty * novelty.clamp(min=0)
    return (evidence.log_probability / evidence.tokens - discount).exp().nan_to_num(0)


@dataclass(frozen=True)
class Calibration:
    figures: Figures
    gaussians: Gaussians | None = None
    label_counts: Tensor | None = None
    """From `sentence_ends.count`."""

    @property
    def notes(self) -> tuple[str, ...]:
        return (UNCALIBRATED,) if self.figures.basis == "none" else ()

    def novelty(self, encoded: Encoded) -> Tensor:
        """(clips,) in standard deviations of ordinary clips, on the CPU."""
        if not (self.gaussians and self.figures.ordinary):
            return torch.zeros(encoded.mask.shape[0])
        return self.figures.ordinary.novelty(familiarity.measure(encoded, self.gaussians).cpu())

    def excess(self, novelty: Tensor) -> Tensor:
        """How far it is over the limit, or 0."""
        limit = self.figures.ordinary.limit if self.figures.ordinary else 0
        return (novelty - limit).clamp(min=0)

    def judge(self, evidence: Evidence, novelty: Tensor, has_phrases: bool) -> Verdict:
        certain, excess = certainty(evidence, novelty, self.figures.weights), self.excess(novelty)
        # The scale was not made on unfamiliar signing, of which a model can be very sure.
        confidence = self.figures.scale.confidence(certain) / torch.where(excess > 0, 2 + excess, 1)
        reason = (certain < self.figures.unsure_below) * REASONS.index(UNSURE)
        reason = reason.where(excess == 0, REASONS.index(UNFAMILIAR))
        reason = reason + ~evidence.finished * REASONS.index(CUT_OFF)
        reason = reason.where(evidence.tokens > 1, REASONS.index(NO_WORDS))
        if has_phrases:
            # An unusual signer who is read clearly gets the phrase, marked as unfamiliar.
            is_clear = certainty(evidence, 0 * novelty, self.figures.weights) >= SURE
            is_listed = evidence.is_listed & (is_clear | (excess == 0))
            reason = reason.where(is_listed, REASONS.index(NOT_LISTED))
        answered = reason < REASONS.index(NO_WORDS)
        return Verdict(confidence * answered, answered, reason)

    def save(self, folder: Path) -> None:
        tensors = self.gaussians._asdict() if self.gaussians else {}
        if self.label_counts is not None:
            tensors["label_counts"] = self.label_counts
        with atomic(folder / TENSORS) as partial:
            partial.write_bytes(save(tensors))
        write_json(folder / FIGURES, {"format": FORMAT, **self.figures.model_dump(mode="json")})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A folder without a calibration gives an uncalibrated one."""
        if not (folder / FIGURES).exists():
            return cls(Figures())
        stored = read_versioned(folder / FIGURES, FORMAT)
        try:
            is_first_format = stored.pop("format") == 1
            figures = Figures.parse(_from_format_1(stored) if is_first_format else stored, FIGURES)
            tensors = (
                {} if is_first_format and not figures.ordinary else load_file(folder / TENSORS)
            )
            gaussians = Gaussians(tensors["steps"], tensors["clip"]) if figures.ordinary else None
            return cls(figures, gaussians, tensors.get("label_counts"))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError, UsageError) as error:
            raise SignloomError(
                f"The calibration in {folder} is damaged ({error}). Copy the model again."
            ) from None


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Its certainty is the mean token probability, and its threshold is a confidence."""
    scale = stored["scale"]
    certainties, confidences = scale["probabilities"], scale["confidences"]
    return stored | {
        "weights": {"rival": 0, "novelty": 0},
        "scale": {"certainties": certainties, "confidences": confidences},
        "unsure_below": np.interp(scale["unsure_below"], confidences, certainties, right=1),
    }
