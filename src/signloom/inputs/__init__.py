"""A clip as model input, and the batch: keypoints, pixels or glosses, with masks."""
