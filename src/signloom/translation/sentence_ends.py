"""Where sentences end in signing that has no pauses, from the signs that the CTC head spots.

Some signs tend to end a sentence and others to start one. A logistic regression learns that from
the training clips' labels, joined end to end and misread as a new signer's would be.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signloom.text.tokenizer import PAD
from signloom.translation.activity import first

CONTEXT = (-2, -1, 0, 1)
"""The signs that decide whether sign 0 is a sentence's last. Looking further would delay it."""
POSITIONS = 48
"""It also counts how many signs the sentence has so far, up to this many."""
SURE = 0.8
"""Signing that may still be a single sentence is only cut where an end is this probable."""
_MISSED, _MISREAD, _ADDED = 0.1, 0.04, 0.04
_LEAST_SIGNS, _MOST_SIGNS = 4000, 60_000
_PRIOR_SPREAD = 1.0


class SentenceEnds(NamedTuple):
    labels: Tensor
    """(labels, CONTEXT) log odds."""
    positions: Tensor
    """(POSITIONS,) log odds."""


def first_end(label_logits: Tensor, mask: Tensor, ends: SentenceEnds, overdue: Tensor) -> Tensor:
    """The step at which the first sentence ends, between two signs, or 0 if it may go on.

    `label_logits` (steps, labels) begin with the sentence. It is `overdue` once it is longer than
    a sentence can be.
    """
    signs = _sign_steps(label_logits.argmax(1).where(mask, PAD)).float()
    posteriors = label_logits.softmax(1) * (torch.arange(label_logits.shape[1]) != PAD)
    totals = signs @ posteriors.sum(1, keepdim=True)
    votes = signs @ (posteriors @ ends.labels) / totals.clamp(min=1e-6)
    count = signs.shape[0]
    votes = functional.pad(votes, (0, 0, -CONTEXT[0], CONTEXT[-1]))
    log_odds = ends.positions[torch.arange(count).clamp(max=POSITIONS - 1)]
    for column in range(len(CONTEXT)):
        log_odds = log_odds + votes[column : column + count, column]
    following = functional.pad(signs[1:], (0, 0, 0, 1))
    hazards = log_odds.sigmoid() * following.amax(1)

    # The likeliest place among those that make an end more probable than not.
    goes_on = functional.pad(torch.log1p(-0.999 * hazards).cumsum(0), (1, 0))[:-1].exp()
    last = (torch.arange(count) == (hazards * goes_on * (goes_on > 0.5)).argmax()).float()
    between = (count - first((last @ signs).flip(0)) + first(last @ following)) / 2
    return between * (hazards.max() > torch.where(overdue, 0, SURE))


def _sign_steps(path: Tensor) -> Tensor:
    """(signs, steps): the steps of each sign on a CTC path. The spare rows are empty."""
    begins = (path != PAD) & (path != functional.pad(path, (1, 0), value=PAD)[:-1])
    return begins.cumsum(0) * (path != PAD) == torch.arange(1, path.shape[0] + 1)[:, None]


def fit(sentences: Sequence[Sequence[int]], size: int, prior: SentenceEnds | None) -> SentenceEnds:
    """From each training clip's labels, of which there are `size` kinds."""
    from scipy import optimize, sparse, special

    labels, positions, is_last = _joined(sentences)
    columns = [len(CONTEXT) * np.roll(labels, -offset) + n for n, offset in enumerate(CONTEXT)]
    columns.append(len(CONTEXT) * size + np.minimum(positions, POSITIONS - 1))
    # Signs before a sentence's start are not at hand when its end is sought.
    known = np.stack([positions + offset >= 0 for offset in (*CONTEXT, 0)], 1)
    design = sparse.csr_array(
        (known.ravel() * 1.0, np.stack(columns, 1).ravel(), np.arange(0, known.size + 1, 5)),
        shape=(len(labels), len(CONTEXT) * size + POSITIONS),
    )
    centre = np.zeros(design.shape[1])
    centre[-POSITIONS:] = special.logit(is_last.mean().clip(0.01, 0.99))
    if prior:
        centre[: prior.labels.numel()], centre[-POSITIONS:] = prior.labels.ravel(), prior.positions

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, shift = design @ weights, (weights - centre) / _PRIOR_SPREAD
        value = (np.logaddexp(0, log_odds) - is_last * log_odds).sum() + shift @ shift / 2
        return value, design.T @ (special.expit(log_odds) - is_last) + shift / _PRIOR_SPREAD

    found = optimize.minimize(loss, centre, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    weights = torch.from_numpy(found.x).float()
    return SentenceEnds(weights[:-POSITIONS].view(size, -1).clone(), weights[-POSITIONS:].clone())


def _joined(sentences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stream of labels, each one's position in its sentence, and whether it is the last."""
    rng, every = np.random.default_rng(0), np.concatenate(sentences)
    wanted = min(max(len(every), _LEAST_SIGNS), _MOST_SIGNS)
    order = np.resize(rng.permutation(len(sentences)), wanted * len(sentences) // len(every))
    chosen = [sentences[index] for index in rng.permutation(order)]
    labels = np.concatenate(chosen)
    owners = np.repeat(np.arange(len(chosen)), [len(each) for each in chosen])
    copies = rng.choice(3, len(labels), p=[_MISSED, 1 - _MISSED - _ADDED, _ADDED])
    wrong = np.repeat(np.where(copies == 2, 0.5, _MISREAD), copies)
    labels, owners = np.repeat(labels, copies), np.repeat(owners, copies)
    labels = np.where(rng.random(len(labels)) < wrong, rng.choice(every, len(labels)), labels)
    positions = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return labels, positions, np.diff(owners, append=-1) != 0
