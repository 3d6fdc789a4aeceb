"""From files to batches of pixels. Training and translation both come this way."""

import math
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from statistics import median
from tempfile import SpooledTemporaryFile
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from signloom import ranks
from signloom.errors import ClipError, NoSigningError
from signloom.files import cache_folder
from signloom.inputs.keypoint_clips import BYTES_IN_MEMORY, SURVEYED_CLIPS
from signloom.inputs.pixels import Pixels
from signloom.media.frames import FrameReader, probe
from signloom.media.info import ASSUMED_FPS_NOTE, MAX_FPS, MIN_FPS, MediaInfo
from signloom.media.source import Source
from signloom.pose.readers import is_pose_source
from signloom.progress import progress
from signloom.settings import Settings

MOST_FRAMES = 2000
STORED_BYTES = 2 << 30
"""This much of the shrunken frames is kept in a temporary file. The rest is decoded again."""
PIXELS_AT_ONCE = 16_000_000
STILL_LEVELS = 12
"""Of 255. Compression alone changes a shrunken frame by less."""
OTHER_SHAPE = 1.2


class PixelInput(Settings):
    kind: Literal["pixels"] = "pixels"
    fps: float = Field(25, ge=MIN_FPS, le=MAX_FPS)
    size: int = Field(224, ge=32, le=1024, multiple_of=4)
    """The whole picture is scaled to a square of this side."""
    aspect: PositiveFloat | None = None
    """Set by training: the width of its pictures over their height."""

    @property
    def frames_at_once(self) -> int:
        return PIXELS_AT_ONCE // self.size**2

    def fitted(self, sources: Sequence[Source]) -> Self:
        """These settings, completed from a sample of the training clips."""
        aspects = []
        for source in sources[:: -(-len(sources) // SURVEYED_CLIPS)]:
            with suppress(ClipError):  # `open` reports it.
                aspects.append(_aspect(probe(source)))
        return self.model_copy(update={"aspect": median(aspects) if aspects else None})

    def open(self, sources: Sequence[Source]) -> PixelClips:
        return PixelClips(self, sources)

    def read(self, source: Source) -> tuple[Tensor, MediaInfo]:
        """(frames, size, size, RGB) bytes, and the description of the original."""
        if is_pose_source(source):
            raise ClipError(f"{source.path}: it holds keypoints, and this model reads video.")
        frames: list[Tensor] = []
        with closing(FrameReader()) as reader:
            info = reader.probe(source)
            shorter_side_fits = math.ceil(self.size * max(_aspect(info), 1 / _aspect(info)))
            for picture in reader.read(source, self.fps, shorter_side_fits):
                if len(frames) == MOST_FRAMES:
                    raise ClipError(
                        f"{source.path}: a video model reads up to {MOST_FRAMES / self.fps:g} s "
                        "at a time. Cut the clip into sentences."
                    )
                frames.append(resized(torch.tensor(picture)[None], self.size))
        return torch.cat(frames), info


def resized(frames: Tensor, size: int) -> Tensor:
    """(frames, height, width, RGB) bytes as squares."""
    if frames.shape[1:3] == (size, size):
        return frames
    planes = frames.contiguous().permute(0, 3, 1, 2)
    planes = functional.interpolate(planes, (size, size), mode="bilinear", antialias=True)
    return planes.permute(0, 2, 3, 1).contiguous()


def _aspect(info: MediaInfo) -> float:
    assert info.width and info.height
    return info.width / info.height


class PixelClips:
    """Each clip is decoded once at the start, so that a damaged one is known before training."""

    def __init__(self, settings: PixelInput, sources: Sequence[Source]) -> None:
        self.settings, self.sources = settings, sources
        self.lengths = [0] * len(sources)
        self.errors: dict[int, ClipError] = {}
        self.notes: dict[int, tuple[str, ...]] = {}
        self._offsets: dict[int, int] = {}
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=str(cache_folder("batches")))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        with (
            progress("Reading video", len(sources)) as advance,
            ThreadPoolExecutor(ranks.cores()) as pool,
        ):
            for index, error in enumerate(pool.map(self._survey, range(len(sources)))):
                if error:
                    self.errors[index] = error
                advance()
        self.notes = dict(sorted(self.notes.items()))

    def _survey(self, index: int) -> ClipError | None:
        source = self.sources[index]
        try:
            frames, info = self.settings.read(source)
        except ClipError as error:
            return ClipError(*error.args)  # Its traceback would hold pictures.
        if (frames.amax(0) - frames.amin(0)).max() < STILL_LEVELS:
            return NoSigningError("Nothing moves in the picture.")
        self.lengths[index] = len(frames)
        if notes := self._notes(source, info):
            self.notes[index] = notes
        with self._lock:
            if self._file.tell() + frames.numel() <= STORED_BYTES:
                self._offsets[index] = self._file.tell()
                self._file.write(frames.numpy().data)
        return None

    def _notes(self, source: Source, info: MediaInfo) -> tuple[str, ...]:
        notes = [ASSUMED_FPS_NOTE] if source.fps is None and source.path.is_dir() else []
        usual = self.settings.aspect
        if usual and not 1 / OTHER_SHAPE < _aspect(info) / usual < OTHER_SHAPE:
            notes.append(
                f"The picture is {info.width}×{info.height}, and the model's training pictures "
                f"are {usual:.2f} times as wide as high. Frame the signer alike with --crop."
            )
        return tuple(notes)

    def batch(self, indices: Sequence[int]) -> Pixels:
        lengths, size = [self.lengths[index] for index in indices], self.settings.size
        frames = np.empty((sum(lengths), size, size, 3), np.uint8)
        for index, clip in zip(indices, np.split(frames, np.cumsum(lengths)[:-1]), strict=True):
            if index in self._offsets:
                with self._lock:
                    self._file.seek(self._offsets[index])
                    self._file.readinto(clip.data)
            else:
                clip[:] = self.read_again(index, self.sources[index])
        return Pixels(torch.tensor(lengths), torch.from_numpy(frames))

    def read_again(self, index: int, source: Source) -> Tensor:
        """The frames of a source that must be as long as clip `index` was when it was opened."""
        frames, _ = self.settings.read(source)
        if len(frames) != self.lengths[index]:
            raise ClipError(
                f"{source.path} has {len(frames)} frames, not {self.lengths[index]}. "
                "It has changed: put it back as it was, or make it again."
            )
        return frames
