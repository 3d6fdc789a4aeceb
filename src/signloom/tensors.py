"""Tensor helpers that keep the host from waiting for the device."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain copy to a GPU waits for all that is queued there. One from pinned memory does not."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def constant(values: Tensor, device: torch.device) -> Tensor:
    """A module-level tensor on the device. It is copied there once."""
    if device.type == "cpu" or torch.compiler.is_compiling():
        return values.to(device)
    return _device_copy(values, device)


@cache
def _device_copy(values: Tensor, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # Else a later backward pass could not use it.
        return values.to(device)


def take(tensor: Tensor, dim: int, indices: Tensor) -> Tensor:
    """Select by module-level indices. Indexing with a list would copy it at every call."""
    return tensor.index_select(dim, constant(indices, tensor.device))


def is_free_to_read(tensor: Tensor) -> bool:
    """Whether a shape may depend on its values: there is no device to wait for, and no tracing."""
    return tensor.is_cpu and not torch.compiler.is_compiling() and type(tensor) is Tensor


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, enabled=False) if autocast_type(device) else nullcontext()


def autocast_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type in force, if any."""
    enabled = device.type != "meta" and torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if enabled else None


def length_mask(lengths: Tensor, steps: int) -> Tensor:
    """(clips, steps), True before the padding."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def padded_length(longest: int, multiple: int = 8) -> int:
    """With few distinct shapes, compiled kernels and captured graphs can be used again."""
    return max(1, -(-longest // multiple)) * multiple


def padding_mask(lengths: Sequence[int], device: torch.device | None = None) -> Tensor:
    """The `length_mask` of a batch that is padded to a `padded_length`."""
    mask = length_mask(torch.tensor(lengths), padded_length(max(lengths)))
    return upload(mask, device) if device else mask
