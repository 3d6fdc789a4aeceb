"""The terms of the objective. Each is a sum over the clips of a batch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.signs import length_mask
from signloom.models.network import Encoded
from signloom.text.tokenizer import PAD

PULL_TO_DIAGONAL = 4.0


class _SmoothedCrossEntropy(torch.autograd.Function):
    """As torch's, whose backward pass makes four arrays the size of the logits. This makes one."""

    @staticmethod
    def forward(context: Any, logits: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
        log_probabilities = logits.log_softmax(-1)
        context.save_for_backward(log_probabilities, wanted)
        context.smoothing = smoothing
        own = log_probabilities.gather(1, wanted[:, None]).float().sum()
        return -(1 - smoothing) * own - smoothing * log_probabilities.mean(-1).float().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        log_probabilities, wanted = context.saved_tensors
        gradient = log_probabilities.exp().sub_(context.smoothing / log_probabilities.shape[1])
        gradient[torch.arange(len(wanted), device=wanted.device), wanted] -= 1 - context.smoothing
        return gradient.mul_(scale), None, None


def translation(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """SDDA's Eq. 1. `logits` are those of the unpadded targets."""
    loss: Tensor = _SmoothedCrossEntropy.apply(_wide(logits), targets[targets != PAD], smoothing)
    return loss


def _wide(logits: Tensor) -> Tensor:
    """Float32, but for a CPU's bfloat16: there the size of these arrays bounds a step's speed."""
    return logits if logits.is_cpu else logits.float()


def consistency(clean_logits: Tensor, view_logits: Tensor) -> Tensor:
    """SDDA's Eq. 6: KL(clean ‖ view)."""
    clean, view = clean_logits.float().log_softmax(-1), view_logits.float().log_softmax(-1)
    return (clean.exp() * (clean - view)).sum()


def ctc(logits: Tensor, steps: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and how many clips were left out for having fewer steps than their labels need."""
    counts = (labels != PAD).sum(1)
    repeats = ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] != PAD)).sum(1)
    too_short = counts + repeats > steps
    # CTC's cost grows with the number of classes, so run it on the blank and the clip's own labels
    # alone, renormalised, and add back the probability that this took away.
    own = _log_probabilities(logits, functional.pad(labels, (1, 0), value=PAD))
    first_column = (labels[:, :, None] == labels[:, None]).int().argmax(-1) + 1
    arguments = [own.log_softmax(-1).transpose(0, 1), first_column, steps, counts]
    if logits.is_mps:  # It has no CTC kernel.
        arguments = [argument.cpu() for argument in arguments]
    probabilities, targets, lengths, target_lengths = arguments
    losses = functional.ctc_loss(
        probabilities, targets, lengths, target_lengths, reduction="none", zero_infinity=True
    ).to(logits.device)
    losses = losses - (own.logsumexp(-1) * length_mask(steps, logits.shape[1])).sum(1)
    return (losses * ((counts > 0) & ~too_short)).sum(), too_short.sum()


def alignment(logits: Tensor, steps: Tensor, tokens: Tensor) -> Tensor:
    """Each token must come from some step, likelier one about as far into the clip (IBM model 2).

    Unlike CTC, this lets the words stand in another order than the signs.
    """
    counts = (tokens != PAD).sum(1)
    when = (torch.arange(logits.shape[1], device=steps.device) + 0.5) / steps[:, None]
    where = (torch.arange(tokens.shape[1], device=steps.device) + 0.5) / counts[:, None].clamp(
        min=1
    )
    prior = -PULL_TO_DIAGONAL * (when[:, :, None] - where[:, None]).abs()
    prior = prior.masked_fill(~length_mask(steps, logits.shape[1])[..., None], -torch.inf)
    found = (_log_probabilities(logits, tokens) + prior.log_softmax(1)).logsumexp(1)
    return -(found * (tokens != PAD)).sum()


def _log_probabilities(logits: Tensor, labels: Tensor) -> Tensor:
    """(clips, steps, labels): of each clip's own labels, at each step."""
    columns = labels[:, None].expand(-1, logits.shape[1], -1)
    return _wide(logits).log_softmax(-1).gather(2, columns).float()


class Discriminator(nn.Module):
    """SDDA's Eq. 7: gradient reversal, a mean over time, and two layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, encoded: Encoded, is_original: bool) -> Tensor:
        mask = encoded.mask[..., None]
        pooled = (encoded.states.float() * mask).sum(1) / mask.sum(1)
        reversed_gradient = 2 * pooled.detach() - pooled
        classes = torch.full((len(pooled),), int(is_original), device=pooled.device)
        return functional.cross_entropy(
            self.layers(reversed_gradient).float(), classes, reduction="sum"
        )
