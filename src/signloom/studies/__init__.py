"""Conditions × folds × seeds, and the report."""
