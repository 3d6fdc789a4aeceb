"""Runs that are as small as a test can make them."""

from pathlib import Path

from signloom.corpus.split import Split, SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.training.machines import Machines
from signloom.training.recipe_file import load_recipe
from signloom.training.run import Run

TINY = {
    "encoder.width": 32,
    "encoder.hand_width": 16,
    "decoder.width": 32,
    "decoder.feed_forward": 32,
    "decoder.layers": 1,
    "batch_size": 4,
    "steps": 3,
    "checks": 1,
}
EXACT = {"mixed_precision": False, "encoder.dropout": 0, "decoder.dropout": 0}


def as_options(overrides):
    return [f"--set={key}={str(value).lower()}" for key, value in overrides.items()]


def small_trainer(corpus, recipe="default", clips=12, **overrides):
    """An untrained model with its clips, in float32 and with no dropout."""
    chosen = load_recipe(recipe, TINY | EXACT | overrides)
    train = choose_split(read_corpus(corpus), SplitOptions()).train[:clips]
    run = Run("toy", Split(train, [], [], ""), chosen, Machines(mixed_precision=False))
    return run.trainer(Path("unused"))
