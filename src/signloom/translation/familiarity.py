"""Novelty detection: how far a clip's encoder states lie from those of the training clips."""

from typing import NamedTuple, Self

import torch
from pydantic import PositiveFloat
from torch import Tensor

from signloom.models.network import Encoded
from signloom.settings import Settings

MEASURES = ("steps", "clip", "labels")
LEAST_SPREADS = (0.08, 0.12, 0.1)
"""How much each measure is taken to vary among ordinary clips at the least. Without this, a
corpus whose clips are very alike would make every new signer a stranger."""
LIMIT_SPREADS, LEAST_LIMIT = 1.7, 1.0
"""The limit of novelty, in standard deviations of the baseline's own clips, and its floor."""
_TINY = 1e-3


class Gaussians(NamedTuple):
    """Each is the mean, above a matrix that whitens deviations from it."""

    steps: Tensor
    """Of the encoder's states."""
    clip: Tensor
    """Of their mean over a clip."""

    @classmethod
    def fit(cls, batches: list[Encoded]) -> Self:
        steps = torch.cat([_states(each)[each.mask] for each in batches])
        clips = torch.cat([_mean(_states(each), each.mask) for each in batches])
        return cls(_gaussian(steps.cpu()), _gaussian(clips.cpu()))


class NoveltyBaseline(Settings):
    """The mean and standard deviation of each of the MEASURES, on clips of the model's own kind."""

    means: dict[str, float]
    spreads: dict[str, PositiveFloat]
    limit: float = 0
    """Signing with a higher novelty is unfamiliar."""

    @classmethod
    def fit(cls, batches: list[Encoded], gaussians: Gaussians) -> Self:
        measures = torch.cat([measure(each, gaussians) for each in batches]).cpu()
        spreads = measures.std(0).maximum(torch.tensor(LEAST_SPREADS))
        names = MEASURES[: 2 + (batches[0].label_logits is not None)]
        baseline = cls(
            means=dict(zip(names, measures.mean(0).tolist(), strict=False)),
            spreads=dict(zip(names, spreads.tolist(), strict=False)),
        )
        limit = max(LIMIT_SPREADS * float(baseline.novelty(measures).std()), LEAST_LIMIT)
        return baseline.model_copy(update={"limit": limit})

    def novelty(self, measures: Tensor) -> Tensor:
        """The mean of the standardised measures."""
        each = [
            (measures[:, column] - self.means[name]) / self.spreads[name]
            for column, name in enumerate(MEASURES)
            if name in self.means
        ]
        return torch.stack(each).mean(0)


def measure(encoded: Encoded, gaussians: Gaussians) -> Tensor:
    """(clips, MEASURES). Each grows as the clip gets stranger.

    They are the log Mahalanobis distances of the states and of their mean, and how undecided the
    CTC head is, or 0 if there is none.
    """
    states, mask = _states(encoded), encoded.mask
    steps = _mean(_distances(states, gaussians.steps), mask)
    clip = _distances(_mean(states, mask), gaussians.clip)
    entropy = torch.zeros_like(clip)
    if encoded.label_logits is not None:
        logs = encoded.label_logits.float().log_softmax(-1)
        entropy = _mean(-(logs.exp() * logs).nan_to_num().sum(-1, keepdim=True), mask)
    # The mean of a longer clip strays less.
    length = mask.sum(1, keepdim=True).log() / 4
    return torch.cat(
        [(steps + _TINY).log() / 2, (clip + _TINY).log() / 2 + length, entropy.sqrt()], 1
    )


def _states(encoded: Encoded) -> Tensor:
    return encoded.states.float().nan_to_num(0, 0, 0)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _distances(rows: Tensor, gaussian: Tensor) -> Tensor:
    gaussian = gaussian.to(rows.device)
    return ((rows - gaussian[0]) @ gaussian[1:]).square().mean(-1, keepdim=True)


def _gaussian(rows: Tensor) -> Tensor:
    """The fewer the rows, the less their correlations are trusted."""
    rows = rows.double()
    covariance = rows.T.cov(correction=0)
    shrinkage = 0.1 * rows.shape[1] / len(rows)
    covariance += (shrinkage * covariance.diagonal() + _TINY**2).diag()
    whitening = torch.linalg.cholesky(covariance).inverse().T
    return torch.vstack([rows.mean(0), whitening]).float()
