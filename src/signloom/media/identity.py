"""A name for a clip's content, whatever its file is called."""

import hashlib
from functools import lru_cache
from pathlib import Path

from signloom.files import digest
from signloom.media.folder import PICTURE_SUFFIXES
from signloom.media.info import check_file, numbered_files, reading
from signloom.media.source import Source


def fingerprint(source: Source) -> str:
    """Changes with the bytes of the file or folder, and with the part of it that is read."""
    with reading(source.path, "a file"):
        if source.path.is_dir():
            files = numbered_files(source.path, (*PICTURE_SUFFIXES, ".json"))
        else:
            check_file(source.path)
            files = [source.path]
        content = [file_hash(file) for file in files]
    numbers = [None if n is None else float(n) for n in (source.start_s, source.end_s, source.fps)]
    return digest(content, numbers, source.crop, source.layout, source.member)


def file_version(path: Path) -> tuple[int, ...]:
    """Differs once a file is rewritten or replaced, even with its old date put back."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_hash(path: Path) -> str:
    # A small file is quick to hash, and can be rewritten within one tick of the file clock.
    if path.stat().st_size < 1 << 18:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _hash_once(path, file_version(path))


@lru_cache(maxsize=1 << 16)
def _hash_once(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
