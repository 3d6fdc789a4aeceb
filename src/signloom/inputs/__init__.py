"""Where a clip becomes a tensor. Each kind of input has one file."""
