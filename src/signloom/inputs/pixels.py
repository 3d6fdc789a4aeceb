"""Pixels: the pictures of a video, scaled to a square."""

import math
import shutil
import time
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Self

import numpy as np
import torch
from filelock import FileLock
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from signloom import ranks
from signloom.errors import ClipError, NoSigningError
from signloom.files import atomic, cache_folder, digest
from signloom.inputs.signs import (
    MOST_FRAMES,
    Array,
    Clips,
    InputKind,
    Loaded,
    Signs,
    scratch_folder,
    survey_of,
)
from signloom.media.frames import FrameReader, probe
from signloom.media.identity import fingerprint
from signloom.media.info import ASSUMED_FPS_NOTE, MAX_FPS, MIN_FPS
from signloom.media.source import Source
from signloom.plugins import register
from signloom.pose.readers import is_pose_source
from signloom.progress import progress

PIXELS_AT_ONCE = 16_000_000
STILL_LEVELS = 12
"""A clip is still if no value varies by this much, of 255. Compression alone causes less."""
OTHER_SHAPE = 1.2
"""A picture gets a note if its aspect ratio differs from the training clips' by this factor."""
DISK_SHARE = 0.25
"""Of the free space, for decoded clips. The clips that do not fit are decoded at each use."""
KEPT_UNUSED_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Pixels(Signs):
    """The clips lie end to end, so there is no padding to compute on or to perturb."""

    frames: Tensor
    """(all frames, height, width, RGB): bytes as they are read, or floats from -1 to 1."""
    protected: Tensor | None = None
    """(all frames, boxes, 4): left, top, right, bottom, in fractions of the picture."""
    edited: Tensor | None = None
    """The same frames after diffusion editing, as bytes."""

    def scaled(self) -> Tensor:
        """The frames as float32 from -1 to 1."""
        if self.frames.is_floating_point():
            return self.frames
        return self.frames.float().sub_(127.5).div_(127.5)

    def by_clip(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Views of each clip's part of a tensor that has a row for each frame."""
        return tuple(rows.split(self.lengths))


@register
class PixelInput(InputKind):
    kind: str = "pixels"
    fps: float = Field(25, ge=MIN_FPS, le=MAX_FPS)
    size: int = Field(224, ge=32, le=1024, multiple_of=4)
    """The whole picture is scaled to a square of this side."""
    aspect: PositiveFloat | None = None
    """Set by training: the width of its pictures over their height."""

    gives = Pixels
    needs_video = True

    @property
    def frames_at_once(self) -> int:
        return PIXELS_AT_ONCE // self.size**2

    def fitted(self, sources: Sequence[Source]) -> Self:
        aspects = []
        for source in survey_of(sources):
            with suppress(ClipError):  # `open` reports it.
                aspects.append(_aspect(source))
        return self.model_copy(update={"aspect": median(aspects) if aspects else None})

    def open(self, sources: Sequence[Source], lasting: bool = False) -> PixelClips:
        return PixelClips(self, sources, lasting)

    def decode(self, source: Source) -> Array:
        """(frames, size, size, RGB) bytes."""
        frames: list[Tensor] = []
        aspect = _aspect(source)
        with closing(FrameReader()) as reader:
            for picture in reader.read(
                source, self.fps, math.ceil(self.size * max(aspect, 1 / aspect))
            ):
                if len(frames) == MOST_FRAMES:
                    raise ClipError(
                        f"{source.path}: a video model reads up to {MOST_FRAMES / self.fps:g} s "
                        "at a time. Cut the clip into sentences."
                    )
                frames.append(resized(torch.tensor(picture)[None], self.size))
        return torch.cat(frames).numpy()

    def notes_on(self, source: Source) -> tuple[str, ...]:
        notes = [ASSUMED_FPS_NOTE] if source.fps is None and source.path.is_dir() else []
        if self.aspect and not 1 / OTHER_SHAPE < _aspect(source) / self.aspect < OTHER_SHAPE:
            info = probe(source)
            notes.append(
                f"The picture is {info.width}×{info.height}, and the model's training pictures "
                f"are {self.aspect:.2f} times as wide as high. Frame the signer alike with --crop."
            )
        return tuple(notes)

    def collate(self, clips: Sequence[Array]) -> Pixels:
        return Pixels([len(clip) for clip in clips], torch.from_numpy(np.concatenate(clips)))


class PixelClips(Clips):
    """Each clip is decoded at the start, so that a damaged one is known before training.

    It is kept as one file, which other processes and later runs find if it is `lasting`.
    """

    kind: PixelInput

    def __init__(self, kind: PixelInput, sources: Sequence[Source], lasting: bool) -> None:
        self.kind, self._sources, self._keys = kind, sources, dict[Source, str]()
        if lasting:
            self._folder = cache_folder("frames")
        else:
            self._folder = Path(mkdtemp(dir=scratch_folder()))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        used = _sweep(self._folder)
        self._room = DISK_SHARE * (shutil.disk_usage(self._folder).free + used) - used
        super().__init__(kind, self._load_all())

    def _load_all(self) -> Iterator[Loaded]:
        with (
            progress("Reading video", len(self._sources)) as advance,
            ThreadPoolExecutor(ranks.cores()) as pool,
        ):
            for clip in pool.map(self._load, self._sources, buffersize=ranks.cores()):
                advance()
                yield clip

    def _load(self, source: Source) -> Loaded:
        try:
            return self.frames_of(source), self.kind.notes_on(source)
        except ClipError as error:
            return error

    def _store(self, index: int, frames: Array) -> None:
        """Nothing to do: `frames_of` has already kept the clip, in a file of its own."""

    def read(self, index: int) -> Array:
        return self.matching(index, self._sources[index])

    def matching(self, index: int, source: Source) -> Array:
        """The frames of a source that must be as long as clip `index` was when it was opened."""
        frames = self.frames_of(source)
        if len(frames) != self.lengths[index]:
            raise ClipError(
                f"{source.path} has {len(frames)} frames, not {self.lengths[index]}. "
                "It has changed: put it back as it was, or make it again."
            )
        return frames

    def frames_of(self, source: Source) -> Array:
        if is_pose_source(source):
            raise ClipError(f"{source.path}: it holds no pictures, and this model reads video.")
        if source not in self._keys:
            self._keys[source] = digest(fingerprint(source), self.kind.fps, self.kind.size)
        path = self._folder / f"{self._keys[source]}.npy"
        with FileLock(self._folder / f".{path.name[:2]}.lock"):
            with suppress(OSError, ValueError, EOFError):
                frames: Array = np.load(path, mmap_mode="r")
                path.touch()
                return frames
            frames = self.kind.decode(source)
            if np.ptp(frames, axis=0).max() < STILL_LEVELS:
                raise NoSigningError("Nothing moves in the picture.")
            if frames.nbytes <= self._room:
                self._room -= frames.nbytes
                with suppress(OSError), atomic(path) as partial:
                    np.save(partial, frames)
            return frames


def _sweep(folder: Path) -> int:
    """Delete the clips that no run has read for a while, and count the bytes of the others."""
    used = 0
    for path in folder.glob("*.npy"):
        with suppress(OSError):
            status = path.stat()
            if time.time() - status.st_mtime > KEPT_UNUSED_S:
                path.unlink()
            else:
                used += status.st_size
    return used


def resized(frames: Tensor, size: int) -> Tensor:
    """(frames, height, width, RGB) bytes as squares."""
    if frames.shape[1:3] == (size, size):
        return frames
    planes = frames.contiguous().permute(0, 3, 1, 2)
    if frames.is_cpu:
        planes = functional.interpolate(planes, (size, size), mode="bilinear", antialias=True)
    else:  # A GPU cannot interpolate bytes. It only enlarges crops, so needs no antialiasing.
        planes = (
            functional.interpolate(planes.half(), (size, size), mode="bilinear").round_().byte()
        )
    return planes.permute(0, 2, 3, 1).contiguous()


def _aspect(source: Source) -> float:
    info = probe(source)
    assert info.width and info.height
    return info.width / info.height
