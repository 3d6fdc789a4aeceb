"""Signformer's encoder: gloss attention and a convolution module, at the full frame rate."""

from typing import Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.signs import Frames, InputKind
from signloom.models.layers import Dropout, MaskedBatchNorm, feed_forward, positions
from signloom.models.network import Encoded, Encoder, EncoderSettings
from signloom.models.packing import Packing, packed
from signloom.models.signformer.attention import GlossAttention
from signloom.plugins import register
from signloom.tensors import is_free_to_read

KERNEL_FRAMES = 31
CPU_ROWS_AT_ONCE = 1024
"""Pieces of the feed-forward block stay in the processor's cache, and fit in `Dropout`'s pool."""


@register
class SignformerEncoderSettings(EncoderSettings):
    kind: str = "signformer"
    width: int = Field(256, gt=0, multiple_of=2)
    layers: PositiveInt = 1
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 1024
    dropout: float = Field(0.1, ge=0, lt=1)
    cope: bool = False
    """Contextual positions in gloss attention."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of {self.heads} heads")
        return self

    def build(self, inputs: InputKind, labels: int, pretrained: bool) -> SignformerEncoder:
        return SignformerEncoder(self, inputs.vector_size, labels)


class ConvolutionModule(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        inner = 2 * width
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner))
        # As an image one pixel wide with its channels last, this is ten times faster on a CPU
        # than the same Conv1d.
        self.depthwise = nn.Conv2d(
            inner, inner, (KERNEL_FRAMES, 1), padding="same", groups=inner, bias=False
        )
        self.narrow = nn.Sequential(
            nn.Linear(inner, width), nn.ReLU6(), nn.LayerNorm(width), Dropout(dropout)
        )

    def forward(self, rows: Tensor, mask: Tensor, packing: Packing) -> Tensor:
        wide = packing.unpack(self.widen(rows))
        image = (wide * mask[..., None].to(wide.dtype))[:, :, None].permute(0, 3, 1, 2)
        out: Tensor = self.narrow(packing.pack(self.depthwise(image)[..., 0].mT))
        return out


class SignformerLayer(nn.Module):
    def __init__(self, settings: SignformerEncoderSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.attention_norm = nn.LayerNorm(width)
        self.attention = GlossAttention(width, settings.heads, dropout, settings.cope)
        self.dropout = Dropout(dropout)
        self.convolution = ConvolutionModule(width, dropout)
        self.feed_forward = feed_forward(width, settings.feed_forward, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, rows: Tensor, mask: Tensor, packing: Packing) -> Tensor:
        rows = rows + self.dropout(self.attention(self.attention_norm(rows), mask, packing))
        rows = rows + self.convolution(rows, mask, packing)
        pieces = rows.split(CPU_ROWS_AT_ONCE) if is_free_to_read(rows) else [rows]
        out: Tensor = self.norm(rows + 0.5 * torch.cat([self.feed_forward(x) for x in pieces]))
        return out


class SignformerEncoder(Encoder):
    def __init__(self, settings: SignformerEncoderSettings, features: int, labels: int) -> None:
        super().__init__()
        self.width = width = settings.width
        self.embedding = nn.Linear(features, width)
        self.embedding_norm = MaskedBatchNorm(width)
        self.dropout = Dropout(settings.dropout)
        self.layers = nn.ModuleList(SignformerLayer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.labels = nn.Linear(width, labels) if labels else None
        initialise(self)

    def forward(self, signs: Frames) -> Encoded:
        mask, packing = signs.mask, packed(signs.mask)
        rows = self.embedding_norm(self.embedding(packing.pack(signs.vectors)), packing.real)
        where = positions(mask.shape[1], self.width, mask.device).expand(mask.shape[0], -1, -1)
        rows = self.dropout(functional.softsign(rows) + packing.pack(where))
        for layer in self.layers:
            rows = layer(rows, mask, packing)
        states = packing.unpack(self.norm(rows))
        return Encoded(states, mask, None if self.labels is None else self.labels(states))


def initialise(network: nn.Module) -> None:
    """Xavier's uniform weights, and biases of zero."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | nn.Embedding):
            nn.init.xavier_uniform_(module.weight)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)
