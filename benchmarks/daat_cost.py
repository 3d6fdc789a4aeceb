"""The CPU time of a training step with DAAT, against a plain step and the literal version.

    python benchmarks/daat_cost.py CORPUS [--recipe NAME] [--set KEY=VALUE]... [--batches N]

The corpus holds videos. Each step includes loading, augmenting and the optimiser.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import torch

from signloom.corpus.split import Split
from signloom.corpus.table import read_corpus
from signloom.training import losses
from signloom.training.machines import Machines
from signloom.training.objective import Objective
from signloom.training.recipe_file import load_recipe
from signloom.training.run import Run
from signloom.training.stepper import Stepper

CLIPS = 64


class LiteralObjective(Objective):
    """One clean pass for the perturbation, and another for the loss."""

    def _backward_with_view(self, batch, scale):
        signs, leaf = self._view.probe(batch.signs)
        (gradient,) = torch.autograd.grad(self._pass(signs, batch).terms["translation"], leaf)
        with torch.no_grad():
            view_signs = self._view.make(batch.signs, gradient, batch.dice)
        clean, view = self._pass(batch.signs, batch), self._pass(view_signs, batch, False)
        terms = {
            **clean.terms,
            "consistency": losses.consistency(clean.logits, view.logits),
            "discriminator": self.discriminator(clean.memory, True)
            + self.discriminator(view.memory, False),
        }
        (scale * self.total(terms)).backward()
        return terms


def steppers(corpus, recipe, overrides):
    """One for each variant, on one network."""
    stage = list(load_recipe(recipe).stages)[-1]

    def recipe_of(views, fixed_clean=True):
        own = [f"stages.{stage}.views={views}", f"objective.fixed_clean={fixed_clean}"]
        return load_recipe(recipe, [*overrides, "view.edits=false", *map(str.lower, own)])

    recipes = {
        "plain": recipe_of(views=False),
        "literal": recipe_of(views=True, fixed_clean=False),
        "fast": recipe_of(views=True, fixed_clean=False),
        "fast, fixed_clean": recipe_of(views=True),
    }
    clips = read_corpus(corpus).clips
    split = Split(clips[:: -(-len(clips) // CLIPS)], [], [], "")
    machines = Machines(recipes["fast"].mixed_precision)
    trainer = Run("", split, recipes["fast"], machines).trainer(Path())
    made = {
        name: Stepper(trainer.model, each, stage, trainer.train, machines, 0)
        for name, each in recipes.items()
    }
    made["literal"].objective.__class__ = LiteralObjective
    return made


def seconds(stepper, step):
    clock = time.perf_counter if torch.cuda.is_available() else time.process_time
    started = clock()
    float(stepper.step(0, 1_000_000, stepper.load(step))["translation"].detach())
    return clock() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--recipe", default="video-small")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--batches", type=int, default=10)
    arguments = parser.parse_args()
    variants = steppers(arguments.corpus, arguments.recipe, arguments.set)
    times = {name: [] for name in variants}
    for step in range(arguments.batches):
        for name, stepper in variants.items():
            # The first step on a new shape compiles kernels.
            times[name].append(min(seconds(stepper, step) for _ in range(2)))
    for name, own in times.items():
        ratio = median(a / b for a, b in zip(own, times["plain"], strict=True))
        print(f"{name:18} {1000 * median(own):8.0f} ms  {ratio:.2f} times a plain step")


if __name__ == "__main__":
    main()
