"""How many steps each stage takes, and how many networks share them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from signloom.training.recipe import Recipe
from signloom.training.stage import Stage

STEPS_FOR_ONE_CLIP = 60
"""Steps grow with the root of the corpus: 190 for ten clips, 19,000 for a hundred thousand."""
SMALL_CORPUS_STEPS, MOST_STRETCH = 5000, 4
"""With members = "auto", a shorter run is stretched to this many steps, by at most this factor."""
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


def plan(recipe: Recipe, clips: dict[str, int]) -> Schedule:
    """`clips` counts the training clips of each stage."""
    return _settled(recipe, _lengths(recipe, clips), clips)


def plan_for_minutes(
    recipe: Recipe, clips: dict[str, int], minutes: float, step_s: Callable[[str, float], float]
) -> Schedule:
    """The recipe's proportions, stretched. `step_s` times a stage's step within some seconds."""
    lengths = _lengths(recipe, clips)
    timing_s = 60 * minutes * TIMING_SHARE / len(lengths)
    total_s = sum(count * step_s(name, timing_s) for name, count in lengths.items() if count)
    stretch = 60 * minutes * TRAINING_SHARE / (total_s or 1)
    return _settled(recipe, {name: count * stretch for name, count in lengths.items()}, clips)


def _lengths(recipe: Recipe, clips: dict[str, int]) -> dict[str, float]:
    return {n: s.share * _stage_steps(recipe, s, clips[n]) for n, s in recipe.stages.items()}


def _stage_steps(recipe: Recipe, stage: Stage, clips: int) -> float:
    if stage.steps is not None:
        return stage.steps
    if stage.epochs is not None:
        return stage.epochs * math.ceil(clips / stage.clips_a_step(clips))
    usual = _usual_steps(clips)
    if recipe.members == "auto":
        return min(max(usual, SMALL_CORPUS_STEPS), MOST_STRETCH * usual)
    return usual * recipe.members


def _settled(recipe: Recipe, lengths: dict[str, float], clips: dict[str, int]) -> Schedule:
    """With "auto", as many networks as the steps that train a whole network suffice for."""
    steps = {name: max(round(count), 1) if count else 0 for name, count in lengths.items()}
    if recipe.members != "auto":
        return Schedule(steps, recipe.members)
    whole = [count for name, count in steps.items() if len(recipe.stages[name].job.trains) > 1]
    total = sum(whole) + len(whole)  # Each stage's steps were rounded.
    members = int(total / (recipe.member_stretch * _usual_steps(max(*clips.values(), 1))))
    return Schedule(steps, min(max(members, 1), MOST_MEMBERS))


def _usual_steps(clips: int) -> int:
    return round(STEPS_FOR_ONE_CLIP * math.sqrt(clips))
