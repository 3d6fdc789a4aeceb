"""Signformer's two kinds of attention. Both change the scores, which a fused kernel hides."""

import torch
from torch import Tensor, nn

from signloom.models.layers import Attention, Dropout
from signloom.models.packing import AS_IS, Packing
from signloom.tensors import full_precision

QUERY_WINDOW = 7
ANCHORS = range(-3, 2)
"""The frames that gloss attention samples before its offsets move them, from the query's own."""


class ContextualPositions(nn.Module):
    """CoPE (Golovneva et al. 2024): a key's position is a soft count of the keys from it onward."""

    def __init__(self, heads: int, head_width: int, furthest: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.zeros(heads, head_width, furthest + 1))

    def forward(self, queries: Tensor, scores: Tensor) -> Tensor:
        """What to add to the scores. A key that is scored -inf does not count."""
        embeddings = self.embeddings[..., : scores.shape[-1] + 1]
        last = embeddings.shape[-1] - 1
        counts = scores.sigmoid().flip(-1).cumsum(-1).flip(-1).clamp(max=last)
        return sample(queries @ embeddings, *neighbours(counts, last))


def neighbours(places: Tensor, last: Tensor | int) -> tuple[Tensor, Tensor]:
    """For fractional places from 0 to `last`: the two indices around each, and their shares."""
    below = places.long()
    beyond = places - below
    indices = torch.cat([below, below + (below < last)], -1)
    return indices, torch.cat([1 - beyond, beyond], -1)


def sample(values: Tensor, indices: Tensor, shares: Tensor) -> Tensor:
    """Linear interpolation along the last axis."""
    below, above = (values.gather(-1, indices) * shares).chunk(2, -1)
    return below + above


class FullAttention(Attention):
    """Attention with dropout on its weights, and with CoPE if `cope_positions` is not 0."""

    def __init__(self, width: int, heads: int, dropout: float, cope_positions: int = 0) -> None:
        super().__init__(width, heads)
        self.dropout = Dropout(dropout)
        self.cope = None
        if cope_positions:
            self.cope = ContextualPositions(heads, width // heads, cope_positions)

    def forward(
        self, states: Tensor, keys_and_values: Tensor, bias: Tensor | None, packing: Packing = AS_IS
    ) -> Tensor:
        queries = self.split(packing.unpack(self.query(states))).float()
        with full_precision(states.device):
            keys, values = keys_and_values.float()
            scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
            mixed = self.weights(queries, scores if bias is None else scores + bias) @ values
        return self.joined(mixed, packing)

    def split(self, states: Tensor) -> Tensor:
        """(clips, heads, steps, head width)"""
        heads: Tensor = states.unflatten(-1, (self.heads, -1)).transpose(1, 2)
        return heads

    def weights(self, queries: Tensor, scores: Tensor) -> Tensor:
        if self.cope is not None:
            scores = scores + self.cope(queries, scores)
        weights: Tensor = self.dropout(scores.softmax(-1))
        return weights

    def joined(self, mixed: Tensor, packing: Packing) -> Tensor:
        out: Tensor = self.out(packing.pack(mixed.transpose(1, 2).flatten(2)))
        return out


class GlossAttention(FullAttention):
    """Each head of each frame attends to five places near it, which it moves by learned offsets."""

    def __init__(self, width: int, heads: int, dropout: float, cope: bool) -> None:
        super().__init__(width, heads, dropout, len(ANCHORS) * cope)
        self.importance = nn.Linear(width, 1)
        self.offsets = nn.Linear(width, heads * len(ANCHORS))

    def forward(self, rows: Tensor, mask: Tensor, packing: Packing) -> Tensor:  # type: ignore[override]
        queries = self._pooled_queries(rows, mask, packing)
        indices, shares = self._places(queries, mask)
        both = packing.unpack(self.key_value(rows)).chunk(2, -1)
        queries, keys, values = (self.split(x).contiguous() for x in (queries, *both))
        queries = queries * queries.shape[-1] ** -0.5
        # Interpolation is linear, so it can be done on the scores and the weights, which are
        # single numbers. That is far cheaper than gathering whole keys and values.
        scores = queries @ keys.mT
        weights = self.weights(queries, sample(scores, indices, shares)).tile(2) * shares
        spread = torch.zeros_like(scores).scatter_add_(-1, indices, weights.to(scores.dtype))
        return self.joined(spread @ values, packing)

    def _pooled_queries(self, rows: Tensor, mask: Tensor, packing: Packing) -> Tensor:
        """(clips, frames, width): a weighted mean of the queries around each frame."""
        queries = self.query(rows)
        frames = torch.arange(mask.shape[1], device=mask.device)
        distances = (frames[:, None] - frames).abs()
        # A frame of padding keeps itself, so that its window is never empty.
        window = (distances <= QUERY_WINDOW // 2) & mask[:, None] | (distances == 0)
        scores = torch.where(window, packing.unpack(self.importance(queries)).mT, -torch.inf)
        return scores.softmax(-1) @ packing.unpack(queries)

    def _places(self, queries: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The `neighbours` of (clips, heads, frames, anchors) places, none outside its clip."""
        offsets = self.split(self.offsets(queries)).contiguous().float()
        frames = torch.arange(mask.shape[1], device=mask.device)[:, None]
        anchors = frames + torch.arange(ANCHORS.start, ANCHORS.stop, device=mask.device)
        last = mask.sum(1).view(-1, 1, 1, 1) - 1
        # Weights that have diverged give NaN, which must reach the loss and not become an index.
        places = (offsets.nan_to_num() + anchors).clamp(min=0).minimum(last)
        return neighbours(places, last)
