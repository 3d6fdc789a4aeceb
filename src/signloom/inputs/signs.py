"""What all kinds of input share: the batch, the opened clips, and the kind's interface."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from tempfile import SpooledTemporaryFile
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveFloat
from torch import Tensor

from signloom.errors import ClipError
from signloom.files import cache_folder
from signloom.media.source import Source
from signloom.plugins import Part
from signloom.tensors import padded_length, upload
from signloom.text.tokenizer import PAD

MOST_FRAMES = 2000
"""Of a training clip."""
SURVEYED_CLIPS = 200
BYTES_IN_MEMORY = 16 << 20

type Array = NDArray[Any]
type Loaded = tuple[Array, tuple[str, ...]] | ClipError
"""One clip's frames, with notes for the user; or why it has none."""
type SideJudge = Callable[[Signs], Tensor]
"""A trained model's `right_lead`: below 0 for each clip that it reads as its mirror image."""


@dataclass(frozen=True)
class Signs:
    """A batch of clips, as an encoder reads it."""

    lengths: list[int]
    """Frames in each clip. They stay on the host, so shapes are known without a wait."""

    def mirrored(self, chosen: Tensor) -> Self:
        """Swap the sides of the clips for which `chosen` is True, in a kind that has sides."""
        raise NotImplementedError

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        changed: dict[str, Any] = {n: change(v) for n, v in values.items() if isinstance(v, Tensor)}
        return replace(self, **changed)

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: upload(tensor, device))


@dataclass(frozen=True)
class Frames(Signs):
    """A padded batch with one vector for each frame."""

    mask: Tensor
    """(clips, frames), True before the padding."""

    @property
    def vectors(self) -> Tensor:
        """(clips, frames, dimensions)"""
        raise NotImplementedError


@dataclass(frozen=True)
class Glosses(Signs):
    ids: Tensor
    """(clips, glosses), padded with PAD."""


class InputKind(Part):
    """How files become batches. Training and translation both come this way."""

    family = "input"
    gives: ClassVar[type[Signs]]
    reads_poses: ClassVar[bool] = False
    needs_video: ClassVar[bool] = False
    fps: PositiveFloat = 25

    @property
    def frames_at_once(self) -> int:
        """How many frames to translate in one batch."""
        return 8192

    @property
    def vector_size(self) -> int:
        """For a kind that gives `Frames`."""
        raise NotImplementedError

    @property
    def splicer(self) -> Callable[[Array, Array], Array] | None:
        """For a kind whose signs can be recombined: it fits one take to replace another."""
        return None

    @property
    def learns_side(self) -> bool:
        """Whether the network is to tell a clip from its mirror image, and read either alike."""
        return False

    def lead_alike(
        self, clips: Clips, signers: Sequence[str | None], judge: SideJudge | None = None
    ) -> None:
        """Turn training clips so that the same hand leads for every signer."""

    def turned(self, frames: Array) -> Array:
        """One clip's mirror image, for a kind that `learns_side`."""
        raise NotImplementedError

    def fitted(self, sources: Sequence[Source]) -> Self:
        """These settings, completed from a sample of the training clips."""
        return self

    def open_training(self, sources: Sequence[Source], extra: Sequence[Source] = ()) -> Clips:
        """The `kind` of these clips is the one that the model keeps. `extra` has no say in it."""
        return self.fitted(sources).open([*sources, *extra], lasting=True)

    def open(self, sources: Sequence[Source], lasting: bool = False) -> Clips:
        """With `lasting`, decoded pictures may be cached for other processes and runs."""
        return Clips(self, self.load(sources))

    def load(self, sources: Sequence[Source]) -> Iterable[Loaded]:
        raise NotImplementedError

    def collate(self, clips: Sequence[Array]) -> Signs:
        raise NotImplementedError


class Clips:
    """Opened clips. They are kept in a temporary file, so that memory does not grow with them."""

    def __init__(self, kind: InputKind, loaded: Iterable[Loaded]) -> None:
        self.kind = kind
        self.lengths: list[int] = []
        """Frames in each clip; 0 for one that has an error."""
        self.errors: dict[int, ClipError] = {}
        self.notes: dict[int, tuple[str, ...]] = {}
        self._places: dict[int, tuple[int, tuple[int, ...], np.dtype]] = {}
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=scratch_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        for index, clip in enumerate(loaded):
            if isinstance(clip, ClipError):
                self.errors[index] = type(clip)(*clip.args)  # Its traceback would hold frames.
                self.lengths.append(0)
                continue
            frames, notes = clip
            self.lengths.append(len(frames))
            self._store(index, frames)
            if notes:
                self.notes[index] = notes

    def _store(self, index: int, frames: Array) -> None:
        self._places[index] = self._file.tell(), frames.shape, frames.dtype
        self._file.write(np.ascontiguousarray(frames).data)

    def rewrite(self, index: int, frames: Array) -> None:
        """With frames of the same shape and type."""
        self._file.seek(self._places[index][0])
        self._store(index, frames)

    def read(self, index: int) -> Array:
        """One clip's frames, along the first axis."""
        offset, shape, dtype = self._places[index]
        frames = np.empty(shape, dtype)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(frames.data)
        return frames

    def batch(self, indices: Sequence[int]) -> Signs:
        return self.kind.collate([self.read(index) for index in indices])


def scratch_folder() -> str | None:
    """In the cache, since the system's temporary folder may be held in memory."""
    with suppress(OSError):
        return str(cache_folder("batches"))
    return None


def survey_of(sources: Sequence[Source]) -> list[Source]:
    """A sample in which the order of the rows plays no part."""
    return sorted(sources, key=str)[:: -(-len(sources) // SURVEYED_CLIPS) or 1]


def pad_frames(clips: Sequence[Array], value: float = 0) -> Tensor:
    """(clips, padded frames, ...) in float32."""
    shape = len(clips), padded_length(max(map(len, clips))), *clips[0].shape[1:]
    padded = np.empty(shape, np.float32)
    for row, clip in zip(padded, clips, strict=True):
        row[: len(clip)], row[len(clip) :] = clip, value
    return torch.from_numpy(padded)


def pad_ids(rows: Sequence[Sequence[int]], multiple: int = 1) -> Tensor:
    ids = np.full((len(rows), padded_length(max(map(len, rows)), multiple)), PAD, np.int64)
    for padded, row in zip(ids, rows, strict=True):
        padded[: len(row)] = row
    return torch.from_numpy(ids)


def within_budget[T](
    items: Iterable[T], length: Callable[[T], int], frames: int
) -> Iterator[list[T]]:
    """Consecutive groups that hold about `frames` frames once they are padded."""
    group: list[T] = []
    longest = 0
    for item in items:
        if group and (len(group) + 1) * max(longest, length(item)) > frames:
            yield group
            group, longest = [], 0
        group.append(item)
        longest = max(longest, length(item))
    if group:
        yield group


def by_length(clips: Clips, indices: Iterable[int], frames: int) -> Iterator[list[int]]:
    """The readable clips among `indices`, in batches of similar length."""
    length = clips.lengths.__getitem__
    readable = [index for index in indices if index not in clips.errors]
    return within_budget(sorted(readable, key=length), length, frames)
