"""From encoded clips to their best sentences, and the evidence for each."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.models.search import Hypothesis
from signloom.text.normalise import meaning_key
from signloom.translation.confidence import Evidence
from signloom.translation.phrases import PhraseList

ALTERNATIVES = 4
ALLOWANCE, ALLOWANCE_FACTOR = 3.0, 5.0
"""A phrase is accepted if its log probability exceeds factor × that of the best free sentence −
allowance. So the less sure the model is of its own sentence, the less likely a phrase may be."""


class Candidates(NamedTuple):
    """What a search found: each is (clips, candidates), best first."""

    log_probability: Tensor
    """-inf in an empty slot."""
    bonus: Tensor
    """What the search added to that, for a phrase."""
    tokens: Tensor
    key: Tensor
    """Equal for two spellings of one sentence."""
    finished: Tensor


def decode(
    model: Model, encoded: list[Encoded], listed: PhraseList | None = None
) -> tuple[list[list[str]], Evidence]:
    """Each clip's best sentences, best first."""
    readings = model.read(encoded)
    sentences = [reading.sentences for reading in readings]
    free, phrases = _candidates(sentences, [reading.hypotheses for reading in readings]), None
    if listed:
        found = _search_phrases(model, encoded, listed)
        known = [[listed.by_tokens[tuple(each.tokens)] for each in own] for own in found]
        sentences = [[phrase.text for phrase in own] for own in known]
        phrases = _candidates(sentences, found, [[each.bonus for each in own] for own in known])
    evidence, shown = choose(free, phrases)
    pairs = zip(sentences, shown.tolist(), strict=True)
    return [[own[index] for index in indices if index >= 0] for own, indices in pairs], evidence


def choose(free: Candidates, phrases: Candidates | None) -> tuple[Evidence, Tensor]:
    """The evidence for each answer, and the candidates to show (clips, 1 + ALTERNATIVES) or -1."""
    numbers = torch.arange((phrases or free).key.shape[1])
    found, order = _ranked(phrases) if phrases else (free, numbers)
    best, scores = found.log_probability[:, 0], found.log_probability + found.bonus
    repeats = (found.key[:, :, None] == found.key[:, None]) & (numbers[:, None] > numbers)
    distinct = ~repeats.any(2) & (scores > -torch.inf)
    # (shown, clips, candidates): True at each clip's first, second, ... distinct sentence.
    places = distinct.cumsum(1) * distinct == torch.arange(1, 2 + ALTERNATIVES)[:, None, None]
    shown = (places * (order + 1)).sum(2).T - 1

    rival = scores.where(found.key != found.key[:, :1], -torch.inf).amax(1) - found.bonus[:, 0]
    if phrases:
        unlisted = ALLOWANCE_FACTOR * free.log_probability[:, 0] - ALLOWANCE
        rival, is_listed = rival.maximum(unlisted), best > unlisted
    else:
        is_listed = torch.ones_like(best, dtype=torch.bool)
    return Evidence(best, found.tokens[:, 0] + 1, rival, found.finished[:, 0], is_listed), shown


def _ranked(phrases: Candidates) -> tuple[Candidates, Tensor]:
    """Best first, and their order.

    A phrase that is far less likely than the likeliest gets at most that one's bonus. Otherwise a
    large bonus could put first a phrase that the model has all but ruled out.
    """
    best, likeliest = phrases.log_probability.max(1, keepdim=True)
    is_close = phrases.log_probability >= ALLOWANCE_FACTOR * best
    bonus = phrases.bonus.where(is_close, phrases.bonus.minimum(phrases.bonus.gather(1, likeliest)))
    order = (phrases.log_probability + bonus).topk(bonus.shape[1]).indices
    return Candidates(*(each.gather(1, order) for each in phrases._replace(bonus=bonus))), order


def _search_phrases(
    model: Model, encoded: list[Encoded], listed: PhraseList
) -> list[list[Hypothesis]]:
    """A few clips at a time, as the beam is wide."""
    clips, found = len(encoded[0].mask), list[list[Hypothesis]]()
    size = max(clips * model.settings.search.beams // listed.search.beams, 1)
    for start in range(0, clips, size):
        some = [each.select(slice(start, start + size)) for each in encoded]
        for reading in model.read(some, listed.search, listed.continuations):
            hypotheses = (each for each in reading.hypotheses if each.finished)
            found.append([each for each in hypotheses if tuple(each.tokens) in listed.by_tokens])
    return found


def _candidates(
    sentences: Sequence[Sequence[str]],
    hypotheses: Sequence[Sequence[Hypothesis]],
    bonuses: Sequence[Sequence[float]] | None = None,
) -> Candidates:
    keys: dict[str, int] = {}
    rows, width = [], max(1, *map(len, sentences))
    for clip, (texts, own) in enumerate(zip(sentences, hypotheses, strict=True)):
        row = [(-torch.inf, 0.0, 0, -1, True)] * width
        for slot, (text, each) in enumerate(zip(texts, own, strict=True)):
            bonus = bonuses[clip][slot] if bonuses else 0
            key = keys.setdefault(meaning_key(text), len(keys))
            row[slot] = each.log_probability - bonus, bonus, len(each.tokens), key, each.finished
        rows.append(row)
    log_probability, bonus_column, tokens, key_column, finished = torch.tensor(rows).unbind(2)
    return Candidates(log_probability, bonus_column, tokens, key_column.long(), finished > 0)
