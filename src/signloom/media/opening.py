"""Opening a clip's file or folder, so that whatever goes wrong is a ClipError that names it."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from signloom.errors import ClipError


def check_file(path: Path) -> None:
    """Only a plain file with something in it passes: no URL, pipe or device."""
    if not path.is_file():
        if re.search(r"(^|/)[a-z][a-z0-9+]+:/", path.as_posix()):
            raise ClipError(f"{path}: a URL is never opened. Download the file and give its path.")
        raise ClipError(f"{path}: " + ("not a plain file." if path.exists() else "no such file."))
    if not path.stat().st_size:
        raise ClipError(f"{path}: the file is empty.")


def numbered_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of these kinds, 2 before 10, without hidden ones."""

    def order(path: Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"(\d+)", path.stem.lower())
        return [int(piece) if piece.isdecimal() else piece for piece in pieces], path.name

    files = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted((path for path in files if not path.name.startswith(".")), key=order)


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a ClipError that names the file."""
    faults = (OSError, *faults)
    try:
        yield
    except faults as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise ClipError(f"{path}: cannot be read as {kind} ({cause}).") from None
