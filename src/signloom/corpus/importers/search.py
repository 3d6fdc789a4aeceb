"""Finding a corpus's files, whichever of its folders the user names."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from signloom.errors import SignloomError

MAX_DEPTH = 8
TABLE_SUFFIX = r"\.(csv|tsv|txt|xlsx)"


def folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _matches_by_depth(folder: Path, pattern: str, skip: str) -> Iterator[list[Path]]:
    folders = [str(folder)]
    for _ in range(MAX_DEPTH):
        entries: list[os.DirEntry[str]] = []
        for parent in folders:
            with suppress(OSError):
                entries += (entry for entry in os.scandir(parent) if entry.name[0] != ".")
        yield sorted(Path(e.path) for e in entries if re.fullmatch(pattern, e.name, re.IGNORECASE))
        folders = [e.path for e in entries if e.is_dir() and not re.fullmatch(skip, e.name)]


def nearest(folder: Path, pattern: str, skip: str = "") -> list[Path]:
    """The matching names least deep in `folder`, so that a million frames are not listed."""
    return next(filter(None, _matches_by_depth(folder, pattern, skip)), [])


def everywhere(folder: Path, pattern: str, skip: str = "") -> list[Path]:
    """Every matching name, leaving out hidden ones and the folders that match `skip`."""
    paths = (path for level in _matches_by_depth(folder, pattern, skip) for path in level)
    once: dict[Path, Path] = {}
    for path in paths:  # Links can lead to one file by many ways.
        once.setdefault(path.resolve(), path)
    return list(once.values())


def annotation_files(
    source: Path, pattern: str, example: str, *, all_depths: bool = False
) -> list[Path]:
    """`source` itself if it is a file, or else the files in it whose names match."""
    if not source.is_dir():
        return [source]
    if files := (everywhere if all_depths else nearest)(source, pattern):
        return files
    raise SignloomError(f"{source} holds no file such as {example}.")
