"""What the search does with strings and dictionaries, as tables that a graph can look up."""

import torch
from torch import Tensor

from signloom.text.normalise import meaning_key
from signloom.text.tokenizer import PAD, SPECIAL_TOKENS, Tokenizer
from signloom.translation.decoding import Candidates
from signloom.translation.phrases import PhraseList

_PRIME, _BASE = 2**31 - 1, 48271
_LONGEST_HASHED = 4096
_POWERS = torch.tensor([pow(_BASE, n, _PRIME) for n in range(_LONGEST_HASHED)])
_LETTER = "中"
"""Put around a piece, so that its key is what it would be inside a sentence. This letter has no
case, and no accent combines with it."""


class FreeText:
    """A sentence is its tokens' pieces end to end, with its white space collapsed."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.pieces = [""] * SPECIAL_TOKENS + tokenizer.pieces()
        framed = (meaning_key(_LETTER + piece + _LETTER)[1:] for piece in self.pieces)
        keys = ["".join(key.rpartition(_LETTER)[::2]) for key in framed]
        self._hashes = torch.tensor([_hash([*map(ord, key)]) for key in keys])
        self._lengths = torch.tensor([len(key) for key in keys])

    def candidates(
        self, tokens: Tensor, log_probabilities: Tensor, finished: Tensor
    ) -> tuple[Tensor, Candidates]:
        """From a search's results, the indices of each candidate's pieces and what is known of it.

        Unlike `meaning_key`, this key does not tell 3,5 from 35, as it sees one piece at a time.
        """
        keys = _joined_hash(self._hashes[tokens], self._lengths[tokens])
        counts, bonus = (tokens != PAD).sum(-1).float(), torch.zeros_like(log_probabilities)
        return tokens, Candidates(log_probabilities, bonus, counts, keys, finished[:, None])


class PhraseTree:
    """Each beginning of a phrase is a node, and the root is 0. Each phrase is one piece."""

    def __init__(self, listed: PhraseList, vocabulary: int) -> None:
        self._vocabulary = vocabulary
        edges = [
            (beginning, token, bonus)
            for beginning, following in listed.continuations.items()
            for token, bonus in following.items()
        ]
        nodes = {(*beginning, token): n for n, (beginning, token, _) in enumerate(edges, 1)}
        self._parents = torch.tensor([nodes.get(beginning, 0) for beginning, _, _ in edges])
        self._tokens = torch.tensor([token for _, token, _ in edges])
        self._edge_bonuses = torch.tensor([-torch.inf, *(bonus for _, _, bonus in edges)])

        phrases = listed.by_tokens.values()
        self.pieces = ["", *(phrase.text for phrase in phrases)]
        self._hashes = torch.tensor([_hash([*tokens]) for tokens in listed.by_tokens])
        self._bonuses = torch.tensor([0.0, *(phrase.bonus for phrase in phrases)])
        keys = {meaning_key(text): n for n, text in enumerate(self.pieces)}
        self._keys = torch.tensor([keys[meaning_key(text)] for text in self.pieces])

    def children(self, nodes: Tensor) -> Tensor:
        """(beams, vocabulary): the node that each token leads to, or 0 if it may not follow."""
        numbers = (self._parents == nodes[:, None]) * torch.arange(1, len(self._parents) + 1)
        none = torch.zeros(nodes.shape[0], self._vocabulary, dtype=torch.long)
        return none.scatter_add(1, self._tokens[None].expand_as(numbers), numbers)

    def bonuses(self, children: Tensor) -> Tensor:
        return self._edge_bonuses[children]

    def candidates(
        self, tokens: Tensor, totals: Tensor, finished: Tensor
    ) -> tuple[Tensor, Candidates]:
        """As for `FreeText`. The search's `totals` include the bonuses."""
        lengths = (tokens != PAD).long()
        is_phrase = _joined_hash(tokens, lengths)[..., None] == self._hashes
        is_found = is_phrase.any(-1) & finished[:, None] & (totals > -torch.inf)
        numbers = (is_phrase.int().argmax(-1) + 1) * is_found
        bonus, counts = self._bonuses[numbers], (lengths.sum(-1) * is_found).float()
        log_probabilities = (totals - bonus).where(is_found, -torch.inf)
        whole = torch.ones_like(is_found)
        found = Candidates(log_probabilities, bonus, counts, self._keys[numbers], whole)
        return numbers[..., None], found


def _hash(symbols: list[int]) -> int:
    return sum(symbol * pow(_BASE, n, _PRIME) for n, symbol in enumerate(symbols)) % _PRIME


def _joined_hash(hashes: Tensor, lengths: Tensor) -> Tensor:
    """The `_hash` of pieces end to end along the last axis, from each one's hash and length."""
    offsets = (lengths.cumsum(-1) - lengths) % _LONGEST_HASHED
    return (hashes * _POWERS[offsets] % _PRIME).sum(-1) % _PRIME
