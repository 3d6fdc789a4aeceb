"""Named points, pose files, and finding points in video."""
