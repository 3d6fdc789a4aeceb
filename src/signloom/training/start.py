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
    if bool(base.glosses) != bool(model.glosses):  # The encoder's labels are of another kind now.
        learned = {name: tensor for name, tensor in learned.items() if "labels." not in name}
    for name, tensor in model.network.state_dict().items():
        if name in learned:  # A vocabulary that has grown keeps its first rows.
            common = tuple(map(slice, map(min, tensor.shape, learned[name].shape)))
            tensor[common] = learned[name][common]
    return model


def _sentences(train: Material) -> list[str]:
    originals = [train.records[index].text for index in train.usable]
    return originals + [each for text in originals for each in train.paraphrases.get(text, ())]


def _longest(text: Tokenizer, train: Material) -> int:
    return max(len(text.encode(sentence)) for sentence in {clip.text for clip in train.records})


def _glosses(recipe: Recipe, train: Material, known: Words | None) -> Words | None:
    rows = [row for index in train.usable if (row := train.records[index].gloss)]
    needing = [
        name
        for name, stage in recipe.stages.items()
        if stage.steps != 0 and (stage.task != "translate" or stage.choose_by == "wer")
    ]
    if needing and not (recipe.glosses and rows):
        raise UsageError(
            f"The stage {needing[0]} needs glosses. Add a gloss column to the table, "
            f"or leave the stage out with --set stages.{needing[0]}.steps=0."
        )
    # A few glosses would displace the words, which supervise the encoder on every clip.
    enough = 2 * len(rows) >= len(train.usable) if recipe.words_as_labels else rows
    wanted = recipe.glosses and (enough or needing or known)
    return (known or Words()).extended(rows) if wanted else None
