"""What decides an edit."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from signloom.augment.mask import Protect
from signloom.media.info import MAX_FPS, MIN_FPS
from signloom.settings import Settings


class EditSettings(Settings):
    fps: float = Field(25, ge=MIN_FPS, le=MAX_FPS)
    """The recipe's `input.fps`, or a whole multiple of it."""
    size: int | None = Field(None, ge=16, le=2048, multiple_of=8)
    """The longer side of what is painted, and the most that is stored. Default: the model's own."""
    protect: Protect = "face"
    appearance: Literal["clip", "frame"] = "clip"
    """Whether each clip or each frame gets its own prompt and noise."""
    strength: float = Field(0.6, gt=0, le=1)
    """The share of the noise schedule that is run. More keeps less of the original."""
    steps: PositiveInt = 30
    guidance: NonNegativeFloat = 7.5
    seed: int = Field(0, ge=0)
    batch_size: PositiveInt = 8
    """Frames at a time. It may change when a run is resumed."""

    @model_validator(mode="after")
    def _takes_a_step(self) -> Self:
        if self.steps * self.strength < 1:
            raise ValueError("steps × strength must be at least 1")
        return self
