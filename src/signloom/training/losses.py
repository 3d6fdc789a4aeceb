"""The terms of the objective. Each is a sum over the clips of a batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.signs import length_mask
from signloom.models.network import Encoded
from signloom.text.tokenizer import PAD


def translation(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """SDDA's Eq. 1. `logits` are those of the unpadded targets."""
    wanted = targets[targets != PAD]
    return functional.cross_entropy(logits, wanted, reduction="sum", label_smoothing=smoothing)


def consistency(clean_logits: Tensor, view_logits: Tensor) -> Tensor:
    """SDDA's Eq. 6: KL(clean ‖ view)."""
    clean, view = clean_logits.log_softmax(-1), view_logits.log_softmax(-1)
    return (clean.exp() * (clean - view)).sum()


def ctc(logits: Tensor, steps: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and how many clips were left out for having fewer steps than their labels need."""
    counts = (labels != PAD).sum(1)
    repeats = ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] != PAD)).sum(1)
    too_short = counts + repeats > steps
    # CTC's cost grows with the number of classes, so run it on the blank and the clip's own labels
    # alone, renormalised, and add back the probability that this took away.
    columns = functional.pad(labels, (1, 0), value=PAD)[:, None].expand(-1, logits.shape[1], -1)
    own = logits.float().log_softmax(-1).gather(2, columns)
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
