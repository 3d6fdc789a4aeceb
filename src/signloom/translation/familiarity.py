"""How far a clip lies from the training clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from signloom.models.network import Encoded

Rows = NDArray[np.float32]

LEAST_SPREADS = {"clip": 0.12, "steps": 0.08, "labels": 0.1}
"""The measures, and how much each is taken to vary among ordinary clips at the least. Without
this, a corpus whose dev clips are very alike would make every new signer a stranger."""
_LEAST_DEVIATIONS = {"clip": 1e-3, "steps": 1e-3}
_SAME_CLIP = 0.1
_FOLDS = 4
_TINY = 1e-3


@dataclass(frozen=True)
class Impression:
    """What one clip leaves in the model."""

    views: dict[str, Rows]
    """The encoder's state at each step, and its mean over the clip."""
    label_entropy: float | None
    """How undecided the CTC head is, if there is one."""


def impressions(encoded: Encoded) -> list[Impression]:
    states = encoded.states.float().nan_to_num(0, 0, 0).cpu().numpy()
    mask, entropies = encoded.mask.cpu().numpy(), None
    if encoded.label_logits is not None:
        logs = encoded.label_logits.float().log_softmax(-1)
        entropies = -(logs.exp() * logs).nansum(-1).cpu().numpy()
    found = []
    for row, real in enumerate(mask):
        views = {"steps": states[row, real], "clip": states[row, real].mean(0, keepdims=True)}
        entropy = None if entropies is None else float(entropies[row, real].mean())
        found.append(Impression(views, entropy))
    return found


@dataclass(frozen=True)
class Familiarity:
    """A Gaussian over each view of the training clips."""

    gaussians: dict[str, Rows]
    """The mean, above a matrix that turns deviations from it into independent unit ones."""
    met: Rows
    """The clip view of each clip that they were fitted on, as such deviations."""

    @classmethod
    def fit(cls, clips: Sequence[Impression]) -> Self:
        rows = {name: np.concatenate([c.views[name] for c in clips]) for name in clips[0].views}
        gaussians = {name: _gaussian(rows[name], _LEAST_DEVIATIONS[name]) for name in rows}
        return cls(gaussians, _deviations(rows["clip"], gaussians["clip"]))

    def has_met(self, clip: Impression) -> bool:
        """Whether it is one of the training clips, however odd a one."""
        offsets = self.met - _deviations(clip.views["clip"], self.gaussians["clip"])
        return bool(np.square(offsets).mean(1).min() < _SAME_CLIP**2)

    def measure(self, clip: Impression) -> dict[str, float]:
        """Each measure grows as the clip gets stranger."""
        measures = {}
        for name, gaussian in self.gaussians.items():
            deviations = _deviations(clip.views[name], gaussian)
            measures[name] = float(np.log(np.square(deviations).mean() + _TINY) / 2)
        # The mean of a longer clip strays less.
        measures["clip"] += float(np.log(len(clip.views["steps"])) / 4)
        if clip.label_entropy is not None:
            measures["labels"] = max(clip.label_entropy, 0) ** 0.5
        return measures


def cross_measured(clips: Sequence[Impression]) -> list[dict[str, float]]:
    """The measures of training clips, each against Gaussians that were fitted without it."""
    folds = [
        Familiarity.fit([clip for index, clip in enumerate(clips) if index % _FOLDS != fold])
        for fold in range(_FOLDS)
    ]
    return [folds[index % _FOLDS].measure(clip) for index, clip in enumerate(clips)]


def _deviations(rows: Rows, gaussian: Rows) -> Rows:
    return np.asarray((rows - gaussian[0]) @ gaussian[1:])


def _gaussian(rows: Rows, least_deviation: float) -> Rows:
    """The fewer the rows, the less their correlations are trusted."""
    mean = rows.mean(0, dtype=np.float64)
    covariance = (rows - mean).T @ (rows - mean) / len(rows)
    shrinkage = 0.1 * len(mean) / len(rows)
    covariance += np.diag(shrinkage * covariance.diagonal() + least_deviation**2)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return np.ascontiguousarray(np.vstack([mean, whitening]), np.float32)
