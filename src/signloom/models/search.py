"""Batched beam search. A beam of one is greedy search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from signloom.models.network import Decoder, Encoded
from signloom.settings import Settings
from signloom.text.tokenizer import BOS, EOS, PAD, UNKNOWN

type Continuations = Mapping[tuple[int, ...], Mapping[int, float]]
"""For a search among given sentences: the tokens that may follow each beginning, each with a bonus
that is added to its log probability."""


class SearchSettings(Settings):
    beams: PositiveInt = 5
    length_penalty: NonNegativeFloat = 1.0
    """Finished sentences are ranked by log probability / length to this power."""
    gloss_penalty: NonNegativeFloat = 0.0
    """What each recognised gloss costs. Labels that cover whole signs flicker between them."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    log_probability: float
    finished: bool
    """False if it was cut off at the length limit."""

    def score(self, length_penalty: float) -> float:
        return float(self.log_probability / (len(self.tokens) + 1) ** length_penalty)


def beam_search(
    decoders: Sequence[Decoder],
    memories: Sequence[Encoded],
    settings: SearchSettings,
    most_tokens: int,
    continuations: Continuations | None = None,
) -> list[list[Hypothesis]]:
    """For each clip, up to `beams` hypotheses, best first, by the networks' mean probability."""
    beams, device = settings.beams, memories[0].mask.device
    found: list[list[Hypothesis]] = [[] for _ in range(len(memories[0].mask))]
    active = list(range(len(found)))
    states = [each.start(own, beams) for each, own in zip(decoders, memories, strict=True)]
    tokens = torch.full((len(active) * beams, 1), BOS, device=device)
    scores = torch.full((len(active), beams), -torch.inf, device=device)
    scores[:, 0] = 0
    for step in range(most_tokens + 1):
        log_probabilities = _log_mean([state.step(tokens[:, -1]) for state in states])
        log_probabilities[:, [PAD, BOS, UNKNOWN] + [EOS] * (step == 0)] = -torch.inf
        if continuations is not None:
            log_probabilities = _only(log_probabilities, tokens, continuations)
        ended = scores + log_probabilities[:, EOS].view_as(scores)
        log_probabilities[:, EOS] = -torch.inf
        size = log_probabilities.shape[1]
        totals = (log_probabilities + scores.view(-1, 1)).view(len(active), -1)
        best, choices = totals.topk(beams)

        # A sentence may end where ending ranks among the best ways to go on.
        may_end = (ended >= best[:, -1:]) & ended.isfinite()
        for row, beam in may_end.nonzero().tolist():
            sentence = tokens[row * beams + beam, 1:].tolist()
            found[active[row]].append(Hypothesis(sentence, float(ended[row, beam]), True))
        if step == most_tokens:
            for row, clip in enumerate(active):
                cut_off = Hypothesis(tokens[row * beams, 1:].tolist(), float(scores[row, 0]), False)
                found[clip] = found[clip] or [cut_off]
            break

        hopes = (best[:, 0] / (step + 1) ** settings.length_penalty).tolist()
        going = [row for row, clip in enumerate(active) if _open(found[clip], hopes[row], settings)]
        if not going:
            break
        kept = torch.tensor(going, device=device)
        rows = (choices[kept] // size + kept[:, None] * beams).flatten()
        for state in states:
            state.select(rows, kept if len(going) < len(active) else None)
        tokens = torch.cat([tokens[rows], (choices[kept] % size).view(-1, 1)], 1)
        scores, active = best[kept], [active[row] for row in going]
    return [
        sorted(hypotheses, key=lambda h: -h.score(settings.length_penalty))[:beams]
        for hypotheses in found
    ]


def best_paths(encoded: Sequence[Encoded], penalty: float) -> list[Hypothesis]:
    """Each clip's labels along its likeliest CTC path, where starting a label costs `penalty`."""
    logits = [each.label_logits for each in encoded if each.label_logits is not None]
    # Plain CTC's networks put their spikes at different steps, so their mean would be blank.
    scores = torch.stack(
        [own.float().log_softmax(-1) for own in (logits if penalty else logits[:1])]
    )
    scores = scores.mean(0).log_softmax(-1).cpu()
    mask, cost = encoded[0].mask.cpu(), penalty * (torch.arange(scores.shape[2]) != PAD)
    totals, leaders, switches = -cost.expand_as(scores[:, 0]), [], []
    for emissions in (scores * mask[..., None]).unbind(1):
        best, leader = totals.max(1, keepdim=True)
        leaders.append(leader)
        switches.append(best - cost > totals)
        totals = totals.maximum(best - cost) + emissions
    path = [totals.argmax(1, keepdim=True)]
    for leader, switched in zip(leaders[:0:-1], switches[:0:-1], strict=True):
        path.append(leader.where(switched.gather(1, path[-1]), path[-1]))
    paths = torch.cat(path[::-1], 1)
    totals = (scores.gather(2, paths[..., None])[..., 0] * mask).sum(1)
    return [
        Hypothesis([label for label, _ in groupby(own) if label != PAD], total, True)
        for own, total in zip(paths.masked_fill(~mask, PAD).tolist(), totals.tolist(), strict=True)
    ]


def _log_mean(logits: list[Tensor]) -> Tensor:
    each = [own.float().log_softmax(-1) for own in logits]
    return torch.stack(each).logsumexp(0) - math.log(len(each)) if each[1:] else each[0]


def _only(log_probabilities: Tensor, tokens: Tensor, continuations: Continuations) -> Tensor:
    size, added = log_probabilities.shape[1], torch.full_like(log_probabilities, -torch.inf)
    bonuses = {
        row * size + token: bonus
        for row, beginning in enumerate(tokens[:, 1:].tolist())
        for token, bonus in continuations.get(tuple(beginning), {}).items()
    }
    added.view(-1)[list(bonuses)] = added.new_tensor(list(bonuses.values()))
    return log_probabilities + added


def _open(found: list[Hypothesis], hope: float, settings: SearchSettings) -> bool:
    """Search on until the beam is full of sentences, and one of them beats the best unfinished."""
    if len(found) < settings.beams:
        return not found or hope != -math.inf
    return settings.beams > 1 and hope > max(h.score(settings.length_penalty) for h in found)
