"""A Transformer decoder trained from scratch, with a key/value cache for search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from signloom.models.layers import Attention, Dropout, feed_forward, padding_bias, positions
from signloom.models.network import Decoder, DecoderSettings, Encoded
from signloom.models.packing import AS_IS, BeamsAsSteps, Packing
from signloom.plugins import register
from signloom.text.tokenizer import Subwords, Tokenizer, Words


@register
class TransformerDecoderSettings(DecoderSettings):
    kind: str = "transformer"
    width: int = Field(default=160, gt=0, multiple_of=2)
    layers: PositiveInt = 2
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 480
    dropout: float = Field(default=0.1, ge=0, lt=1)
    tied: bool = True
    """Whether the output layer shares the embeddings."""
    tokens: Literal["subwords", "words"] = "subwords"
    subwords: PositiveInt = 2000
    """The most subwords to learn."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of {self.heads} heads")
        return self

    def fitted(self, sentences: Sequence[str], whole_words: bool = False) -> tuple[Self, Tokenizer]:
        if whole_words or self.tokens == "words":
            return self, Words().extended(sentences)
        return self, Subwords.learn(sentences, self.subwords)

    def build(
        self, encoder_width: int, text: Tokenizer, glosses: Words | None, pretrained: bool
    ) -> TransformerDecoder:
        return TransformerDecoder(self, encoder_width, len(text))


class AttentionMasks(NamedTuple):
    """What each of a layer's two attentions may see, and how its queries are laid out."""

    text_bias: Tensor | None
    text_packing: Packing
    sign_bias: Tensor
    sign_packing: Packing


class DecoderLayer(nn.Module):
    def __init__(self, settings: TransformerDecoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.text_norm, self.sign_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.text_attention = Attention(width, settings.heads)
        self.sign_attention = Attention(width, settings.heads)
        self.feed_forward = feed_forward(width, settings.feed_forward, settings.dropout)
        self.dropout = Dropout(settings.dropout)

    def forward(
        self, states: Tensor, past: Tensor | None, signs: Tensor, masks: AttentionMasks
    ) -> tuple[Tensor, Tensor]:
        """New states, and the text's keys and values so far. `signs` are keys and values too."""
        normed = self.text_norm(states)
        text = self.text_attention.keys_and_values(normed, masks.text_packing)
        if past is not None:
            text = torch.cat([past, text], 3)
        from_text = self.text_attention(normed, text, masks.text_bias, masks.text_packing)
        states = states + self.dropout(from_text)
        normed = self.sign_norm(states)
        from_signs = self.sign_attention(normed, signs, masks.sign_bias, masks.sign_packing)
        states = states + self.dropout(from_signs)
        return states + self.feed_forward(states), text


class TransformerDecoder(Decoder):
    def __init__(self, settings: TransformerDecoderSettings, encoder_width: int, size: int) -> None:
        super().__init__()
        self.width = width = settings.width
        self.bridge = nn.Identity() if encoder_width == width else nn.Linear(encoder_width, width)
        self.embedding = nn.Embedding(size, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.dropout = Dropout(settings.dropout)
        self.layers = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.output = None if settings.tied else nn.Linear(width, size, bias=False)

    def read(self, encoded: Encoded) -> Encoded:
        return replace(encoded, states=self.bridge(encoded.states))

    def embed(self, tokens: Tensor, first: int) -> Tensor:
        where = positions(tokens.shape[1], self.width, tokens.device, first)
        states: Tensor = self.dropout(self.embedding(tokens) * self.width**0.5 + where)
        return states

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(self.norm(states), (self.output or self.embedding).weight)

    def sign_keys_and_values(self, memory: Encoded) -> list[Tensor]:
        return [
            layer.sign_attention.keys_and_values(memory.states)
            for layer in self.layers
            if isinstance(layer, DecoderLayer)
        ]

    def forward(self, memory: Encoded, previous: Tensor, packing: Packing) -> Tensor:
        steps = previous.shape[1]
        causal = torch.full((steps, steps), -torch.inf, device=previous.device).triu(1)
        masks = AttentionMasks(causal, packing, padding_bias(memory.mask), packing)
        states = packing.pack(self.embed(previous, 0))
        for layer, signs in zip(self.layers, self.sign_keys_and_values(memory), strict=True):
            states, _ = layer(states, None, signs, masks)
        return self.logits(states)

    def start(self, memory: Encoded, beams: int) -> CachedState:
        return CachedState(self, memory, beams)


class CachedState:
    def __init__(self, decoder: TransformerDecoder, memory: Encoded, beams: int) -> None:
        self._decoder = decoder
        self._signs = decoder.sign_keys_and_values(memory)
        self._masks = AttentionMasks(None, AS_IS, padding_bias(memory.mask), BeamsAsSteps(beams))
        self._past: dict[int, Tensor] = {}
        self._steps = 0

    def step(self, tokens: Tensor) -> Tensor:
        states = self._decoder.embed(tokens[:, None], self._steps)
        for i, layer in enumerate(self._decoder.layers):
            states, self._past[i] = layer(states, self._past.get(i), self._signs[i], self._masks)
        self._steps += 1
        return self._decoder.logits(states[:, 0])

    def select(self, rows: Tensor, clips: Tensor | None) -> None:
        self._past = {i: past.index_select(1, rows) for i, past in self._past.items()}
        if clips is not None:
            self._signs = [signs.index_select(1, clips) for signs in self._signs]
            self._masks = self._masks._replace(sign_bias=self._masks.sign_bias[clips])
