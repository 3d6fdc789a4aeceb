"""Too little memory: foreseen before training where it can be, and explained where it was not."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil  # type: ignore[import-untyped]
import torch

from signloom.errors import SignloomError
from signloom.inputs.material import Material
from signloom.models.model import Model
from signloom.training import optimiser
from signloom.training.machines import Machines
from signloom.training.recipe import Recipe

LEARNING_COPIES = 3
"""Of each weight that learns: its gradient and Adam's two moments."""


def check_memory(model: Model, recipe: Recipe, train: Material, machines: Machines) -> None:
    """Refuse a run if a low estimate for any stage's longest clips exceeds what is free."""
    network, free = model.network, _free_bytes(machines.device)
    longest = sorted(train.clips.lengths, reverse=True)
    for name, stage in recipe.stages.items():
        if stage.steps == 0:
            continue
        optimiser.start_training(network, stage)
        weights = LEARNING_COPIES * sum(p.nbytes for p in network.parameters() if p.requires_grad)
        clips = -(-stage.clips_a_step(len(longest)) // machines.count)
        clips = min(stage.clips_at_once or clips, clips)
        frames = 0 if stage.task == "gloss_to_text" else sum(longest[:clips])
        needed = weights + frames * network.encoder.least_bytes_a_frame(stage.views)
        if needed > free:
            way_out = _smaller_pass(name, clips) if weights < free else "Choose a smaller decoder."
            raise SignloomError(
                f"The stage {name} needs at least {needed / 1e9:.1f} GB beside the model, and "
                f"{machines.device} has {free / 1e9:.1f} GB free. {way_out}"
            )
    network.eval()


@contextmanager
def explaining_exhaustion(name: str, clips: int) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise SignloomError(
            f"The device ran out of memory in the stage {name}. {_smaller_pass(name, clips)}"
        ) from None


def _smaller_pass(name: str, clips: int) -> str:
    if clips == 1:
        return "Cut the longest clips, or lower input.fps or input.size, in a new folder."
    return f"Give --set stages.{name}.clips_at_once={clips // 2}, which keeps the batch size."


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + idle
    return int(psutil.virtual_memory().available)
