"""The on-the-fly changes and the views for each kind of input."""

from signloom.augment.keypoint_changes import KeypointChanges
from signloom.augment.keypoint_view import KeypointView

ChangeSettings = KeypointChanges
ViewSettings = KeypointView
