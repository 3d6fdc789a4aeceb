"""Video and frame folders in, by timestamp; pictures out."""
