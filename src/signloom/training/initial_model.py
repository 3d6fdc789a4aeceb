"""The model that a run starts with: a new one, or one that takes the weights of a base."""

import math
from pathlib import Path

import torch

from signloom.inputs.dataset import Dataset
from signloom.models import folder as model_folder
from signloom.models.model import Architecture, Model, ModelSettings
from signloom.text.tokenizer import Subwords, Tokenizer, Words
from signloom.training.recipe import Recipe

VOCABULARY_LAYERS = ("encoder.labels", "encoder.from_labels", "decoder.embedding", "decoder.output")


def new_model(
    recipe: Recipe, train: Dataset, members: int, recognises: bool, uses_glosses: bool
) -> Model:
    """Its vocabularies come from `train` alone."""
    decoder, text = recipe.decoder.fitted(_sentences(train), whole_words=recognises)
    parts = {name: getattr(recipe, name) for name in Architecture.model_fields}
    parts |= {"input": train.clips.kind, "decoder": decoder}
    settings = ModelSettings(
        **parts,
        members=members,
        output="glosses" if recognises or not recipe.decodes else "text",
        decodes=recipe.decodes,
    )
    glosses = _with_glosses(Words(), train) if uses_glosses else None
    return Model(settings, text, glosses, _longest(text, train), pretrained=True)


def continued_model(recipe: Recipe, train: Dataset, base: Model, uses_glosses: bool) -> Model:
    """The base, with room for the new words and glosses."""
    text = extended_text(base, _sentences(train), recipe.fine_tuning.lesson)
    changed = {"search": recipe.search, "decodes": recipe.decodes or base.settings.decodes}
    glosses = _with_glosses(base.glosses or Words(), train) if uses_glosses else None
    longest = max(_longest(text, train), base.longest_sentence)
    model = Model(base.settings.model_copy(update=changed), text, glosses, longest)
    take_weights(model, base, "", same_labels=bool(base.glosses) == uses_glosses)
    return model


def prime(model: Model, train: Dataset) -> None:
    usable = train.usable
    count = max(1, model.settings.input.frames_at_once // max(train.clips.lengths))
    sample = train.clips.batch(usable[:: math.ceil(len(usable) / count)])
    for network in model.networks:
        network.encoder.prime(sample)


def _originals(train: Dataset) -> list[str]:
    return [train.records[i].text for i in train.usable] + [each.text for each in train.sentences]


def _sentences(train: Dataset) -> list[str]:
    originals = _originals(train)
    return originals + [each for own in originals for each in train.paraphrases.get(own, ())]


def _longest(text: Tokenizer, train: Dataset) -> int:
    return max(len(text.encode(sentence)) for sentence in set(_originals(train)))


def _with_glosses(known: Words, train: Dataset) -> Words:
    return known.extended(train.records[index].gloss for index in train.usable)


def extended_text(base: Model, sentences: list[str], lesson: bool) -> Tokenizer:
    """In a lesson a new word is one new token, as the layers that would spell it out are frozen."""
    text = base.text.extended(sentences)
    return text.with_words(sentences) if lesson and isinstance(text, Subwords) else text


def take_weights(model: Model, base: Model, prefix: str, same_labels: bool = False) -> None:
    """Those whose names start with `prefix`. More networks than the base's take its own in turn."""
    for number, network in enumerate(model.networks):
        learnt = base.networks[number % len(base.networks)].state_dict()
        for name, tensor in network.state_dict().items():
            if (
                name.startswith(prefix)
                and name in learnt
                and (same_labels or "labels." not in name)
            ):
                common = _common(tensor, learnt[name])
                tensor[common] = learnt[name][common]


def freeze_known_words(model: Model, base: Model) -> None:
    """Of the layers that face a vocabulary, only the rows for its new entries learn."""
    learnt = base.state_dict()
    for name, parameter in model.requires_grad_().named_parameters():
        if name.split(".", 2)[2].rpartition(".")[0] in VOCABULARY_LAYERS:
            is_new = torch.ones_like(parameter)
            is_new[_common(parameter, learnt[name])] = 0
            parameter.register_hook(is_new.mul)


def return_towards(model: Model, base: Path, share: float) -> None:
    """Go part of the way back to the base, which restores far more than it unlearns."""
    learnt = model_folder.load(base, model.device).state_dict()
    for name, tensor in model.state_dict().items():
        if name in learnt and tensor.is_floating_point():
            common = _common(tensor, learnt[name])
            tensor[common] = tensor[common].lerp(learnt[name][common], share)


def _common(one: torch.Tensor, other: torch.Tensor) -> tuple[slice, ...]:
    """A vocabulary that has grown keeps its first rows."""
    return tuple(map(slice, map(min, one.shape, other.shape, strict=True)))
