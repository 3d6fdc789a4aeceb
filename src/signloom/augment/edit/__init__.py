"""Diffusion editing of the signers' appearance (DADM)."""
