"""Runs that are as small as a test can make them."""

from pathlib import Path

from signloom.corpus.split import Split
from signloom.corpus.table import read_corpus
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import load_recipe
from signloom.training.run import Run

PLAIN = Path(__file__).with_name("plain.toml")
VIEWS = {"views": True, "objective.fixed_clean": True, "objective.translate_view": True}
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


def small_run(corpus, recipe=PLAIN, clips=12, **overrides):
    """In float32 and with no dropout."""
    known = load_recipe(recipe).encoder.model_dump()
    sizes = {
        key: value
        for key, value in TINY.items()
        if key != "encoder.hand_width" or "hand_width" in known
    }
    chosen = load_recipe(recipe, sizes | EXACT | overrides)
    train = read_corpus(corpus).clips[-clips:]
    return Run("toy", Split(train, [], [], ""), chosen, ProcessGroup(mixed_precision=False))


def trainer_of(run, stage=None, members=1):
    """An untrained model in the run's last stage."""
    train, _ = run.datasets()
    return run.trainer(run.model(train, members), train, stage or list(run.recipe.stages)[-1])


def small_trainer(corpus, members=1, **options):
    return trainer_of(small_run(corpus, **options), members=members)
