"""The device, the precision and the other processes of a run, through Accelerate."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import compress
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast, gather_object, reduce
from torch import Tensor, nn

from signloom.models.device import best_device, half_type, own_device
from signloom.progress import say

Value = TypeVar("Value")
LONGEST_WAIT = timedelta(hours=24)
"""One process may be extracting poses while the others wait."""


class Machines:
    def __init__(self, mixed_precision: bool, alone: bool = False) -> None:
        """A process that is `alone` keeps its own device, and exchanges nothing with the others."""
        if alone:
            self.device, self.rank, self.count = own_device(), 0, 1
        else:
            state = PartialState(cpu=best_device().type == "cpu", timeout=LONGEST_WAIT)
            self.device = torch.device("cpu") if state.device.type == "cpu" else state.device
            self.rank, self.count = state.process_index, state.num_processes
        self.is_first = self.rank == 0
        self.half_type = half_type(self.device) if mixed_precision else None

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.half_type, enabled=self.half_type is not None)

    def share(self, items: list[Value]) -> list[Value]:
        return items[self.rank :: self.count]

    def gather(self, items: list[Value]) -> list[Value]:
        """Every process's items, on every process."""
        return list(gather_object(items) if self.count > 1 else items)

    def wait(self) -> None:
        self.gather([])

    def say(self, message: str) -> None:
        """Once, however many processes there are."""
        if self.is_first:
            say(message)

    def from_first(self, value: Value) -> Value:
        return self.gather([value])[0]

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        """Once a step, however many passes made the gradients."""
        if self.count == 1:
            return
        # As in one process, a parameter that no clip reached gets no gradient.
        here = torch.tensor([float(p.grad is not None) for p in parameters], device=self.device)
        reached = list(compress(parameters, reduce(here, "sum").tolist()))
        if not reached:
            return
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in reached]
        total = reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
        for p, gradient in zip(reached, total.split([p.numel() for p in reached]), strict=True):
            p.grad = torch.empty_like(p).copy_(gradient.view_as(p))

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            broadcast([tensor for tensor in tensors if tensor.is_floating_point()])
