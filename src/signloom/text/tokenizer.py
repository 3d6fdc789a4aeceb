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
WORD_START = "▁"
LAST_RESORT_SCORE = -100.0
"""Below the log probability of any pretrained piece."""


class Tokenizer(Protocol):
    kind: ClassVar[str]

    def __len__(self) -> int: ...

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: Sequence[int]) -> str: ...

    def pieces(self) -> list[str]:
        """What each id from SPECIAL_TOKENS on adds to a text, before white space is collapsed."""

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

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in text.split()]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._words[i - SPECIAL_TOKENS] for i in ids if i >= SPECIAL_TOKENS)

    def pieces(self) -> list[str]:
        return [f" {word}" for word in self._words]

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

    def pieces(self) -> list[str]:
        ids = self._pieces.get_vocab()
        return [piece.replace(_SPACE, " ") for piece in sorted(ids, key=ids.__getitem__)]

    def extended(self, sentences: Iterable[str]) -> Self:
        state = self.state()
        vocabulary = state["model"]["vocab"]
        for character in sorted(set("".join(sentences)) - {" "}):
            vocabulary.setdefault(character, len(vocabulary))
        return type(self)(state)

    def with_words(self, sentences: Iterable[str]) -> Self:
        """Add a token for each word that now takes pieces of under three letters on average."""
        state, split = self.state(), self._pieces.pre_tokenizer.pre_tokenize_str
        vocabulary = state["model"]["vocab"]
        for word in sorted({word for sentence in sentences for word, _ in split(sentence)}):
            if len(self._pieces.model.tokenize(word)) > max(1, len(word) / 3):
                vocabulary.setdefault(word, len(vocabulary))
                state["model"]["ignore_merges"] = True
        return type(self)(state)

    def state(self) -> Any:
        return json.loads(self._pieces.to_str())


class Pieces:
    """A pretrained model's SentencePiece vocabulary, pruned to the training text.

    Unlike the original, it does not normalise, so it can write each sentence as it was typed.
    """

    kind: ClassVar[str] = "pieces"

    def __init__(self, scored: Iterable[tuple[str, float]]) -> None:
        self._scored = [(piece, score) for piece, score in scored]
        self.names = [piece for piece, _ in self._scored]
        """The piece of each id from SPECIAL_TOKENS on."""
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

    def pieces(self) -> list[str]:
        return [name.replace(WORD_START, " ") for name in self.names]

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
