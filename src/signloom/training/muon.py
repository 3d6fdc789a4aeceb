"""Muon (Jordan et al. 2024): momentum, made nearly orthogonal, for a network's inner matrices.

torch has it too, but only in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections import defaultdict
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
            by_shape = defaultdict(list)  # One batched product is faster than many small ones.
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                ahead = torch.stack([self._look_ahead(matrix) for matrix in matrices])
                size = group["lr"] * ADAM_STEP_SIZE * max(shape) ** 0.5
                for matrix, update in zip(matrices, orthogonalise(ahead, self._dtype), strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)

    def _look_ahead(self, matrix: Tensor) -> Tensor:
        """Nesterov momentum."""
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    for _ in range(ROUNDS):
        gram = matrices @ matrices.mT
        correction = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, correction, matrices, beta=3.4445)
    return matrices
