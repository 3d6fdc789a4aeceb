"""The device, the precision and the other processes of a run."""

import atexit
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from itertools import chain, compress
from typing import Any

import torch
from torch import Tensor, distributed, nn

from signloom import ranks
from signloom.models.device import half_type, own_device
from signloom.progress import say

LONGEST_WAIT = timedelta(hours=24)
"""One process may be extracting poses while the others wait."""


class ProcessGroup:
    def __init__(self, mixed_precision: bool, alone: bool = False) -> None:
        """A process that is `alone` keeps its own device, and exchanges nothing with the others."""
        self.device = own_device()
        self.half_type = half_type(self.device) if mixed_precision else None
        self.rank, self.size = (0, 1) if alone else (ranks.rank(), ranks.world_size())
        self.is_first = self.rank == 0
        if self.size > 1 and not distributed.is_initialized():
            backend = "cpu:gloo,cuda:nccl" if self.device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=LONGEST_WAIT)
            atexit.register(distributed.destroy_process_group)

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.half_type) if self.half_type else nullcontext()

    def share[T](self, items: list[T]) -> list[T]:
        return items[self.rank :: self.size]

    def gather[T](self, items: list[T]) -> list[T]:
        """Every process's items, on every process."""
        each: list[Any] = [items] * self.size
        if self.size > 1:
            distributed.all_gather_object(each, items)
        return list(chain(*each))

    def wait(self) -> None:
        self.gather([])

    def say(self, message: str) -> None:
        """Once, however many processes there are."""
        if self.is_first:
            say(message)

    def from_first[T](self, value: T) -> T:
        return self.gather([value])[0]

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        """Once a step, however many passes made the gradients.

        DistributedDataParallel needs one forward and one backward pass in every process. A view
        takes a gradient between its two passes, and a process may get no clip.
        """
        if self.size == 1:
            return
        # As in one process, a parameter that no clip reached gets no gradient.
        counts = torch.tensor([int(p.grad is not None) for p in parameters])
        distributed.all_reduce(counts)
        if not (reached := list(compress(parameters, counts.tolist()))):
            return
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in reached]
        total = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(total)
        for p, gradient in zip(reached, total.split([p.numel() for p in reached]), strict=True):
            p.grad = torch.empty_like(p).copy_(gradient.view_as(p))

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor, 0)
