"""Signformer's decoder, as its differences from the plain Transformer decoder."""

from dataclasses import replace
from typing import Literal

from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from signloom.models.decoder import TransformerDecoder, TransformerDecoderSettings
from signloom.models.layers import Dropout, MaskedBatchNorm, feed_forward, positions
from signloom.models.network import Encoded
from signloom.models.signformer.attention import FullAttention
from signloom.models.signformer.encoder import initialise
from signloom.plugins import register
from signloom.text.tokenizer import PAD, Tokenizer, Words

COPE_POSITIONS = 512
"""Keys that count as further off than this share one position."""


@register
class SignformerDecoderSettings(TransformerDecoderSettings):
    kind: str = "signformer"
    width: int = Field(256, gt=0, multiple_of=2)
    layers: PositiveInt = 1
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 1024
    tied: bool = False
    tokens: Literal["subwords", "words"] = "words"
    cope: bool = False
    """Contextual positions in the attention to the signs."""

    def build(
        self, encoder_width: int, text: Tokenizer, glosses: Words | None, pretrained: bool
    ) -> SignformerDecoder:
        return SignformerDecoder(self, encoder_width, len(text))


class NestedFeedForward(nn.Module):
    """A whole residual block, norm and all, inside the layer's own residual branch."""

    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.block = feed_forward(width, inner, dropout)
        self.dropout = Dropout(dropout)

    def forward(self, states: Tensor) -> Tensor:
        normed = self.norm(states)
        out: Tensor = self.dropout(normed + self.block(normed))
        return out


class SignformerDecoder(TransformerDecoder):
    def __init__(self, settings: SignformerDecoderSettings, encoder_width: int, size: int) -> None:
        super().__init__(settings, encoder_width, size)
        width, heads, dropout = settings.width, settings.heads, settings.dropout
        self.embedding_norm = MaskedBatchNorm(width)
        cope_positions = COPE_POSITIONS * settings.cope
        for layer in self.layers:
            layer.text_attention = FullAttention(width, heads, dropout)
            layer.sign_attention = FullAttention(width, heads, dropout, cope_positions)
            layer.feed_forward = NestedFeedForward(width, settings.feed_forward, dropout)
        initialise(self)

    def read(self, encoded: Encoded) -> Encoded:
        return super().read(replace(encoded, states=self.dropout(encoded.states)))

    def embed(self, tokens: Tensor, first: int) -> Tensor:
        words = functional.softsign(self.embedding_norm(self.embedding(tokens), tokens != PAD))
        where = positions(tokens.shape[1], self.width, tokens.device, first)
        states: Tensor = self.dropout(words + where)
        return states
