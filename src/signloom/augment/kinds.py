"""The on-the-fly changes and the views for each kind of input."""

from typing import Annotated

from pydantic import Field

from signloom.augment.keypoint_changes import KeypointChanges
from signloom.augment.keypoint_view import KeypointView
from signloom.augment.pixel_changes import PixelChanges
from signloom.augment.pixel_view import PixelView

ChangeSettings = Annotated[KeypointChanges | PixelChanges, Field(discriminator="kind")]
ViewSettings = Annotated[KeypointView | PixelView, Field(discriminator="kind")]
