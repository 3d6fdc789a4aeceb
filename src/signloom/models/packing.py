"""Padding is up to half of a batch, so layers that treat each step alone skip it."""

from torch import Tensor
from torch.nn import functional

from signloom.inputs.signs import padded_length

ROW_MULTIPLE = 32


class Packing:
    """Moves between (clips, steps, ...) and the rows that a layer works on. Here they are alike."""

    def pack(self, padded: Tensor) -> Tensor:
        return padded

    def unpack(self, rows: Tensor) -> Tensor:
        return rows


AS_IS = Packing()


class Unpadded(Packing):
    """The rows are the steps where the mask is True, and a few spare ones at the end."""

    def __init__(self, mask: Tensor) -> None:
        self._shape = mask.shape
        kept = mask.flatten().nonzero()[:, 0]
        self.count = len(kept)
        self._kept = functional.pad(kept, (0, padded_length(self.count, ROW_MULTIPLE) - self.count))
        self._places = (mask.flatten().cumsum(0) - 1).clamp(min=0)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._kept)

    def unpack(self, rows: Tensor) -> Tensor:
        """The padding is filled with copies of real rows."""
        return rows.index_select(0, self._places).view(*self._shape, *rows.shape[1:])


class BeamsAsSteps(Packing):
    """In search, a clip's beams attend as the steps of one query, so its keys need no copies."""

    def __init__(self, beams: int) -> None:
        self._beams = beams

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)[:, None]

    def unpack(self, rows: Tensor) -> Tensor:
        return rows.view(-1, self._beams, rows.shape[-1])
