"""Which parameters learn, and how fast at each step."""

import math
from collections import defaultdict

import torch
from torch import nn

from signloom.errors import UsageError
from signloom.training.recipe import Stage


def _is_in(name: str, part: str) -> bool:
    return f"{name}.".startswith(f"{part}.")


def check_parts(network: nn.Module, stage: Stage) -> None:
    names = [name for name, _ in network.named_modules() if name]
    if unknown := [part for part in (*stage.rates, *stage.frozen) if part not in names]:
        known = ", ".join(name for name in names if name.count(".") < 2)
        raise UsageError(f"The network has no part {unknown[0]}. Its parts include {known}.")


def start_training(network: nn.Module, stage: Stage) -> None:
    """Frozen parts get no gradient and no dropout, and their batch statistics stay."""
    unused = {"translate": (), "recognise": ("decoder",), "gloss_to_text": ("encoder",)}
    network.train().requires_grad_(True)
    for part in (*stage.frozen, *unused[stage.task]):
        network.get_submodule(part).eval().requires_grad_(False)


def make_optimiser(objective: nn.Module, stage: Stage) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            parts = [part for part in stage.rates if _is_in(name, f"network.{part}")]
            rate = stage.rates[max(parts, key=len)] if parts else stage.learning_rate
            groups[rate, stage.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    if not groups:
        raise UsageError("A stage freezes the whole network, so it has nothing to train.")
    return torch.optim.AdamW(
        [
            {"params": parameters, "peak_rate": rate, "weight_decay": weight_decay}
            for (rate, weight_decay), parameters in groups.items()
        ],
        betas=stage.betas,
        fused=True,
    )


def set_rates(optimiser: torch.optim.Optimizer, stage: Stage, step: int, steps: int) -> None:
    warmup = stage.warmup * steps
    done = max(step - warmup, 0) / (steps - warmup)
    decay = 1 - done if stage.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
    for group in optimiser.param_groups:
        group["lr"] = group["peak_rate"] * min((step + 1) / (warmup + 1), decay)
