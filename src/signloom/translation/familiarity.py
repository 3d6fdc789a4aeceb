"""How far a clip lies from the training clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from signloom.inputs.keypoints import Keypoints
from signloom.inputs.signs import Signs
from signloom.models.network import Encoded

Rows = NDArray[np.float32]

LEAST_SPREADS = {"clip": 0.12, "steps": 0.08, "hands": 0.25, "labels": 0.1}
"""The measures, and how much each is taken to vary among ordinary clips at the least. Without
this, a corpus whose dev clips are very alike would make every new signer a stranger."""
_LEAST_DEVIATIONS = {"clip": 1e-3, "steps": 1e-3, "hands": 0.05}
_SAME_CLIP = 0.1
_FOLDS = 4
_TINY = 1e-3


@dataclass(frozen=True)
class Impression:
    """What one clip leaves in the model."""

    views: dict[str, Rows]
    """The encoder's state at each step, its mean over the clip, and the habits of the hands."""
    label_entropy: float | None
    """How undecided the CTC head is, if there is one."""


def impressions(signs: Signs, encoded: Encoded) -> list[Impression]:
    states = encoded.states.float().nan_to_num(0, 0, 0).cpu().numpy()
    mask, entropies = encoded.mask.cpu().numpy(), None
    if encoded.label_logits is not None:
        logs = encoded.label_logits.float().log_softmax(-1)
        entropies = -(logs.exp() * logs).nansum(-1).cpu().numpy()
    habits = _hand_habits(signs) if isinstance(signs, Keypoints) else None
    found = []
    for row, real in enumerate(mask):
        views = {"steps": states[row, real], "clip": states[row, real].mean(0, keepdims=True)}
        if habits is not None:
            views["hands"] = habits[row : row + 1]
        entropy = None if entropies is None else float(entropies[row, real].mean())
        found.append(Impression(views, entropy))
    return found


def _hand_habits(signs: Keypoints) -> Rows:
    """(clips, 8): how often each hand is seen, how fast and widely they move, how far apart."""
    hands, seen = (tensor.numpy() for tensor in signs.hands())
    centres = hands.mean(-1)
    followed, both = seen[:, 1:] & seen[:, :-1], seen.all(-1, keepdims=True)

    def mean(values: NDArray[np.generic], known: NDArray[np.bool_]) -> NDArray[np.complex64]:
        total = np.where(known, values, 0).sum((1, 2))
        return np.asarray(total / np.maximum(known.sum((1, 2)), 1))

    travel = mean(np.abs(np.diff(centres, axis=1)), followed)
    reshaping = mean(np.abs(np.diff(hands - centres[..., None], axis=1)).mean(-1), followed)
    offsets = centres - mean(centres, seen)[:, None, None]
    width, height = (np.sqrt(mean(axis**2, seen)) for axis in (offsets.real, offsets.imag))
    apart = mean(centres[..., :1] - centres[..., 1:], both)
    shares = seen.sum(1).T / signs.lengths.numpy()
    sizes = np.log(np.stack([travel, reshaping, width, height]) + _TINY)
    return np.array([*shares, *sizes, apart.real, apart.imag], np.float32).T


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
