"""Padding is up to half of a batch, so on a CPU the layers that treat each step alone skip it."""

import torch
from torch import Tensor
from torch.nn import functional

from signloom.tensors import is_free_to_read, padded_length

ROW_MULTIPLE = 32


class Packing:
    """Moves between (clips, steps, ...) and the rows that a layer works on. This one is a no-op."""

    real: Tensor
    """(rows,), False for a row that stands for no step."""

    def pack(self, padded: Tensor) -> Tensor:
        return padded

    def unpack(self, rows: Tensor) -> Tensor:
        return rows


AS_IS = Packing()


def packed(mask: Tensor) -> Packing:
    """Elsewhere the padding stays, as the number of real steps would have to be waited for."""
    return _Unpadded(mask) if is_free_to_read(mask) else _Flattened(mask)


class _Flattened(Packing):
    def __init__(self, mask: Tensor) -> None:
        self._shape, self.real = mask.shape, mask.flatten()

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def unpack(self, rows: Tensor) -> Tensor:
        return rows.reshape(*self._shape, *rows.shape[1:])


class _Unpadded(_Flattened):
    """The rows are the steps where the mask is True, and a few spare ones at the end."""

    def __init__(self, mask: Tensor) -> None:
        kept = mask.flatten().nonzero()[:, 0]
        rows = padded_length(len(kept), ROW_MULTIPLE)
        self._shape, self.real = mask.shape, torch.arange(rows) < len(kept)
        self._kept = functional.pad(kept, (0, rows - len(kept)))
        self._places = (mask.flatten().cumsum(0) - 1).clamp(min=0)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._kept)

    def unpack(self, rows: Tensor) -> Tensor:
        """The padding is filled with copies of real rows."""
        return super().unpack(rows.index_select(0, self._places))


class BeamsAsSteps(Packing):
    """In search, a clip's beams attend as the steps of one query, so its keys need no copies."""

    def __init__(self, beams: int) -> None:
        self._beams = beams

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)[:, None]

    def unpack(self, rows: Tensor) -> Tensor:
        return rows.view(-1, self._beams, rows.shape[-1])
