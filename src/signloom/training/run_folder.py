"""What a folder holds while its run lasts: the lock, the run's identity, and the checkpoint."""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from signloom.errors import SignloomError, UsageError
from signloom.files import atomic, check_output_folder, read_versioned, write_json
from signloom.models import folder as model_folder
from signloom.models.folder import RUN
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.settings import Overrides
from signloom.training import recipe
from signloom.training.schedule import Schedule

FORMAT = CHECKPOINT_FORMAT = 2
FORMAT_1_RECIPES = recipe.BUILT_IN / "format-1.json"
"""A run of format 1 did not store the built-in recipes of its day."""


@contextmanager
def claim(folder: Path, identity: dict[str, Any], overwrite: bool = False) -> Iterator[None]:
    """Hold the folder, if it is empty or holds a run with this identity."""
    check_output_folder(folder)
    if not (overwrite or (folder / RUN).exists()):
        check(folder, identity)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another run is training in {folder} right now.") from None
    with lock:
        try:
            check(folder, identity)
        except SignloomError:
            if not overwrite:
                raise
            model_folder.clear(folder / HELD_OUT_TWIN)
            model_folder.clear(folder)
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield


def check(folder: Path, identity: dict[str, Any]) -> None:
    """Refuse a folder that holds anything but this run. Nothing is written."""
    if not (folder / RUN).exists() and any(folder.glob("[!.]*")):
        raise UsageError(
            f"{folder} exists and is not a model folder. Choose another with -o, or add "
            "--overwrite to train in it all the same."
        )
    if changed := differences(folder, identity):
        raise UsageError(
            f"{folder} holds a run that differs from this one in: {', '.join(changed)}. Choose "
            "another folder with -o, repeat the first command to resume it, or add --overwrite."
        )


def differences(folder: Path, identity: dict[str, Any]) -> list[str]:
    """From the run that has begun in the folder, if any has."""
    run = _stored(folder)
    if not (run.get("steps") or (run and _stored(folder / HELD_OUT_TWIN))):
        return []
    # A setting that is newer than the run has its default there.
    completed = recipe.Recipe.parse(run["identity"]["recipe"], str(folder / RUN)).identity()
    return _differences(run["identity"] | {"recipe": completed}, identity)


def built_in_recipes(folder: Path) -> recipe.Table:
    """As they were when the folder's run began, so that the same command means the same run."""
    run, current = _stored(folder), recipe.built_in_recipes()
    if run.get("format") == 1:
        run["built_in"] = json.loads(FORMAT_1_RECIPES.read_bytes())
    return {**current, **run.get("built_in", {})}


def stored_recipe(folder: Path, overrides: Overrides) -> recipe.Recipe | None:
    """That of a run which has begun, for `--from`, whose recipe no built-in one describes."""
    run = _stored(folder) if stored_schedule(folder) else _stored(folder / HELD_OUT_TWIN)
    if not run.get("identity", {}).get("--from"):
        return None
    return recipe.load_recipe("stored", overrides, built_in={"stored": run["identity"]["recipe"]})


def stored_schedule(folder: Path) -> Schedule | None:
    run = _stored(folder)
    return Schedule(run["steps"], run.get("members", 1)) if run.get("steps") else None


def start(
    folder: Path, identity: dict[str, Any], built_in: recipe.Table, schedule: Schedule | None
) -> None:
    run = {"format": FORMAT, "identity": identity, "built_in": built_in}
    write_json(folder / RUN, run | (asdict(schedule) if schedule else {}))


def _stored(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / RUN, FORMAT) if (folder / RUN).exists() else {}


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        was = f" (it has {json.dumps(old)})" if name.startswith(".recipe.") else ""
        return [] if old == new else [name.lstrip(".") + was]
    keys = {**old, **new}
    return [d for key in keys for d in _differences(old.get(key), new.get(key), f"{name}.{key}")]


@dataclass
class Checkpoint:
    stage: int = 0
    step: int = 0
    """The next step of that stage."""
    weights: dict[str, Tensor] | None = None
    trainer: dict[str, Any] | None = None
    """The optimiser, the loss scale and the objective's weights. None between stages."""
    best_weights: dict[str, Tensor] | None = None
    best_score: float = -float("inf")
    checks_since_best: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)
    """One row for each dev check so far, in every stage."""
    extra_used: dict[str, int] = field(default_factory=dict)
    """The most rows of each kind that a finished stage has used."""

    def after_stage(self, weights: dict[str, Tensor]) -> Checkpoint:
        return Checkpoint(
            self.stage + 1, weights=weights, curves=self.curves, extra_used=self.extra_used
        )

    def save(self, path: Path) -> None:
        try:
            with atomic(path, durable=True) as partial, partial.open("wb") as file:
                torch.save({"format": CHECKPOINT_FORMAT, **vars(self)}, file)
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
        if (version := stored.pop("format")) > CHECKPOINT_FORMAT:
            raise SignloomError(f"{path} was written by a newer signloom. Upgrade signloom.")
        if version == 1:
            stored["trainer"] = stored.pop("stepper")
            for key in "weights", "best_weights":
                stored[key] = stored[key] and model_folder.renamed_weights(stored[key])
        return cls(**stored)
