"""Files that hold bare arrays: .npy, .npz, HDF5, and a folder with one .npy a frame."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from signloom.errors import ClipError
from signloom.media.identity import file_version
from signloom.media.opening import check_file, numbered_files, reading
from signloom.media.source import Source

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
_USUAL_ENTRIES = ("keypoints", "landmarks", "features")
_CONFIDENCE_ENTRIES = ("scores", "keypoint_scores", "confidence")
_LSAT_POINTS = (543, 4)
_FAULTS = (
    *(ValueError, EOFError, SyntaxError, TypeError, OverflowError, TokenError, RuntimeError),
    *(BadZipFile, ZlibError, KeyError),  # The last is h5py's for a link that leads nowhere.
)


@contextmanager
def open_array(source: Source) -> Iterator[NDArray[Any]]:
    """The source's whole array. Of .npy and HDF5 files, only what is then sliced is read."""
    path = source.path
    with reading(path, "an array of numbers; pickled objects are never loaded", *_FAULTS):
        if path.is_dir():
            yield _numbers(path, _stacked(path))
            return
        check_file(path)
        match path.suffix.lower():
            case ".npy":
                yield _numbers(path, np.asarray(np.lib.format.open_memmap(path, "r")))
            case ".npz":
                yield _numbers(path, _npz_entry(path, file_version(path), source.member))
            case _:
                import h5py

                with h5py.File(path) as file:
                    yield _numbers(path, _entry(path, file, source.member))


def _numbers(path: Path, values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "fiu":
        raise ClipError(f"{path}: the array holds {values.dtype} values, not numbers.")
    if not values.ndim or not values.size:
        raise ClipError(f"{path}: the file holds no frames.")
    return values


def _stacked(folder: Path) -> NDArray[Any]:
    files = numbered_files(folder, [".npy"])
    first = np.load(files[0]).squeeze()
    if first.ndim > 1 and (first.ndim > 2 or first.shape[1] > 4):
        raise ClipError(
            f"{folder}: {files[0].name} has the shape {first.shape}, which is not one frame. "
            "Name each clip's own file."
        )
    frames = [first]
    for file in files[1:]:
        frames.append(np.load(file).squeeze())
        if frames[-1].shape != first.shape:
            raise ClipError(
                f"{file}: its shape differs from that of {files[0].name}. "
                "Keep only one clip's frames in a folder."
            )
    return np.stack(frames)


@lru_cache(maxsize=1)  # Spans of one entry follow each other in a table.
def _npz_entry(path: Path, version: object, member: str | None) -> NDArray[Any]:
    return np.asarray(_entry(path, _npz(path, version), member))


@lru_cache(maxsize=1)  # Listing an archive of thousands of clips costs more than reading one.
def _npz(path: Path, version: object) -> NpzFile[Any]:
    return NpzFile(path, allow_pickle=False)  # type: ignore[arg-type]


def _entry(path: Path, entries: Mapping[str, Any], member: str | None) -> Any:
    """The named array, or else the only or the usual one."""
    name = member or next((name for name in _USUAL_ENTRIES if name in entries), None)
    if name is None and len(entries) == 1:
        (name,) = entries
    if name is None or name not in entries:
        fault = f"has no entry {name}" if name else f"holds {len(entries)} entries"
        raise ClipError(
            f"{path}: the file {fault}. Name one in the table's member column, "
            f"such as {next(iter(entries), 'keypoints')}."
        )
    values = entries[name]
    if isinstance(values, Mapping):
        return _entry(path, values, None)
    if not hasattr(values, "shape"):
        raise ClipError(f"{path}: the entry {name} is not an array.")
    if name == "keypoints" and values.shape[1:] == (np.prod(_LSAT_POINTS),):
        return np.reshape(values, (-1, *_LSAT_POINTS))
    for scores in (entries[name] for name in _CONFIDENCE_ENTRIES if name in entries):
        if values.ndim > 2 and getattr(scores, "shape", None) == values.shape[:-1]:
            return np.concatenate([values, np.expand_dims(scores, -1)], axis=-1)
    return values
