"""Views of a batch, the keypoint mask, diffusion edits and paraphrases."""
