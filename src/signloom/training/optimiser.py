"""Which parameters learn, and how fast at each step."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import nn

from signloom.errors import UsageError
from signloom.models.ensemble import part_name
from signloom.training.muon import Muon
from signloom.training.recipe import Stage

_VOCABULARY_LAYERS = (".labels", ".from_labels", ".output")


def _is_in(name: str, part: str) -> bool:
    return f"{part_name(name)}.".startswith(f"{part}.")


def check_parts(network: nn.Module, stage: Stage) -> None:
    names = dict.fromkeys(part_name(name) for name, _ in network.named_modules() if name)
    if unknown := [part for part in (*stage.rates, *stage.frozen) if part not in names]:
        known = ", ".join(name for name in names if name.count(".") < 2)
        raise UsageError(f"The network has no part {unknown[0]}. Its parts include {known}.")


def start_training(network: nn.Module, stage: Stage) -> None:
    """Frozen parts get no gradient and no dropout, and their batch statistics stay."""
    unused = {"translate": (), "recognise": ("decoder",), "gloss_to_text": ("encoder",)}
    network.train().requires_grad_(True)
    for name, module in network.named_modules():
        if part_name(name) in (*stage.frozen, *unused[stage.task]):
            module.eval().requires_grad_(False)


def make_optimisers(
    objective: nn.Module, stage: Stage, half_type: torch.dtype | None
) -> list[torch.optim.Optimizer]:
    """AdamW, and if the stage asks for it, Muon for the linear layers that face no vocabulary."""
    inner = {
        f"{name}.weight"
        for name, module in objective.named_modules()
        if isinstance(module, nn.Linear) and not name.endswith(_VOCABULARY_LAYERS)
    }
    learning = {name: p for name, p in objective.named_parameters() if p.requires_grad}
    if not learning:
        raise UsageError("A stage freezes the whole network, so it has nothing to train.")
    matrices = {n: p for n, p in learning.items() if n in inner and stage.optimiser == "muon"}
    others = {name: p for name, p in learning.items() if name not in matrices}
    optimisers: list[torch.optim.Optimizer] = []
    if others:
        optimisers.append(torch.optim.AdamW(_groups(others, stage), betas=stage.betas, fused=True))
    if matrices:
        dtype = torch.bfloat16 if half_type == torch.bfloat16 else torch.float32
        optimisers.append(Muon(_groups(matrices, stage), dtype))
    return optimisers


def _groups(parameters: dict[str, nn.Parameter], stage: Stage) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, parameter in parameters.items():
        parts = [part for part in stage.rates if _is_in(name, f"network.{part}")]
        rate = stage.rates[max(parts, key=len)] if parts else stage.learning_rate
        groups[rate, stage.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return [
        {"params": members, "peak_rate": rate, "weight_decay": weight_decay}
        for (rate, weight_decay), members in groups.items()
    ]


def set_rates(optimiser: torch.optim.Optimizer, stage: Stage, step: int, steps: int) -> None:
    warmup = stage.warmup * steps
    done = max(step - warmup, 0) / (steps - warmup)
    decay = 1 - done if stage.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
    for group in optimiser.param_groups:
        group["lr"] = group["peak_rate"] * min((step + 1) / (warmup + 1), decay)
