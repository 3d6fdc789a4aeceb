"""A name for a clip's content, whatever its file is called."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

from signloom.files import cache_folder, digest, write_text
from signloom.media.folder import PICTURE_SUFFIXES
from signloom.media.info import check_file, numbered_files, reading
from signloom.media.source import Source

REMEMBERED_BYTES = 1 << 18
"""Less is quick to hash again."""
CLOCK_TICK_NS = 2 * 10**9
"""Of the coarsest file clock. A file this new could change again and keep its dates."""


def fingerprint(source: Source) -> str:
    """Changes with the bytes of the file or folder, and with the part of it that is read."""
    with reading(source.path, "a file"):
        if source.path.is_dir():
            files = numbered_files(source.path, (*PICTURE_SUFFIXES, ".json"))
        else:
            check_file(source.path)
            files = [source.path]
        content = _hashes(files)
    numbers = [None if n is None else float(n) for n in (source.start_s, source.end_s, source.fps)]
    return digest(content, numbers, source.crop, source.layout, source.member)


def _hashes(files: list[Path]) -> list[str]:
    """A corpus of many gigabytes is hashed once, not at the start of every command."""
    versions = [file_version(file) for file in files]
    size = sum(version.size for version in versions)
    changed_ns = max((version.ctime_ns for version in versions), default=0)
    if size < REMEMBERED_BYTES or abs(time.time_ns() - changed_ns) < CLOCK_TICK_NS:
        return [file_hash(file) for file in files]
    remembered = cache_folder("hashes") / digest(str(files[0].absolute()), versions)
    if not remembered.exists() or not remembered.stat().st_size:  # A power cut can empty it.
        write_text(remembered, " ".join(map(file_hash, files)))
    return remembered.read_text("ascii").split()


class FileVersion(NamedTuple):
    device: int
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


def file_version(path: Path) -> FileVersion:
    """Differs once a file is rewritten or replaced, even with its old date put back."""
    status = path.stat()
    return FileVersion(
        status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
