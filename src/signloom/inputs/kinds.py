"""The kinds of input that a recipe can name."""

from typing import Annotated

from pydantic import Field

from signloom.inputs.keypoint_clips import KeypointInput
from signloom.inputs.pixel_clips import PixelInput

InputSettings = Annotated[KeypointInput | PixelInput, Field(discriminator="kind")]
