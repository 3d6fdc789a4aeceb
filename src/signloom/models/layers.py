"""Layers that encoders and decoders share. Sequences are (clips, steps, width)."""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from signloom.models.packing import AS_IS, Packing
from signloom.tensors import autocast_type, full_precision, is_free_to_read

_POOL_SIZE = 1 << 22


@cache
def _dropout_pool(rate: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(_POOL_SIZE, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).to(dtype)


class Dropout(nn.Dropout):
    """On a CPU, drawing a mask costs more than the layer it follows, so cut it from a pool."""

    def forward(self, input: Tensor) -> Tensor:
        size = input.numel()
        if not (self.training and self.p and is_free_to_read(input) and size <= _POOL_SIZE // 2):
            return super().forward(input)
        start = int(torch.randint(_POOL_SIZE - size, ()))
        return input * _dropout_pool(self.p, input.dtype)[start : start + size].view(input.shape)


def positions(steps: int, width: int, device: torch.device, first: int = 0) -> Tensor:
    """(steps, width) sinusoids."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000) / width))
    angles = torch.arange(first, first + steps, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def padding_bias(mask: Tensor) -> Tensor:
    """From a (clips, keys) mask that is True before the padding, a bias for attention scores."""
    return torch.where(mask, 0.0, -torch.inf)[:, None, None]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def keys_and_values(self, states: Tensor, packing: Packing = AS_IS) -> Tensor:
        """(2, clips, heads, steps, head width)"""
        both = packing.unpack(self.key_value(states)).unflatten(-1, (2, self.heads, -1))
        return _for_attention(both.permute(2, 0, 3, 1, 4))

    def forward(
        self, states: Tensor, keys_and_values: Tensor, bias: Tensor | None, packing: Packing = AS_IS
    ) -> Tensor:
        queries = packing.unpack(self.query(states))
        queries = _for_attention(queries.unflatten(-1, (self.heads, -1)).transpose(1, 2))
        keys, values = keys_and_values
        if states.is_cpu:
            # At sentence lengths this beats the fused kernel, and float32 beats bfloat16.
            with full_precision(states.device):
                scores = queries @ keys.mT * keys.shape[-1] ** -0.5
                mixed = (scores if bias is None else scores + bias).softmax(-1) @ values
        else:
            mixed = functional.scaled_dot_product_attention(queries, keys, values, bias)
        out: Tensor = self.out(packing.pack(mixed.transpose(1, 2).flatten(2)))
        return out


def _for_attention(heads: Tensor) -> Tensor:
    if not heads.is_cpu:
        return heads
    return heads.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def feed_forward(width: int, inner: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(width),
        nn.Linear(width, inner),
        nn.ReLU(),
        Dropout(dropout),
        nn.Linear(inner, width),
        Dropout(dropout),
    )


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.dropout = Dropout(dropout)
        self.feed_forward = feed_forward(width, inner, dropout)

    def forward(self, states: Tensor, bias: Tensor, packing: Packing = AS_IS) -> Tensor:
        normed = self.norm(states)
        keys_and_values = self.attention.keys_and_values(normed, packing)
        states = states + self.dropout(self.attention(normed, keys_and_values, bias, packing))
        return states + self.feed_forward(states)  # type: ignore[no-any-return]


class TimeConvolution(nn.Module):
    """A kernel of three steps, as one matrix product. Padding does not reach the result."""

    def __init__(self, width: int, out_width: int, dilation: int = 1) -> None:
        super().__init__()
        self.dilation = dilation
        self.linear = nn.Linear(3 * width, out_width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        # Cast before the data is tripled, not after.
        states = states.to(autocast_type(states.device) or states.dtype)
        states = states * mask[..., None].to(states.dtype)
        span = 2 * self.dilation
        padded = functional.pad(states, (0, 0, self.dilation, self.dilation))
        out: Tensor = self.linear(torch.cat([padded[:, :-span], states, padded[:, span:]], -1))
        return out


class MaskedBatchNorm(nn.BatchNorm1d):
    """Normalises each channel over the real steps of a batch. Padding comes out as zeros."""

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """`states` are (..., width); `mask` is (...), True before the padding."""
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        rows = torch.where(mask[..., None], states.float(), 0.0).flatten(0, -2)
        real, mean, variance = mask.flatten().float()[:, None], self.running_mean, self.running_var
        if self.training:
            count = real.sum()
            own_mean = rows.sum(0) / count
            own_variance = ((rows - own_mean) * real).square().sum(0) / count
            # One step has no variance of its own, so it takes the running statistics.
            mean, variance = (
                own_mean.where(count > 1, mean),
                own_variance.where(count > 1, variance),
            )
            with torch.no_grad():
                self.running_mean.lerp_(mean, self.momentum)
                self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (torch.addcmul(self.bias - mean * scale, rows, scale) * real).view(states.shape)
