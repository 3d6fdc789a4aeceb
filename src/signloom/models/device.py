"""Where a network runs."""

import os
import re
from functools import cache

import torch

from signloom.errors import UsageError
from signloom.progress import say


def best_device() -> torch.device:
    """CUDA if there is any, else the CPU. Apple's MPS is untested, so it has to be asked for."""
    present = {"cuda": _has_usable_gpu(), "cpu": True, "mps": torch.mps.is_available()}
    kinds = [kind for kind, is_present in present.items() if is_present]
    chosen = os.environ.get("SIGNLOOM_DEVICE") or kinds[0]
    if chosen not in kinds:
        raise UsageError(f"SIGNLOOM_DEVICE is {chosen}, but this machine has {', '.join(kinds)}.")
    # cuDNN plans attention anew for each shape, and a search has another shape at every token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device(chosen)


@cache
def _has_usable_gpu() -> bool:
    if not torch.cuda.is_available():
        return False
    major, minor = torch.cuda.get_device_capability()
    built_for = map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list())))
    if too_old := 10 * major + minor < min(built_for, default=0):
        say(
            f"The {torch.cuda.get_device_name()} is older than this build of torch supports, so "
            "the CPU is used. pytorch.org has builds for older GPUs."
        )
    return not too_old


def own_device() -> torch.device:
    """The best device, or under torchrun this process's own of that kind."""
    device = best_device()
    if device.type == "cpu" or "LOCAL_RANK" not in os.environ:
        return device
    index = int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count()
    torch.accelerator.set_device_index(index)
    return torch.device(device.type, index)


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device is fast in, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return None
