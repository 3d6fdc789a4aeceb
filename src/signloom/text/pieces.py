"""A pretrained model's SentencePiece vocabulary, pruned to the training text."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import tokenizers

from signloom.text.tokenizer import SPECIAL_TOKENS, UNKNOWN

WORD_START = "▁"
LAST_RESORT_SCORE = -100.0
"""Below the log probability of any pretrained piece."""


class Pieces:
    """Unlike the original, it does not normalise, so it can write each sentence as it was typed."""

    kind: ClassVar[str] = "pieces"

    def __init__(self, scored: Iterable[tuple[str, float]]) -> None:
        self._scored = [(piece, score) for piece, score in scored]
        self.names = [piece for piece, _ in self._scored]
        """Of the ids from SPECIAL_TOKENS on."""
        # A space stands for the unknown piece, since no word holds one.
        unigram = tokenizers.models.Unigram([(" ", 0.0), *self._scored], 0)
        self._splitter = tokenizers.Tokenizer(unigram)
        self._splitter.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(WORD_START)

    def __len__(self) -> int:
        return SPECIAL_TOKENS + len(self.names)

    def encode(self, text: str) -> list[int]:
        return [UNKNOWN + i for i in self._splitter.encode(" ".join(text.split())).ids]

    def decode(self, ids: Sequence[int]) -> str:
        text = "".join(self.names[i - SPECIAL_TOKENS] for i in ids if i >= SPECIAL_TOKENS)
        return " ".join(text.replace(WORD_START, " ").split())

    def extended(self, sentences: Iterable[str]) -> Self:
        characters = {WORD_START, *"".join("".join(sentences).split())}
        new = sorted(characters - set(self.names))
        return type(self)(self._scored + [(character, LAST_RESORT_SCORE) for character in new])

    def pruned(self, sentences: Sequence[str]) -> Self:
        """The pieces that the sentences use, and their characters, which can spell new words."""
        whole = self.extended(sentences)
        used = sorted({i for sentence in set(sentences) for i in whole.encode(sentence)})
        return type(self)(whole._scored[i - SPECIAL_TOKENS] for i in used).extended(sentences)

    def state(self) -> list[tuple[str, float]]:
        return self._scored
