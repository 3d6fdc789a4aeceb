"""Reading other people's pickles without running them.

A pickle names functions and calls them. Here each name on the allow-list stands for a function of
ours that builds an array or a container, and any other name ends the reading. Torch is not loaded:
a tensor becomes a NumPy view of the bytes that were read.
"""

import gzip
import io
import math
import pickle
import re
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from signloom.errors import SignloomError

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    **{"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": "<u2"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"},
}
_DAMAGE = (
    *(pickle.UnpicklingError, EOFError, ValueError, TypeError, LookupError, AttributeError),
    *(OverflowError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error),
)


class _NotAllowed(Exception):
    """Its argument is the name that the pickle asked for."""


def read_pickle(path: Path) -> Any:
    """The content of a plain or gzipped pickle, or of a file that `torch.save` wrote."""
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                with gzip.open(file) as unpacked:
                    content = _load(unpacked)
                    unpacked.read(1)  # The checksum is tested at the end of the file.
                    return content
            return _load(file)
    except _NotAllowed as name:
        raise SignloomError(
            f"{path} asks for {name}, and is refused: only arrays, tensors, numbers, text and "
            "containers are read from a pickle. Nothing in it was run."
        ) from None
    except _DAMAGE as error:
        cause = (
            "cut short" if re.search("truncated|ended before|Ran out", str(error)) else "damaged"
        )
        raise SignloomError(f"{path} is {cause} or is no pickle ({error}). Get it again.") from None
    except MemoryError:
        raise SignloomError(f"{path} is damaged, or needs more memory than is free.") from None
    except OSError as error:
        raise SignloomError(f"Cannot read {path}: {error.strerror}.") from None


def _load(file: Any) -> Any:
    if file.peek(2).startswith(b"PK"):
        return _torch_zip(file)
    content = _Unpickler(file).load()
    if isinstance(content, int) and content == _TORCH_MAGIC:
        return _torch_stream(file)
    return content


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storage: Callable[..., Any] | None = None) -> None:
        super().__init__(file, encoding="utf-8")
        self._storage = storage

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        home = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if (build := _ALLOWED.get(f"{home}.{name}")) is None:
            raise _NotAllowed(f"{module}.{name}"[:200])
        # A pickle can set attributes on what it is given, so it gets a wrapper of its own.
        return lambda *arguments: build(*arguments)

    def persistent_load(self, saved: Any) -> Any:
        if self._storage is None:
            raise ValueError("it refers to data outside itself")
        _, code, key, _device, count, *view = saved
        if code not in _STORAGES.values() or any(view):
            raise ValueError("it holds an unknown kind of tensor")
        return self._storage(key, np.dtype(code), count)


def _torch_zip(file: IO[bytes]) -> Any:
    """The format of `torch.save` since torch 1.6."""
    with zipfile.ZipFile(file) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        stored: dict[str, bytes] = {}

        def storage(key: str, dtype: np.dtype, count: int) -> NDArray[Any]:
            if key not in stored:
                stored[key] = archive.read(f"{folder}/data/{key}")
            return _floats_widened(np.frombuffer(stored[key], dtype, count))

        with archive.open(f"{folder}/data.pkl") as content:
            return _Unpickler(content, storage).load()


def _torch_stream(file: IO[bytes]) -> Any:
    """The older format, after its magic number: four pickles, and then each storage's bytes."""
    storages: dict[str, tuple[NDArray[Any], np.dtype]] = {}

    def storage(key: str, dtype: np.dtype, count: int) -> NDArray[Any]:
        if key not in storages:  # Tensors are views of it, and so see it filled below.
            storages[key] = np.empty(count, _floats_widened(np.empty(0, dtype)).dtype), dtype
        return storages[key][0]

    _version, _system, content, keys = (_Unpickler(file, storage).load() for _ in range(4))
    if sorted(keys) != sorted(storages):
        raise ValueError("the data of a tensor is missing")
    for values, dtype in map(storages.__getitem__, keys):
        data = file.read(8 + len(values) * dtype.itemsize)
        values[:] = _floats_widened(np.frombuffer(data, dtype, len(values), offset=8))
    return content


def _storage_in(data: bytes) -> NDArray[Any]:
    """A tensor in an ordinary pickle keeps its storage as the bytes of an older torch file."""
    file = io.BytesIO(data)

    def storage(key: str, dtype: np.dtype, count: int) -> NDArray[Any]:
        # The values come last. The pickle holds on to `data`, so a copy would double the memory.
        return np.frombuffer(data, dtype, count, len(data) - count * dtype.itemsize)

    *_, values, _keys = [_Unpickler(file, storage).load() for _ in range(5)]
    if file.tell() + 8 + values.nbytes != len(data):
        raise ValueError("a tensor's data has the wrong length")
    return _floats_widened(values)


def _floats_widened(values: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no bfloat16. It is read as 16 bits, which are the upper half of a float32."""
    return (values.astype("<u4") << 16).view("<f4") if values.dtype == "<u2" else values


def _tensor(
    storage: NDArray[Any], offset: int, shape: tuple[int, ...], steps: tuple[int, ...], *_: object
) -> NDArray[Any]:
    # Steps of 0 would let a few bytes pose as a huge array. NumPy checks the bounds.
    if storage.dtype.hasobject or math.prod(shape) > max(storage.size, 2**20):
        raise ValueError("a tensor is larger than its data")
    size = storage.dtype.itemsize
    return _Array(shape, storage.dtype, storage, offset * size, [step * size for step in steps])


class _Dtype:
    """Stands in for NumPy's own, whose pickled state can make it take bytes for pointers."""

    __slots__ = ("dtype",)

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufUSO]\d+", code):
            raise _NotAllowed(f"the NumPy type {code[:20]}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        _, shape, kind, fortran, data = state
        if self.size or self.base is not None:
            raise ValueError("an array is filled twice")
        unit = 1 if _dtype(kind).hasobject else _dtype(kind).itemsize
        if len(data) != math.prod(shape) * unit:
            raise ValueError("an array's data has the wrong length")
        super().__setstate__((1, shape, _dtype(kind), fortran, data))


def _dtype(kind: object) -> np.dtype:
    if not isinstance(kind, _Dtype):
        raise ValueError("an array has no type")
    return kind.dtype


def _from_buffer(data: bytes, kind: _Dtype, shape: Any, order: Any, axes: Any = None) -> Any:
    values = np.frombuffer(data, _dtype(kind)).view(_Array)
    if order == "K":
        return values.reshape(shape).transpose(axes)
    return values.reshape(shape, order=order)


_ALLOWED: dict[str, Callable[..., Any]] = {
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.list": list,
    "builtins.dict": dict,
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),  # Bytes, before protocol 3.
    "collections.OrderedDict": OrderedDict,
    "collections.defaultdict": lambda *_: {},
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,  # Only ever named, as an argument of the next.
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy.core.multiarray.scalar": lambda kind, data: np.frombuffer(data, _dtype(kind)).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.Size": tuple,
    "torch.storage._load_from_bytes": _storage_in,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda values, *_: values,
}
