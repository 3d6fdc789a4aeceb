"""Features that another network computed: a matrix of frames by dimensions for each clip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydantic import PositiveInt
from torch import Tensor

from signloom.errors import ClipError
from signloom.inputs.signs import Array, Frames, InputKind, Loaded, pad_frames, survey_of
from signloom.media.source import Source
from signloom.plugins import register
from signloom.pose.features import feature_info, load_features
from signloom.pose.readers import source_kind
from signloom.progress import progress
from signloom.tensors import padding_mask


@dataclass(frozen=True)
class Features(Frames):
    values: Tensor
    """(clips, frames, dimensions)"""

    @property
    def vectors(self) -> Tensor:
        return self.values


@register
class FeatureInput(InputKind):
    """Rows are read as they are stored. Training sets `fps`, which only turns rows into seconds."""

    kind: str = "features"
    dimensions: PositiveInt | None = None
    """Set by training."""

    gives = Features

    @property
    def vector_size(self) -> int:
        assert self.dimensions
        return self.dimensions

    def fitted(self, sources: Sequence[Source]) -> Self:
        found: Counter[tuple[int, float]] = Counter()
        for source in survey_of(sources):
            with suppress(ClipError):  # `load` reports it.
                found[self._read(source).shape[1], feature_info(source).fps] += 1
        dimensions, fps = max(found, key=found.__getitem__, default=(None, self.fps))
        return self.model_copy(update={"dimensions": dimensions, "fps": fps})

    def load(self, sources: Sequence[Source]) -> Iterator[Loaded]:
        with progress("Reading features", len(sources)) as advance:
            for source in sources:
                try:
                    yield self._read(source), ()
                except ClipError as error:
                    yield error
                advance()

    def _read(self, source: Source) -> Array:
        holds: str = source_kind(source)
        if holds == "features":
            rows = load_features(source)
            if self.dimensions in (None, rows.shape[1]):
                return rows
            holds = f"features of {rows.shape[1]} dimensions"
        raise ClipError(
            f"{source.path}: it holds {holds}, and this model reads features: an array of frames "
            f"by {self.dimensions or 'any number of'} dimensions. Compute them with the network "
            "that made the training features."
        )

    def collate(self, clips: Sequence[Array]) -> Features:
        lengths = [len(clip) for clip in clips]
        return Features(lengths, padding_mask(lengths), pad_frames(clips))


def are_features(sources: Sequence[Source]) -> bool:
    """Whether most of the readable sources are."""
    votes = 0
    for source in survey_of(sources):
        with suppress(ClipError):
            votes += 1 if source_kind(source) == "features" else -1
    return votes > 0
