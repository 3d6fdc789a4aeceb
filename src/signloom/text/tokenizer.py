"""Text to token ids and back."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Protocol, Self

import tokenizers

PAD, BOS, EOS, UNKNOWN = range(4)
SPECIAL_TOKENS = 4
"""Every tokenizer keeps the first ids for these. No text encodes to PAD, BOS or EOS."""
_SPACE = "\u2002"
"""Stands for a space inside a subword. Cleaned text never holds it, unlike the usual "▁"."""


class Tokenizer(Protocol):
    kind: ClassVar[str]

    def __len__(self) -> int: ...

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: Sequence[int]) -> str: ...

    def extended(self, sentences: Iterable[str]) -> Self:
        """A tokenizer that can write these sentences too. Existing ids keep their meaning."""

    def state(self) -> Any:
        """JSON from which the constructor makes the same tokenizer."""


class Words:
    """Whole words between spaces. Glosses use it too."""

    kind: ClassVar[str] = "words"

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._words = list(words)
        self._ids = {word: index for index, word in enumerate(words, SPECIAL_TOKENS)}

    def __len__(self) -> int:
        return SPECIAL_TOKENS + len(self._words)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in text.split()]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._words[i - SPECIAL_TOKENS] for i in ids if i >= SPECIAL_TOKENS)

    def extended(self, sentences: Iterable[str]) -> Self:
        counts = Counter(word for sentence in sentences for word in sentence.split())
        new = sorted(counts.keys() - self._ids.keys(), key=lambda word: (-counts[word], word))
        return type(self)(self._words + new)

    def state(self) -> list[str]:
        return self._words


class Subwords:
    """Byte-pair encoding over characters, which keeps script, case and punctuation."""

    kind: ClassVar[str] = "subwords"

    def __init__(self, state: dict[str, Any]) -> None:
        self._pieces = tokenizers.Tokenizer.from_str(json.dumps(state))

    @classmethod
    def learn(cls, sentences: Iterable[str], size: int) -> Self:
        pieces = tokenizers.Tokenizer(tokenizers.models.BPE())
        pieces.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
            [tokenizers.pre_tokenizers.Metaspace(_SPACE), tokenizers.pre_tokenizers.Punctuation()]
        )
        pieces.decoder = tokenizers.decoders.Metaspace(_SPACE)
        trainer = tokenizers.trainers.BpeTrainer(vocab_size=size, show_progress=False)
        pieces.train_from_iterator(sentences, trainer)
        return cls(json.loads(pieces.to_str()))

    def __len__(self) -> int:
        return SPECIAL_TOKENS + int(self._pieces.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        return [i + SPECIAL_TOKENS for i in self._pieces.encode(text).ids]

    def decode(self, ids: Sequence[int]) -> str:
        text = self._pieces.decode([i - SPECIAL_TOKENS for i in ids if i >= SPECIAL_TOKENS])
        return " ".join(text.split())

    def extended(self, sentences: Iterable[str]) -> Self:
        state = self.state()
        vocabulary = state["model"]["vocab"]
        for character in sorted(set("".join(sentences)) - {" "}):
            vocabulary.setdefault(character, len(vocabulary))
        return type(self)(state)

    def state(self) -> Any:
        return json.loads(self._pieces.to_str())
