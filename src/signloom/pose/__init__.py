"""Named points, pose files, MediaPipe extraction and normalisation."""
