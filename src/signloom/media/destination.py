"""Refusing a place that cannot be written, before the work that would fill it."""

import os
from pathlib import Path

from signloom.errors import UsageError


def check_output_folder(folder: Path) -> None:
    """It need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is not a folder. Choose another place for the output.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"You may not write in {nearest}. Choose another place for the output.")


def check_output_file(path: Path) -> None:
    check_output_folder(path.parent)
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file for the output.")
