"""Clips, the table, splits, statistics, importers and the generated corpus."""
