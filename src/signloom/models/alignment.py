"""Forced alignment: where in a clip each of its labels lies, by the best CTC path."""

import torch
from torch import Tensor
from torch.nn import functional

from signloom.text.tokenizer import PAD


def align(log_probabilities: Tensor, steps: Tensor, labels: Tensor) -> Tensor:
    """(clips, labels, 2): each label's first step, and the step after its last.

    `log_probabilities` is (clips, steps, vocabulary) with PAD as the blank, `steps` (clips,)
    counts each clip's real steps, and `labels` (clips, labels) is padded with PAD. Padding gets
    the empty span at the clip's end. Labels that cannot fit in their clip share it evenly.
    """
    counts = (labels != PAD).sum(1)
    # A path walks through the states blank, first label, blank, second label, ..., blank.
    states = functional.pad(labels[..., None], (1, 0), value=PAD).flatten(1)
    states = functional.pad(states, (0, 1), value=PAD)
    emissions = log_probabilities.float().gather(
        2, states[:, None].expand(-1, log_probabilities.shape[1], -1)
    )
    path, possible = _best_path(emissions, states, steps, 2 * counts)

    numbers = torch.arange(labels.shape[1], device=labels.device)
    real = torch.arange(path.shape[1], device=path.device) < steps[:, None]
    ends = 2 * numbers[:, None] + torch.arange(1, 3, device=labels.device)
    spans = ((path[:, None, None] < ends[..., None]) & real[:, None, None]).sum(-1)
    even = torch.stack([numbers, numbers + 1], -1) * steps[:, None, None]
    even = (even // counts.clamp(min=1)[:, None, None]).minimum(steps[:, None, None])
    return torch.where(possible[:, None, None], spans, even)


def cuts(spans: Tensor, labels: Tensor, steps: Tensor) -> Tensor:
    """(clips, labels + 1), in steps: label i lasts from cut i to cut i + 1.

    CTC marks a sign with a step or two, so neighbours share the blanks between them. The first
    cut is 0, and those from the last label's end on are the clip's length.
    """
    between = (spans[:, :-1, 1] + spans[:, 1:, 0]) / 2
    last = steps[:, None].to(between.dtype)
    between = torch.where(labels[:, 1:] != PAD, between, last)
    return torch.cat([torch.zeros_like(last), between, last], 1)


def _best_path(
    emissions: Tensor, states: Tensor, steps: Tensor, last: Tensor
) -> tuple[Tensor, Tensor]:
    """Viterbi. The state at each step (clips, steps), and whether any path reaches the end."""
    size = states.shape[1]
    may_skip = states != functional.pad(states, (2, 0), value=PAD)[:, :size]
    scores = torch.full_like(emissions[:, 0], -torch.inf)
    scores[:, 0] = 0
    moves = []
    for step, emission in enumerate(emissions.unbind(1)):
        before = functional.pad(scores, (2, 0), value=-torch.inf)
        skipping = before[:, :size].where(may_skip, -torch.inf)
        best, move = torch.stack([scores, before[:, 1:-1], skipping], -1).max(-1)
        real = (step < steps)[:, None]
        scores = torch.where(real, best + emission, scores)
        moves.append(move * real)

    endings = torch.stack([last, (last - 1).clamp(min=0)], 1)
    score, ending = scores.gather(1, endings).max(1, keepdim=True)
    path = [endings.gather(1, ending)]
    for move in moves[:0:-1]:
        path.append(path[-1] - move.gather(1, path[-1]))
    return torch.cat(path[::-1], 1), score[:, 0].isfinite()
