"""All that it takes to go on with a run exactly where it was."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from signloom.errors import SignloomError
from signloom.files import atomic

FORMAT = 1
NAME = "checkpoint.pt"


@dataclass
class Checkpoint:
    stage: int = 0
    step: int = 0
    """The next step of that stage."""
    weights: dict[str, Tensor] | None = None
    stepper: dict[str, Any] | None = None
    """The optimiser, the loss scale and the discriminator. None at the start of a stage."""
    best_weights: dict[str, Tensor] | None = None
    best_score: float = -float("inf")
    checks_since_best: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)
    """One row for each dev check so far, in every stage."""

    def save(self, path: Path) -> None:
        try:
            with atomic(path, durable=True) as partial, partial.open("wb") as file:
                torch.save({"format": FORMAT, **vars(self)}, file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as RuntimeError.
            raise SignloomError(
                f"Could not write {path} ({error.__context__ or error}). The checkpoint before it "
                "is intact: free some space and run the same command again."
            ) from None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        except RuntimeError, EOFError, OSError, pickle.UnpicklingError:
            raise SignloomError(f"{path} is damaged. Delete it to train from the start.") from None
        if stored.pop("format") > FORMAT:
            raise SignloomError(f"{path} was written by a newer signloom. Upgrade signloom.")
        return cls(**stored)
