"""Files that are whole or absent, and the place of caches."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from signloom.errors import SignloomError, UsageError


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A `durable` file is on the disk by then, and so survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        with suppress(OSError):  # Keep the permissions of the file that is replaced, if any.
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_output_folder(folder: Path) -> None:
    """Refuse a place that cannot be written, before the work that would fill it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is not a folder. Choose another place for the output.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"You may not write in {nearest}. Choose another place for the output.")


def write_text(path: Path, text: str) -> None:
    """Bytes of a file name that are not UTF-8 are written as escapes, which JSON reads back."""
    with atomic(path) as partial:
        partial.write_bytes(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_versioned(path: Path, newest_format: int) -> dict[str, Any]:
    """Read a JSON object that we stored with a "format" number."""
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        too_new = stored["format"] > newest_format
    except (ValueError, KeyError, TypeError) as error:
        raise SignloomError(f"{path} is damaged, or was not written by signloom.") from error
    if too_new:
        raise SignloomError(
            f"{path} has format {stored['format']}, and this signloom reads up to "
            f"{newest_format}. Upgrade signloom."
        )
    return stored


def cache_folder(kind: str) -> Path:
    """A folder for results that can be made again. SIGNLOOM_CACHE moves it."""
    folder = Path(os.environ.get("SIGNLOOM_CACHE") or user_cache_path("signloom")) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*values: object) -> str:
    """A short, stable name for some JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
