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
