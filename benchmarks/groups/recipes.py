"""One training step of each built-in recipe that needs no download, with loading its batch."""

from functools import partial

import table
from measure import python

from signloom.corpus.split import Split
from signloom.corpus.table import read_corpus
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import BUILT_IN, load_recipe
from signloom.training.run import Run

BATCH = 16


def run(inputs):
    for name in sorted(file.stem for file in BUILT_IN.glob("*.toml")):
        recipe = load_recipe(name)
        if recipe.decoder.kind != "pretrained":
            corpus = inputs.corpus(20, True) if recipe.input.kind == "pixels" else inputs.corpus()
            cost = python(partial(_step, name, corpus, inputs.paraphrases()), calls=3)
            table.row(f"One step of `{name}`", f"{BATCH} clips", "Python", cost)


def first_trainer(recipe, clips, paraphrases=None):
    """That of the recipe's first stage, and its opened clips."""
    first, stage = next(iter(recipe.stages.items()))
    file = paraphrases if stage.targets == "paraphrases" else None
    group = ProcessGroup(recipe.mixed_precision)
    training = Run("", Split(clips, [], [], ""), recipe, group, paraphrase_file=file)
    train, _ = training.datasets()
    return training.trainer(training.model(train), train, first), train


def _step(name, corpus, paraphrases):
    recipe = load_recipe(name, {"batch_size": BATCH})
    trainer, _ = first_trainer(recipe, read_corpus(corpus).clips[:BATCH], paraphrases)

    def step():
        trainer.step(0, 1000, trainer.load(0))
        trainer.wait()

    return step
