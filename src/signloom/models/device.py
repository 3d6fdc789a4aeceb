"""Where a network runs."""

import os

import torch

from signloom.errors import UsageError


def best_device() -> torch.device:
    """CUDA if there is any, else the CPU. Apple's MPS is untested, so it has to be asked for."""
    present = {"cuda": torch.cuda.is_available(), "cpu": True, "mps": torch.mps.is_available()}
    kinds = [kind for kind, is_present in present.items() if is_present]
    chosen = os.environ.get("SIGNLOOM_DEVICE") or kinds[0]
    if chosen not in kinds:
        raise UsageError(f"SIGNLOOM_DEVICE is {chosen}, but this machine has {', '.join(kinds)}.")
    return torch.device(chosen)
