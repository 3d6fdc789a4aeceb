"""Metrics, significance, the judge, and a model on a split."""
