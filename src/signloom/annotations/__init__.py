"""Timed annotations of a recording: ELAN documents and subtitle files."""
