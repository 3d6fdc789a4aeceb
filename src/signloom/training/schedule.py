"""How many steps each stage takes, and how many networks share them."""

import copy
import math
import time
from dataclasses import dataclass

import numpy as np

from signloom.training.examples import Examples
from signloom.training.recipe import Recipe, Stage
from signloom.training.trainer import Trainer

STEPS_FOR_ONE_CLIP = 60
"""Steps grow with the root of the corpus: 190 for ten clips, 19,000 for a hundred thousand."""
SMALL_CORPUS_STEPS, MOST_STRETCH = 5000, 4
"""With members = "auto", a shorter run is stretched to this many steps, by at most this factor."""
STRETCH_A_MEMBER = 2
"""Beyond this multiple of its usual steps a network gains no more, and another one gains some."""
MOST_MEMBERS = 8
"""Each slows translation, and gains less than the one before."""
TIMING_SHARE = 0.02
"""Of the time budget, for timing steps."""
TRAINING_SHARE = 0.9
"""Of the time budget, for the steps themselves. The rest is for timing and dev checks."""


@dataclass(frozen=True)
class Schedule:
    """It may rest on timing, so it is settled once and stored."""

    steps: dict[str, int]
    members: int = 1

    def __str__(self) -> str:
        stages = ", ".join(f"{name} for {count} steps" for name, count in self.steps.items())
        return stages + (f", shared by {self.members} networks" if self.members > 1 else "")


def plan_steps(trainer: Trainer, minutes: float | None) -> dict[str, int]:
    """The recipe's lengths, or the same proportions stretched to fill `minutes`."""
    recipe = trainer.recipe
    planned = {
        name: stage_steps(recipe, stage, Examples(trainer.train, trainer.model, stage, []))
        for name, stage in recipe.stages.items()
    }
    stretch = 1.0
    if minutes is not None:
        timing_s = 60 * minutes * TIMING_SHARE / len(planned)
        total_s = sum(n * step_seconds(trainer, name, timing_s) for name, n in planned.items() if n)
        stretch = trainer.machines.from_first(60 * minutes * TRAINING_SHARE / (total_s or 1))
    return {name: max(round(n * stretch), 1) if n else 0 for name, n in planned.items()}


def stage_steps(recipe: Recipe, stage: Stage, examples: Examples) -> float:
    if stage.steps is not None:
        return stage.share * stage.steps
    if stage.epochs is not None:
        return stage.share * stage.epochs * examples.steps_an_epoch
    usual = _usual_steps(examples.clip_count)
    if recipe.members == "auto":
        return stage.share * min(max(usual, SMALL_CORPUS_STEPS), MOST_STRETCH * usual)
    return stage.share * usual * recipe.members


def members_for(recipe: Recipe, steps: dict[str, int], clips: int) -> int:
    """With "auto", as many networks as the steps that train a whole network suffice for."""
    if recipe.members != "auto":
        return recipe.members
    whole = [count for name, count in steps.items() if recipe.stages[name].task == "translate"]
    total = sum(whole) + len(whole)  # Each stage's steps were rounded.
    return min(max(total // (STRETCH_A_MEMBER * _usual_steps(clips)), 1), MOST_MEMBERS)


def _usual_steps(clips: int) -> int:
    return round(STEPS_FOR_ONE_CLIP * math.sqrt(clips))


def step_seconds(trainer: Trainer, name: str, budget_s: float) -> float:
    """Time a few steps of about the mean size, and undo them."""
    weights = copy.deepcopy(trainer.model.network.state_dict())
    stepper, machines = trainer.stepper(name), trainer.machines
    examples, loads_ahead = stepper.examples, machines.device.type != "cpu"
    frames = np.array(
        [examples.lengths[examples.of_step(i)].sum() for i in range(examples.steps_an_epoch)]
    )
    seconds_a_frame = []
    deadline = time.perf_counter() + budget_s
    for step in np.abs(frames - frames.mean()).argsort().tolist():
        batches = stepper.load(step)
        stepper.step(0, 1_000_000, batches)  # Not timed, as new shapes start slowly.
        started = time.perf_counter()
        stepper.step(0, 1_000_000, batches if loads_ahead else stepper.load(step))
        seconds_a_frame.append((time.perf_counter() - started) / frames[step])
        if machines.from_first(time.perf_counter() > deadline):
            break
    trainer.model.network.load_state_dict(weights)
    return float(np.median(seconds_a_frame) * frames.mean())
