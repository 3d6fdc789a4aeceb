"""Batch normalisation of padded sequences."""

from torch import Tensor, nn
from torch.nn import functional


class MaskedBatchNorm(nn.BatchNorm1d):
    """Normalises each channel over the real steps of a batch. Padding comes out as zeros."""

    def __init__(self, width: int) -> None:
        super().__init__(width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """`states` are (clips, steps, width); `mask` is (clips, steps), True before the padding."""
        rows, real = states.flatten(0, 1), mask.flatten().nonzero()[:, 0]
        normed = self.packed(rows.index_select(0, real))
        return normed.new_zeros(rows.shape).index_copy_(0, real, normed).view(states.shape)

    def packed(self, rows: Tensor) -> Tensor:
        """The same for (steps, width) rows that hold no padding."""
        # One step has no variance of its own, so it takes the running statistics.
        learning = self.training and len(rows) > 1
        return functional.batch_norm(
            rows, self.running_mean, self.running_var, self.weight, self.bias, learning
        )
