"""Finding a corpus's files, whichever of its folders the user names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from signloom.corpus.clip import PARTS, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.paths import folded, posix
from signloom.corpus.row import SPLIT_NAMES, split_in_name
from signloom.errors import SignloomError, UsageError

MAX_DEPTH = 8
TABLE_SUFFIX = r"\.(csv|tsv|txt|xlsx)"
SPLIT_WORD = f"({'|'.join(SPLIT_NAMES)})"


def folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _entries_by_depth(folder: Path, skip: str = "") -> Iterator[list[os.DirEntry[str]]]:
    folders = [str(folder)]
    for _ in range(MAX_DEPTH):
        entries: list[os.DirEntry[str]] = []
        for parent in folders:
            with suppress(OSError):
                entries += (entry for entry in os.scandir(parent) if entry.name[0] != ".")
        yield entries
        folders = [e.path for e in entries if e.is_dir() and not re.fullmatch(skip, e.name)]


def _matches_by_depth(folder: Path, pattern: str, skip: str) -> Iterator[list[Path]]:
    for entries in _entries_by_depth(folder, skip):
        yield sorted(Path(e.path) for e in entries if re.fullmatch(pattern, e.name, re.IGNORECASE))


def nearest(folder: Path, pattern: str, skip: str = "") -> list[Path]:
    """The matching names least deep in `folder`, so that a million frames are not listed."""
    return next(filter(None, _matches_by_depth(folder, pattern, skip)), [])


def nearest_named(folder: Path, stems: set[str]) -> list[Path]:
    """Like `nearest`, for the files and folders that have one of these names before a suffix."""
    levels = (
        sorted(Path(e.path) for e in entries if e.name.partition(".")[0] in stems)
        for entries in _entries_by_depth(folder)
    )
    return next(filter(None, levels), [])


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


def split_files(
    source: Path,
    builder: CorpusBuilder,
    pattern: str,
    example: str,
    match: str | None,
    is_complete: Callable[[Path], bool] = bool,
) -> dict[SplitName | None, Path]:
    """One file for each split, of those with `match` in their path.

    Files that are not complete count only where none is.
    """
    root, paths = folder_of(source), [source]
    if source.is_dir():
        levels = (
            [p for p in level if p.is_file() and folded(match or "") in folded(_within(root, p))]
            for level in _matches_by_depth(source, pattern, "")
        )
        paths = next(filter(None, levels), [])
    if not paths:
        wanted = f" with {match!r} in its path" if match else ""
        raise SignloomError(f"{source} holds no file such as {example}{wanted}.")
    files: dict[SplitName | None, Path] = {}
    for path in list(filter(is_complete, paths)) or paths:
        split = split_in_name(path.name) or SPLIT_NAMES.get(path.parent.name.lower())
        if files.setdefault(split, path) != path:
            raise UsageError(
                f"{source} holds both {_within(root, files[split])} and {_within(root, path)}. "
                "Choose one set of files with --match and a part of their path."
            )
    builder.files = list(files.values())
    missing = [name for name in PARTS if name not in files]
    if missing and source.is_dir() and None not in files:
        builder.notes.append(f"{source} has no file for the {' or '.join(missing)} split.")
    return dict(sorted(files.items(), key=lambda item: item[0] != "train"))


def _within(folder: Path, path: Path) -> str:
    return path.relative_to(folder).as_posix()


class MediaIndex:
    """The files in and below a folder, for labels that give a name or another machine's path."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self.folder = folder
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for level in _matches_by_depth(folder.resolve(), pattern, ""):
            for path in level:
                self._paths[folded(path.name)].append(path)

    def __len__(self) -> int:
        return len(self._paths)

    def find(self, typed: str, split: SplitName | None = None) -> Path | None:
        """Of several with that name, the one whose folders agree best. A tie is a ValueError."""
        *folders, name = folded(posix(typed)).split("/")

        def fit(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(folders), map(folded, reversed(path.parent.parts)), strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            return shared, bool(split) and split_in_name(path.parent.name) == split

        paths = sorted(self._paths.get(name, []), key=fit, reverse=True)
        if paths[1:] and fit(paths[0]) == fit(paths[1]) and not paths[0].samefile(paths[1]):
            raise ValueError(f"{typed} could be {paths[0]} or {paths[1]}; choose with --media")
        return paths[0] if paths else None
