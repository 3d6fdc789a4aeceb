"""The likeliest CTC path through the encoder's labels. An exported model shares its steps."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from signloom.models.network import Encoded
from signloom.models.search import Hypothesis, unpadded
from signloom.text.tokenizer import PAD


def best_paths(encoded: Sequence[Encoded], penalty: float) -> list[Hypothesis]:
    """Each clip's labels along its likeliest CTC path, where starting a label costs `penalty`."""
    scores, mask = label_scores(encoded, penalty).cpu(), encoded[0].mask.cpu()
    costs = label_costs(scores.shape[2], penalty)
    totals, choices = -costs.expand_as(scores[:, 0]), []
    for emissions in scores.unbind(1):
        totals, leader, switched = advance_labels(totals, emissions, costs)
        choices.append((leader, switched))
    path = [totals.argmax(1, keepdim=True)]
    for leader, switched in choices[:0:-1]:
        path.append(leader.where(switched.gather(1, path[-1]), path[-1]))
    labels, sums = (each.tolist() for each in collapsed(torch.cat(path[::-1], 1), scores, mask))
    return [Hypothesis(unpadded(own), total, True) for own, total in zip(labels, sums, strict=True)]


def label_scores(encoded: Sequence[Encoded], penalty: float) -> Tensor:
    """(clips, steps, labels): log probabilities, and 0 in the padding."""
    logits = [each.label_logits for each in encoded if each.label_logits is not None]
    # Plain CTC's networks put their spikes at different steps, so their mean would be blank.
    each = [own.float().log_softmax(-1) for own in (logits if penalty else logits[:1])]
    return torch.stack(each).mean(0).log_softmax(-1) * encoded[0].mask[..., None]


def label_costs(labels: int, penalty: float) -> Tensor:
    return penalty * (torch.arange(labels) != PAD)


def advance_labels(totals: Tensor, emissions: Tensor, costs: Tensor) -> tuple[Tensor, ...]:
    """From the (clips, labels) totals of the best paths that end in each label: the next totals,
    the leading label, and whether each label's path now comes from the leader's."""
    best, leader = totals.max(1, keepdim=True)
    return totals.maximum(best - costs) + emissions, leader, best - costs > totals


def collapsed(paths: Tensor, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """(clips, steps) paths with PAD in place of repeats, and their log probabilities."""
    is_new = paths != functional.pad(paths, (1, 0), value=PAD)[:, :-1]
    return paths.where(is_new & mask, PAD), scores.gather(2, paths[..., None]).sum((1, 2))
