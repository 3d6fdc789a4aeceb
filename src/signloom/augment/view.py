"""A view is the same signing by a seemingly different signer."""

from typing import Generic, Protocol, TypeVar

from torch import Tensor

from signloom.augment.dice import Dice
from signloom.inputs.signs import Signs

Kind = TypeVar("Kind", bound=Signs)


class View(Protocol, Generic[Kind]):
    def probe(self, signs: Kind) -> tuple[Kind, Tensor | None]:
        """The batch for the clean pass, and a leaf of it whose gradient `make` needs, if any."""

    def make(self, signs: Kind, gradient: Tensor | None, dice: Dice) -> Kind:
        """The view. The gradient is that of the clean loss, summed over the clips."""
