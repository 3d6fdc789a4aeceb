"""The training sentences in other words."""
