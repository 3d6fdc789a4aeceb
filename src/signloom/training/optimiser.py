"""Which parameters learn, and how fast at each step."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from signloom.errors import UsageError
from signloom.models.model import Model
from signloom.training.stage import Stage

_HALVES = ("encoder", "decoder")
_OUTER_LAYERS = ("labels", "from_labels", "output", "side")
MOMENTUM = 0.95
ROUNDS = 4
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
"""The terms of the polynomial that each Newton-Schulz round applies to the singular values."""
ADAM_STEP_SIZE = 0.2
"""About the root mean square of an AdamW update, so that Muon takes the same learning rate."""


def check_parts(model: Model, stage: Stage) -> None:
    names = [name for name, _ in model.networks[0].named_modules() if name]
    if unknown := [part for part in (*stage.rates, *stage.frozen) if part not in names]:
        known = ", ".join(name for name in names if name.count(".") < 2)
        raise UsageError(f"The network has no part {unknown[0]}. Its parts include {known}.")


def start_training(model: Model, stage: Stage) -> None:
    """Frozen parts get no gradient and no dropout, and their batch statistics stay."""
    model.train().requires_grad_(True)
    for network in model.networks:
        for part in {*stage.frozen, *(set(_HALVES) - stage.job.trains)}:
            network.get_submodule(part).eval().requires_grad_(False)


def make_optimisers(
    model: Model, objective: nn.Module, stage: Stage, half_type: torch.dtype | None
) -> list[torch.optim.Optimizer]:
    """AdamW, and if the stage asks for it, Muon for the linear layers inside the network."""
    # A checkpoint knows each parameter by its place in this order.
    owners = [(half, each.get_submodule(half)) for half in _HALVES for each in model.networks]
    groups: dict[bool, dict[tuple[float, float], list[Tensor]]] = defaultdict(dict)
    for prefix, owner in [*owners, ("objective", objective)]:
        inner = {
            f"{name}.weight"
            for name, module in owner.named_modules(prefix=prefix)
            if isinstance(module, nn.Linear) and name.rpartition(".")[2] not in _OUTER_LAYERS
        }
        for name, parameter in owner.named_parameters(prefix):
            parts = [part for part in stage.rates if name.startswith(f"{part}.")]
            rate = stage.rates[max(parts, key=len)] if parts else stage.learning_rate
            key = rate, stage.weight_decay if parameter.ndim > 1 else 0.0
            if parameter.requires_grad:
                for_muon = stage.optimiser == "muon" and name in inner
                groups[for_muon].setdefault(key, []).append(parameter)
    if not groups:
        raise UsageError("A stage freezes the whole network, so it has nothing to train.")
    others, matrices = (
        [{"params": p, "peak_rate": key[0], "weight_decay": key[1]} for key, p in own.items()]
        for own in (groups[False], groups[True])
    )
    optimisers: list[torch.optim.Optimizer] = []
    if others:
        fused = model.device.type != "meta"
        optimisers.append(torch.optim.AdamW(others, betas=stage.betas, fused=fused))
    if matrices:
        optimisers.append(Muon(matrices, half_type if half_type == torch.bfloat16 else None))
    return optimisers


def set_rates(optimiser: torch.optim.Optimizer, stage: Stage, step: int, steps: int) -> None:
    warmup = stage.warmup * steps
    done = max(step - warmup, 0) / (steps - warmup)
    decay = 1 - done if stage.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
    for group in optimiser.param_groups:
        group["lr"] = group["peak_rate"] * min((step + 1) / (warmup + 1), decay)


class Muon(torch.optim.Optimizer):
    """Momentum, made nearly orthogonal (Jordan et al. 2024).

    torch has it too, but only in bfloat16, which is many times slower on a CPU that lacks it.
    """

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype | None) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._dtype = dtype or torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # One batched product is faster than many small ones.
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
                    if not self.state[matrix]:
                        self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            for shape, matrices in by_shape.items():
                gradients = [matrix.grad for matrix in matrices]
                momenta = [self.state[matrix]["momentum"] for matrix in matrices]
                torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
                nesterov = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM))
                updates = orthogonalise(nesterov, self._dtype).float().contiguous()
                size = group["lr"] * ADAM_STEP_SIZE * max(shape) ** 0.5
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(matrices, updates.unbind(), alpha=size)


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    rows, columns = matrices.shape[1:]
    # A wide matrix is cheaper to follow through its Gram matrix, which needs float32.
    on_gram = dtype == torch.float32 and columns >= 2 * rows
    gram, factor = matrices @ matrices.mT, None
    for left in reversed(range(ROUNDS)):
        change = torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        if on_gram:
            change.diagonal(dim1=1, dim2=2).add_(LINEAR)
            factor = change if factor is None else change @ factor
            gram = change @ gram @ change if left else gram
        else:
            matrices = torch.baddbmm(matrices, change, matrices, beta=LINEAR)
            gram = matrices @ matrices.mT if left else gram
    return matrices if factor is None else factor @ matrices
