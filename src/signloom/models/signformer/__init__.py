"""Signformer (Yang 2024) on keypoints."""
