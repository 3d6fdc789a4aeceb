"""The model that a run starts from: a new one, or another run's with room for new words."""

from pathlib import Path

import torch

from signloom.errors import UsageError
from signloom.inputs.material import Material
from signloom.models import folder as model_folder
from signloom.models.model import Model, ModelSettings
from signloom.text.tokenizer import Tokenizer, Words
from signloom.training.recipe import Recipe


def new_model(recipe: Recipe, settings: ModelSettings, train: Material) -> Model:
    """Vocabularies and statistics come from the training clips alone."""
    decoder, text = settings.decoder.fitted(_sentences(train))
    settings = settings.model_copy(update={"decoder": decoder})
    glosses = _glosses(recipe, train, None)
    model = Model(settings, text, glosses, _longest(text, train), pretrained=True)
    usable = train.usable
    count = max(1, settings.input.frames_at_once // max(train.clips.lengths))
    model.network.encoder.prime(train.clips.batch(usable[:: -(-len(usable) // count)]))
    return model


def continued_model(recipe: Recipe, base_folder: Path, train: Material) -> Model:
    base = model_folder.load(base_folder, torch.device("cpu"))
    text = base.text.extended(_sentences(train))
    longest = max(base.longest_sentence, _longest(text, train))
    settings = base.settings.model_copy(update={"search": recipe.search})
    model = Model(settings, text, _glosses(recipe, train, base.glosses), longest)
    learned = base.network.state_dict()
    for name, tensor in model.network.state_dict().items():
        if name in learned:  # A vocabulary that has grown keeps its first rows.
            common = tuple(map(slice, map(min, tensor.shape, learned[name].shape)))
            tensor[common] = learned[name][common]
    return model


def check_same_network(recipe: Recipe, base: Recipe) -> None:
    for part in ("input", "encoder", "decoder"):
        if getattr(recipe, part) != getattr(base, part):
            raise UsageError(
                f"--from keeps the model's network, but this recipe has other {part} settings. "
                "Leave out --recipe, and any --set that changes them."
            )


def _sentences(train: Material) -> list[str]:
    originals = [train.records[index].text for index in train.usable]
    return originals + [each for text in originals for each in train.paraphrases.get(text, ())]


def _longest(text: Tokenizer, train: Material) -> int:
    return max(len(text.encode(sentence)) for sentence in {clip.text for clip in train.records})


def _glosses(recipe: Recipe, train: Material, known: Words | None) -> Words | None:
    rows = [row for index in train.usable if (row := train.records[index].gloss)]
    for name, stage in recipe.stages.items():
        if stage.task != "translate" and stage.steps != 0 and not (recipe.glosses and rows):
            raise UsageError(
                f"The stage {name} needs glosses. Add a gloss column to the table, "
                f"or leave the stage out with --set stages.{name}.steps=0."
            )
    return (known or Words()).extended(rows) if recipe.glosses and (rows or known) else None
