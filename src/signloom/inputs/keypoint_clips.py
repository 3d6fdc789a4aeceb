"""From files to batches of keypoints. Training and translation both come this way."""

import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveFloat, field_validator

from signloom.errors import ClipError, NoSigningError
from signloom.files import cache_folder
from signloom.inputs.keypoints import PART_POINTS, Keypoints, Part, skeleton_indices
from signloom.inputs.signs import padded_length
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.loading import DEFAULT_FPS, load_tracks
from signloom.pose.normalise import normalise
from signloom.pose.plane import Plane
from signloom.pose.track import Track
from signloom.settings import Settings

SURVEYED_CLIPS = 200
BYTES_IN_MEMORY = 4 << 20


class KeypointInput(Settings):
    kind: Literal["keypoints"] = "keypoints"
    fps: PositiveFloat = DEFAULT_FPS
    parts: tuple[Part, ...] = ("hands", "body", "face")
    """The parts to use. Training leaves out those that most of its clips lack."""
    lead_with_right: bool = True
    """Mirror a clip in which the left hand leads."""
    required: tuple[Part, ...] = ()
    """Set by training: the parts that its clips always had, and that an input must have."""
    estimator: str | None = None
    """Set by training: where most of its points came from."""

    frames_at_once: ClassVar[int] = 8192
    """How many frames to translate in one batch."""

    @field_validator("parts")
    @classmethod
    def _hands_first(cls, parts: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(part for part in PART_POINTS if part in {"hands", *parts})

    def fitted(self, sources: Sequence[Source]) -> Self:
        """These settings, completed from a sample of the training clips."""
        sample = sources[:: -(-len(sources) // SURVEYED_CLIPS)]
        found: Counter[Part] = Counter()
        estimators: Counter[str] = Counter()
        for track in load_tracks(sample, self.fps):
            if isinstance(track, Track) and "hands" in (parts := parts_in(track)):
                found.update(parts)
                estimators[track.estimator] += 1
        parts = [part for part in self.parts if 2 * found[part] >= found["hands"]]
        return self.model_copy(
            update={
                "parts": tuple(parts),
                "required": tuple(part for part in parts if found[part] == found["hands"]),
                "estimator": max(estimators, key=estimators.__getitem__, default=None),
            }
        )

    def open(self, sources: Sequence[Source]) -> KeypointClips:
        return KeypointClips(self, load_tracks(sources, self.fps))


def parts_in(track: Track) -> list[Part]:
    seen = np.isfinite(track.points[..., 0]).any(0)
    return [part for part, points in PART_POINTS.items() if seen[points].any()]


class KeypointClips:
    """Normalised clips, packed into a temporary file so that memory does not grow with them."""

    def __init__(self, settings: KeypointInput, tracks: Iterable[Track | ClipError]) -> None:
        self.lengths: list[int] = []
        self.errors: dict[int, ClipError] = {}
        self.notes: dict[int, tuple[str, ...]] = {}
        self._settings = settings
        self._used = skeleton_indices(settings.parts)
        self._unused = sorted(set(range(len(skeleton.POINTS))) - set(self._used))
        self._offsets: list[int] = []
        folder = str(cache_folder("batches"))
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._reading = threading.Lock()
        for index, track in enumerate(tracks):
            self._offsets.append(self._file.tell())
            self.lengths.append(0)
            try:
                points = self._prepare(index, track)
            except ClipError as error:
                self.errors[index] = error.with_traceback(None)
            else:
                self.lengths[index] = len(points)
                self._file.write(points.tobytes())

    def _prepare(self, index: int, track: Track | ClipError) -> Plane:
        if isinstance(track, ClipError):
            raise track
        found, trained_on = parts_in(track), self._settings.estimator
        if "hands" not in found:
            raise NoSigningError("No hands were found." if found else "Nobody was found in view.")
        if lacking := [part for part in self._settings.required if part not in found]:
            raise NoSigningError(
                f"These {track.estimator} points have {', '.join(found)} but no "
                f"{' or '.join(lacking)}, and the model is trained on {trained_on} points with "
                f"{', '.join(self._settings.required)}."
            )
        notes = track.notes
        if trained_on not in (None, track.estimator):
            notes += (f"{track.estimator} points were mapped by name to the model's {trained_on}.",)
        if notes:
            self.notes[index] = notes
        return normalise(track, self._unused, self._settings.lead_with_right)[:, self._used]

    def batch(self, indices: Sequence[int]) -> Keypoints:
        lengths = [self.lengths[index] for index in indices]
        shape = len(indices), padded_length(max(lengths)), len(self._used)
        points = np.full(shape, np.nan, np.complex64)
        with self._reading:
            for row, index in enumerate(indices):
                self._file.seek(self._offsets[index])
                self._file.readinto(points[row, : self.lengths[index]].data)
        missing = np.isnan(points)
        points[missing] = 0
        return Keypoints(
            torch.tensor(lengths),
            torch.from_numpy(points),
            torch.from_numpy(~missing),
            self._settings.parts,
        )
