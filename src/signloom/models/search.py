"""Batched beam search. A beam of one is greedy search.

Its step, `advance`, is a pure function of tensors, which an exported model shares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from signloom.models.network import Decoder, Encoded
from signloom.settings import Settings
from signloom.text.tokenizer import BOS, EOS, PAD, SPECIAL_TOKENS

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


class Search(NamedTuple):
    """A search in progress. Tokens are (clips, beams, places) and padded; -inf is an empty beam."""

    tokens: Tensor
    log_probabilities: Tensor
    """(clips, beams). All are -inf once the clip's search is over."""
    found_tokens: Tensor
    found_log_probabilities: Tensor
    found_scores: Tensor
    """(clips, beams), best first."""
    finished: Tensor
    """(clips,). Where it stays False, the one sentence found was cut off at the length limit."""

    @classmethod
    def start(cls, clips: int, beams: int, most_tokens: int, device: torch.device) -> Self:
        tokens = torch.full((clips, beams, most_tokens + 1), PAD, device=device)
        empty = torch.full((clips, beams), -torch.inf, device=device)
        first = functional.pad(empty[:, 1:], (1, 0))
        return cls(tokens, first, tokens, empty, empty, tokens[:, 0, 0] != PAD)


class Step(NamedTuple):
    search: Search
    parents: Tensor
    """(clips, beams): the beam that each one continues."""
    tokens: Tensor
    """(clips, beams): the token that it adds."""
    is_open: Tensor
    """(clips,)"""


def advance(
    search: Search, following: Tensor, step: Tensor, settings: SearchSettings, longest: int
) -> Step:
    """Add a token to beams that have `step` of them.

    `following` is (clips, beams, vocabulary): the log probabilities of the next token.
    Length is rewarded only up to `longest` tokens, or a sentence that repeats itself would win.
    """
    _, beams, places = search.tokens.shape
    so_far, is_last = search.log_probabilities, step == places - 1
    totals = following[..., SPECIAL_TOKENS:] + so_far[..., None]
    best, choices = totals.flatten(1).topk(beams)
    parents, added = choices // totals.shape[2], choices % totals.shape[2] + SPECIAL_TOKENS

    # A sentence may end where ending ranks among the best ways to go on.
    ended = following[..., EOS] + so_far
    may_end = (ended >= best[:, -1:]) & (ended > -torch.inf) & (step > 0)
    finished = search.finished | may_end.any(1)
    is_cut_off = (is_last & ~finished)[:, None] & (torch.arange(beams, device=step.device) == 0)
    ended = ended.where(may_end, so_far.where(is_cut_off, -torch.inf))
    divisor = (step.clamp(max=longest) + 1.0) ** settings.length_penalty
    scores, order = torch.cat([search.found_scores, ended / divisor], 1).topk(beams)
    found_tokens = _rows(torch.cat([search.found_tokens, search.tokens], 1), order)
    found = torch.cat([search.found_log_probabilities, ended], 1).gather(1, order)

    # Search on until the beam is full of sentences, and one of them beats the best unfinished.
    unfinished = best[:, 0] / divisor
    is_open = ~finished | ((scores[:, -1] == -torch.inf) & (unfinished > -torch.inf))
    is_open = (is_open | (unfinished > scores[:, 0]) if beams > 1 else is_open) & ~is_last
    is_new = torch.arange(places, device=step.device) == step
    tokens = added[..., None].where(is_new, _rows(search.tokens, parents))
    going = best.where(is_open[:, None], -torch.inf)
    return Step(
        Search(tokens, going, found_tokens, found, scores, finished), parents, added, is_open
    )


def beam_search(
    decoders: Sequence[Decoder],
    memories: Sequence[Encoded],
    settings: SearchSettings,
    most_tokens: int,
    continuations: Continuations | None = None,
    longest: int | None = None,
) -> list[list[Hypothesis]]:
    """For each clip, up to `beams` hypotheses, best first, by the networks' mean probability."""
    clips, beams, device = len(memories[0].mask), settings.beams, memories[0].mask.device
    states = [each.start(own, beams) for each, own in zip(decoders, memories, strict=True)]
    search, active = Search.start(clips, beams, most_tokens, device), list(range(clips))
    tokens = torch.full((clips, beams), BOS, device=device)
    found, longest = dict[int, list[Hypothesis]](), longest or most_tokens
    for count, step in enumerate(torch.arange(most_tokens + 1, device=device)):
        following = log_mean([state.step(tokens.flatten()) for state in states])
        if continuations is not None:
            following = _only(following, search.tokens[..., :count].flatten(0, 1), continuations)
        following = following.unflatten(0, (-1, beams))
        search, parents, tokens, is_open = advance(search, following, step, settings, longest)
        rows = parents + torch.arange(0, parents.numel(), beams, device=device)[:, None]
        flags, kept = is_open.tolist(), None
        if not all(flags):
            over = [clip for clip, flag in zip(active, flags, strict=True) if not flag]
            found.update(zip(over, _hypotheses(search, ~is_open, count), strict=True))
            if not (active := [clip for clip in active if clip not in found]):
                break
            kept = is_open.nonzero()[:, 0]
            search, rows, tokens = Search(*(x[kept] for x in search)), rows[kept], tokens[kept]
        for state in states:
            state.select(rows.flatten(), kept)
    return [found[clip] for clip in range(clips)]


def log_mean(logits: list[Tensor]) -> Tensor:
    """The log of the networks' mean probabilities."""
    each = [own.float().log_softmax(-1) for own in logits]
    return torch.stack(each).logsumexp(0) - math.log(len(each)) if each[1:] else each[0]


def _only(following: Tensor, beginnings: Tensor, continuations: Continuations) -> Tensor:
    """Rule out each row's tokens but those that continue its beginning, and add their bonuses."""
    size, added = following.shape[1], torch.full_like(following, -torch.inf)
    bonuses = {
        row * size + token: bonus
        for row, beginning in enumerate(beginnings.tolist())
        for token, bonus in continuations.get(tuple(beginning), {}).items()
    }
    added.view(-1)[list(bonuses)] = added.new_tensor(list(bonuses.values()))
    return following + added


def _hypotheses(search: Search, clips: Tensor, longest: int) -> list[list[Hypothesis]]:
    columns = search.found_tokens[..., :longest], search.found_log_probabilities, search.finished
    return [
        [
            Hypothesis(unpadded(tokens), total, finished)
            for beam, (tokens, total) in enumerate(zip(sentences, totals, strict=True))
            if beam == 0 or total > -math.inf
        ]
        for sentences, totals, finished in zip(*(x[clips].tolist() for x in columns), strict=True)
    ]


def _rows(tokens: Tensor, beams: Tensor) -> Tensor:
    return tokens.gather(1, beams[..., None].expand(-1, -1, tokens.shape[2]))


def unpadded(tokens: list[int]) -> list[int]:
    return [token for token in tokens if token != PAD]
