"""Training steps on two cores: idle, and while another program keeps one of them busy.

Linux only. Nothing else may run meanwhile.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from statistics import fmean

import table
import torch
from groups.recipes import first_trainer
from measure import python

from signloom.corpus.table import read_corpus
from signloom.training.recipe import load_recipe

STEPS, BATCH = 100, 32


def run(inputs):
    if not hasattr(os, "sched_setaffinity") or len(allowed := os.sched_getaffinity(0)) < 2:
        return
    train = partial(python, partial(_steps, inputs.corpus()))
    cores = sorted(allowed)[:2]
    os.sched_setaffinity(0, cores)  # Children inherit it.
    try:
        before = train()
        with _kept_busy(cores[1]):
            busy = train()
        after = train()
    finally:
        os.sched_setaffinity(0, allowed)
    for case, cost in {"idle": before, "one busy": busy, "idle again": after}.items():
        table.row(f"Training on two cores, {case}", f"{STEPS} steps", "Python", cost)
    ratio = busy.seconds / fmean((before.seconds, after.seconds))
    table.goal("Training with one of two cores busy, over idle", f"{ratio:.2f}×", "at most 2.2×")


def _steps(corpus):
    """Start-up is left out: it uses one core, so it would flatter the ratio."""
    torch.set_num_threads(2)
    recipe = load_recipe("default", {"batch_size": BATCH})
    trainer, _ = first_trainer(recipe, read_corpus(corpus).clips)

    def steps():
        for step in range(STEPS):
            trainer.step(step, STEPS, trainer.load(step))

    return steps


@contextmanager
def _kept_busy(core):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            os.sched_setaffinity(other.pid, [core])
            yield
        finally:
            other.kill()
