"""Muon (Jordan et al. 2024): momentum, made nearly orthogonal, for a network's inner matrices.

torch has it too, but only in bfloat16, which is many times slower on a CPU that lacks it.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
ROUNDS = 4
ADAM_STEP_SIZE = 0.2
"""About the root mean square of an AdamW update, so that both take the same learning rate."""


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                state = self.state[matrix]
                if not state:
                    state["momentum"] = torch.zeros_like(matrix)
                ahead = matrix.grad.lerp(
                    state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM
                )
                size = group["lr"] * ADAM_STEP_SIZE * max(matrix.shape) ** 0.5
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(orthogonalise(ahead, self._dtype), alpha=size)


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values near 1 by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T, dtype).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        correction = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, correction, matrix, beta=3.4445)
    return matrix
