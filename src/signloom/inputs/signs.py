"""What every kind of model input has in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from signloom.errors import ClipError
from signloom.text.tokenizer import PAD


@dataclass(frozen=True)
class Signs:
    """A padded batch of clips: keypoints, pixels or glosses."""

    lengths: Tensor
    """(clips,) frames before the padding."""

    def to(self, device: torch.device) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {name: v.to(device) for name, v in values.items() if isinstance(v, Tensor)}
        return replace(self, **moved)


@dataclass(frozen=True)
class Glosses(Signs):
    ids: Tensor
    """(clips, glosses)"""


class Clips(Protocol):
    """Some clips, ready to be batched. They are not held in memory."""

    lengths: list[int]
    """Frames in each clip; 0 for one that has an error."""
    errors: dict[int, ClipError]
    notes: dict[int, tuple[str, ...]]

    def batch(self, indices: Sequence[int]) -> Signs: ...


def length_mask(lengths: Tensor, steps: int) -> Tensor:
    """(clips, steps), True before the padding."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def padded_length(longest: int, multiple: int = 8) -> int:
    """Few distinct shapes let the matrix libraries reuse the kernels that they compile."""
    return max(1, -(-longest // multiple)) * multiple


def pad_ids(rows: Sequence[Sequence[int]], multiple: int = 1) -> Tensor:
    ids = np.full((len(rows), padded_length(max(map(len, rows)), multiple)), PAD)
    for padded, row in zip(ids, rows, strict=True):
        padded[: len(row)] = row
    return torch.from_numpy(ids).long()


def by_length(clips: Clips, indices: Sequence[int], frames: int) -> Iterator[list[int]]:
    """Group the readable clips among `indices` into batches of about `frames` padded frames."""
    group: list[int] = []
    for index in sorted(indices, key=lambda index: clips.lengths[index]):
        if group and (len(group) + 1) * clips.lengths[index] > frames:
            yield group
            group = []
        if index not in clips.errors:
            group.append(index)
    if group:
        yield group
