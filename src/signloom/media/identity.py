"""A name for a clip's content, whatever its file is called."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from signloom.files import cache_folder, digest, file_hash, write_text
from signloom.media.folder import PICTURE_SUFFIXES
from signloom.media.opening import check_file, numbered_files, reading
from signloom.media.source import Source

SAMPLES, SAMPLE_BYTES = 16, 4096
REMEMBERED_BYTES = 1 << 18
"""The hashes of smaller files are not cached, as they are quick to compute."""
CLOCK_TICK_NS = 2 * 10**9
"""The step of the coarsest file clock. A file that changed more recently could change again and
keep its dates, so its hash is not cached."""


def fingerprint(source: Source, content: list[str] | None = None) -> str:
    """Changes with the bytes of the file or folder, and with the part of it that is read.

    A caller with many parts of one file can give its `content_hashes`.
    """
    content = content_hashes(source.path) if content is None else content
    numbers = [None if n is None else float(n) for n in (source.start_s, source.end_s, source.fps)]
    return digest(content, numbers, source.crop, source.layout, source.member)


def content_hashes(path: Path) -> list[str]:
    with reading(path, "a file"):
        if not path.is_dir():
            check_file(path)
            return _hashes([path])
        frames = numbered_files(path, (*PICTURE_SUFFIXES, ".json"))
        arrays = numbered_files(path, (".npy",))
        # A stray array among pictures is not read. Many are, and then they are the clip.
        return _hashes(frames + arrays if 2 * len(arrays) > len(frames) else frames)


def sampled_hash(path: Path, size_bytes: int) -> str:
    """Tells recordings apart as a hash of every byte does, in the same time whatever their size.

    It can miss a small edit, so caches go by `fingerprint`.
    """
    if size_bytes <= SAMPLES * SAMPLE_BYTES:
        return file_hash(path)
    blocks = []
    with path.open("rb", buffering=0) as file:
        for index in range(SAMPLES):
            file.seek(size_bytes * index // SAMPLES // SAMPLE_BYTES * SAMPLE_BYTES)
            blocks.append(file.read(SAMPLE_BYTES))
    if len(set(blocks)) < SAMPLES:  # Mostly padding, so the samples may have missed the content.
        return _hashes([path])[0]
    return hashlib.sha256(b"".join([b"%d" % size_bytes, *blocks])).hexdigest()


def _hashes(files: list[Path]) -> list[str]:
    """A corpus of many gigabytes is hashed once, not at the start of every command."""
    versions = [file_version(file) for file in files]
    size = sum(version.size for version in versions)
    changed_ns = max((version.ctime_ns for version in versions), default=0)
    if size < REMEMBERED_BYTES or abs(time.time_ns() - changed_ns) < CLOCK_TICK_NS:
        return [file_hash(file) for file in files]
    name = digest(str(files[0].absolute()), versions)
    with suppress(OSError):
        if remembered := (cache_folder("hashes") / name).read_text("ascii").split():
            return remembered
    hashes = [file_hash(file) for file in files]
    with suppress(OSError):  # A full or read-only cache only costs time.
        write_text(cache_folder("hashes") / name, " ".join(hashes))
    return hashes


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
