"""How sure a model is of a sentence, by the calibration that is stored in its folder."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from signloom.errors import SignloomError, UsageError
from signloom.files import atomic, read_versioned, write_json
from signloom.models.search import Hypothesis
from signloom.settings import Settings
from signloom.translation.activity import BRISK
from signloom.translation.familiarity import Familiarity, Impression

FORMAT = 1
FIGURES = "calibration.json"
GAUSSIANS = "calibration.safetensors"

UNFAMILIAR = "The signing is unlike the training data."
CUT_OFF = "The sentence was cut off at the length limit."
UNSURE = "The model is unsure of the sentence."
UNCALIBRATED = "The confidence is uncalibrated: this model had too few dev clips."


def probability(hypothesis: Hypothesis) -> float:
    """The geometric mean of its tokens' probabilities."""
    return float(np.nan_to_num(math.exp(hypothesis.score(1.0))))


class Scale(Settings):
    """From a sentence's probability to the chrF to expect, as a fraction."""

    probabilities: tuple[float, ...] = (0, 1)
    confidences: tuple[float, ...] = (0, 1)
    unsure_below: float = 0.2

    def confidence(self, probability: float) -> float:
        return float(np.interp(probability, self.probabilities, self.confidences))


class Ordinary(Settings):
    """What the measures of familiarity are for ordinary clips."""

    means: dict[str, float]
    spreads: dict[str, PositiveFloat]
    limit: float = 0

    def excess(self, measures: dict[str, float]) -> float:
        """How far the mean of the standardised measures is over the limit."""
        scores = (
            (value - self.means[name]) / self.spreads[name] for name, value in measures.items()
        )
        return fmean(scores) - self.limit


class Figures(Settings):
    basis: Literal["dev", "twin", "none"] = "none"
    """Whose clips the scale comes from: the model's dev split, its held-out twin's, or nobody's."""
    dev_clips: int = 0
    scale: Scale = Scale()
    ordinary: Ordinary | None = None
    rest_s: float = 1.0
    """The longest rest that the training clips have before or after their signing."""
    signs_move: bool = True
    """False for a corpus of held hand shapes, where a still clip does mean something."""

    @property
    def least_movement(self) -> float:
        return BRISK if self.signs_move else 0


@dataclass(frozen=True)
class Calibration:
    figures: Figures
    familiarity: Familiarity | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return (UNCALIBRATED,) if self.figures.basis == "none" else ()

    def judge(self, hypothesis: Hypothesis, clip: Impression) -> tuple[float, str | None]:
        """The confidence, and the reason for doubt if there is one."""
        scale = self.figures.scale
        confidence = scale.confidence(probability(hypothesis))
        reasons = [] if hypothesis.finished else [CUT_OFF]
        if excess := self._strangeness(clip):
            # The scale was not made on such clips, and a model can be very sure of them.
            reasons.append(UNFAMILIAR)
            confidence /= 2 + excess
        elif confidence < scale.unsure_below:
            reasons.append(UNSURE)
        return confidence, " ".join(reasons) or None

    def _strangeness(self, clip: Impression) -> float:
        """How far it is over the limit, or 0."""
        if not (self.familiarity and self.figures.ordinary):
            return 0
        excess = self.figures.ordinary.excess(self.familiarity.measure(clip))
        return excess if excess > 0 and not self.familiarity.has_met(clip) else 0

    def save(self, folder: Path) -> None:
        if self.familiarity:
            with atomic(folder / GAUSSIANS) as partial:
                partial.write_bytes(
                    save({**self.familiarity.gaussians, "met": self.familiarity.met})
                )
        write_json(folder / FIGURES, {"format": FORMAT, **self.figures.model_dump(mode="json")})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A folder without a calibration gives an uncalibrated one."""
        if not (folder / FIGURES).exists():
            return cls(Figures())
        stored = read_versioned(folder / FIGURES, FORMAT)
        del stored["format"]
        try:
            figures = Figures.parse(stored, FIGURES)
            if figures.ordinary is None:
                return cls(figures)
            gaussians = load_file(folder / GAUSSIANS)
            met = gaussians.pop("met")
            gaussians.pop("hands", None)
            return cls(figures, Familiarity(gaussians, met))
        except (SafetensorError, OSError, KeyError, UsageError) as error:
            raise SignloomError(
                f"The calibration in {folder} is damaged ({error}). Copy the model again."
            ) from None
