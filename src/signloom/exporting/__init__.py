"""A model as a static site that translates in the visitor's browser."""
