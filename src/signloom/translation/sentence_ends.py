"""Where sentences end in signing that has no pauses, from the CTC head's label posteriors.

A hidden semi-Markov model reads the steps as signs, and the signs as sentences. Its grammar is
counted on the training labels: which sign comes first, second and so on, and which comes last.
All the readings are summed, so one misread sign seldom moves an end.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from signloom.text.tokenizer import PAD
from signloom.translation.activity import first

MOST_POSITIONS = 40
FOLLOWING_SENTENCES = 4
SURE = 0.99
"""Signing that may still be one sentence, with a pause to come, is cut at this probability."""
CANDIDATES = 48
"""The labels that are considered in one stretch of signing."""
SIGN_LOG_SPREAD = 0.7
"""A sign's duration is taken to be log-normal."""
MISREAD = 0.01
"""The least posterior of any label."""
STEPS_AS_ONE = 2
"""Neighbouring steps see the same frames, so together they are less evidence than their number."""
UNUSUAL = 0.02
"""The probability that a sign or an end does not follow the training sentences."""
_SMOOTHING = 5
_NEVER = -1e9


def count(sentences: Sequence[Sequence[int]], labels: int, before: Tensor | None) -> Tensor:
    """(labels, positions, 2): how often a sentence goes on after a label there, and ends.

    They are added to the counts of `before`, whose vocabulary may be smaller.
    """
    before = torch.zeros(0, 0, 2) if before is None else before
    positions = max(min(max(map(len, sentences)) + 1, MOST_POSITIONS), before.shape[1])
    seen = [
        (label, min(position, positions - 1), position == len(sentence) - 1)
        for sentence in sentences
        for position, label in enumerate(sentence)
    ]
    counts = functional.pad(before, (0, 0, 0, positions - before.shape[1], 0, labels - len(before)))
    return counts.index_put(tuple(torch.tensor(seen).T), torch.tensor(1.0), accumulate=True)


def grammar(counts: Tensor) -> Tensor:
    """In the shape of the counts: the weight of each label and outcome at each position."""
    by_label, by_position = counts.sum(1, keepdim=True), counts.sum(0, keepdim=True)
    anywhere = _smoothed(by_label.sum(2), 1 / counts.shape[0], 0)
    labels = _smoothed(counts.sum(2), anywhere, 0).lerp(anywhere, UNUSUAL)
    # The label and the position are taken to be independent evidence of an end.
    overall = _smoothed(by_label.sum(0, keepdim=True), 0.5, 2)
    outcomes = _smoothed(by_label, overall, 2) * _smoothed(by_position, overall, 2) / overall
    outcomes = (outcomes / outcomes.sum(2, keepdim=True)).lerp(overall, UNUSUAL)
    # The posteriors already hold how common a label is.
    return (labels / anywhere)[..., None] * outcomes


def first_end(
    posteriors: Tensor, mask: Tensor, grammar: Tensor, sign_steps: float, overdue: Tensor
) -> Tensor:
    """The steps in the first sentence, or 0 if it may go on.

    `posteriors` (steps, labels) begin with the sentence. It is `overdue` once it is longer than any
    training clip, and then one more sign and even odds will do. `sign_steps`
    is how long a typical sign lasts.

    All scores are log probabilities, by the moments between the steps.
    """
    goes_on, ends = _signs(posteriors * mask[:, None], grammar, sign_steps)
    moments = torch.arange(mask.shape[0] + 1)
    at_start, at_end = _NEVER * (moments != 0), _NEVER * (moments != mask.sum())

    reached, endings, unfinished = at_start, [], []
    for inner, last in zip(goes_on, ends, strict=True):
        endings.append((reached[:, None] + last).logsumexp(0))
        reached = (reached[:, None] + inner).logsumexp(0)
        unfinished.append(reached + at_end)
    first_sentence = torch.stack(endings).logsumexp(0)

    # Backwards: all that follows a moment if a sentence starts there, and if one has just begun.
    following = after_sentence = after_sign = at_end
    for _ in range(FOLLOWING_SENTENCES):
        after_sentence, following = following, at_end
        for inner, last in zip(goes_on[::-1], ends[::-1], strict=True):
            onwards = _add((inner + following).logsumexp(1), (last + after_sentence).logsumexp(1))
            after_sign, following = following, _add(at_end, onwards)

    # Hands that come to rest can look like one more sign, so it takes two to show a new sentence.
    two_signs = (goes_on[0] + after_sign + _NEVER * (at_end == 0)).logsumexp(1)
    shown = _add(two_signs, (ends[0] + after_sentence).logsumexp(1))
    shown = torch.where(overdue, following + _NEVER * (at_end == 0), shown)
    total = torch.cat([*unfinished, first_sentence + following]).logsumexp(0)
    cuts = (first_sentence + shown - total).exp()
    middle = first(cuts.cumsum(0) > cuts.sum() / 2)
    return middle * (cuts.sum() > torch.where(overdue, 0.5, SURE))


def _signs(
    posteriors: Tensor, grammar: Tensor, sign_steps: float
) -> tuple[list[Tensor], list[Tensor]]:
    """For each position, (from, to) scores of a sign after which the sentence goes on or ends."""
    mass = posteriors.sum(0) * (torch.arange(posteriors.shape[1]) != PAD)
    labels = mass.topk(min(CANDIDATES, grammar.shape[0] - 1)).indices
    own = posteriors[:, labels]

    def between(values: Tensor) -> Tensor:
        sums = functional.pad(values, (0, 0, 1, 0)).cumsum(0)
        return sums[None] - sums[:, None]

    # A blank fits any sign, but a sign must show at some step.
    fits = between((own + posteriors[:, PAD, None] + MISREAD).log()) / STEPS_AS_ONE
    fits = fits + between(own).clamp(MISREAD, 1).log()
    best = fits.amax(2, keepdim=True)
    scores = ((fits - best).exp() @ grammar[labels].flatten(1)).log() + best

    steps = between(torch.ones_like(own[:, :1]))
    logs = steps.clamp(min=1).log()
    deviations = (logs - math.log(sign_steps)) / SIGN_LOG_SPREAD
    lasting = -deviations.square() / 2 - logs - math.log(SIGN_LOG_SPREAD * math.tau**0.5)
    each = (scores + lasting).where(steps > 0, _NEVER).permute(2, 0, 1).contiguous().unbind()
    return list(each[::2]), list(each[1::2])


def _add(one: Tensor, other: Tensor) -> Tensor:
    return torch.stack([one, other]).logsumexp(0)


def _smoothed(counts: Tensor, prior: Tensor | float, dim: int) -> Tensor:
    return (counts + _SMOOTHING * prior) / (counts.sum(dim, keepdim=True) + _SMOOTHING)
