"""The kinds of input that a recipe can name."""

from signloom.inputs.keypoint_clips import KeypointInput

InputSettings = KeypointInput
