"""A model folder belongs to one run: one process at a time, and one set of inputs and settings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from signloom.errors import UsageError
from signloom.files import check_output_folder, read_versioned, write_json
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.training.recipe import Recipe
from signloom.training.schedule import Schedule

FORMAT = 1
RUN = "run.json"


@contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Hold the folder, if it is empty or holds a run with this identity."""
    check_output_folder(folder)
    if not (folder / RUN).exists() and any(folder.glob("[!.]*")):
        raise UsageError(f"{folder} exists and is not a model folder. Choose another with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another run is training in {folder} right now.") from None
    with lock:
        run = _stored(folder)
        begun = run.get("steps") or _stored(folder / HELD_OUT_TWIN)
        if begun and (changed := _differences(_completed(run["identity"], folder), identity)):
            raise UsageError(
                f"{folder} holds a run that differs from this one in: {', '.join(changed)}. "
                "Choose another folder with -o, or repeat the first command to resume it."
            )
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield


def stored_schedule(folder: Path) -> Schedule | None:
    run = _stored(folder)
    return Schedule(run["steps"], run.get("members", 1)) if run.get("steps") else None


def _stored(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / RUN, FORMAT) if (folder / RUN).exists() else {}


def start(folder: Path, identity: dict[str, Any], schedule: Schedule | None) -> None:
    settled = asdict(schedule) if schedule else {}
    write_json(folder / RUN, {"format": FORMAT, "identity": identity, **settled})


def _completed(identity: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A setting that is newer than the run has its default there."""
    return identity | {"recipe": Recipe.parse(identity["recipe"], str(folder / RUN)).identity()}


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        was = f" (it has {json.dumps(old)})" if name.startswith(".recipe.") else ""
        return [] if old == new else [name.lstrip(".") + was]
    keys = {**old, **new}
    return [d for key in keys for d in _differences(old.get(key), new.get(key), f"{name}.{key}")]
