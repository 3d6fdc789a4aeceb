"""Encoders, decoders, search, and a model's folder on disk."""
