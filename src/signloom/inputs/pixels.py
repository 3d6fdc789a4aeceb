"""A batch of video clips."""

from dataclasses import dataclass

from torch import Tensor

from signloom.inputs.signs import Signs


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
        return tuple(rows.split(self.lengths.tolist()))
