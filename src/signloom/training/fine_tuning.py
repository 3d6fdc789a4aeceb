"""What changes when a run starts from another run's model.

A table in the model's own vocabulary teaches it a new signer, and must not cost it the rest. A
table of other signs is another corpus, which gets a whole run with the encoder as its start.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from pathlib import Path

import torch

from signloom.corpus.clip import Clip
from signloom.corpus.footage import grouped
from signloom.corpus.split import Split
from signloom.corpus.split_summary import describe
from signloom.errors import UsageError
from signloom.evaluation.result import Evaluation
from signloom.models import folder as model_folder
from signloom.models.folder import RECIPE
from signloom.models.model import Model
from signloom.models.split_record import SplitRecord
from signloom.text.normalise import sentence_key
from signloom.text.tokenizer import Subwords, Tokenizer
from signloom.training.recipe import Overrides, Recipe, Stage, Table, load_recipe, parse_overrides

RATE_FACTOR = 0.25
KEPT = 0.3
STEPS_FOR_ONE_CLIP = 35
"""For each network. Steps grow with the root of the clips."""
MOST_LESSON_CLIPS = 100
"""So few clips cannot spare a test set for good: a twin is scored, and the model learns all."""
SCORED_EVERY = 3
NEW_WORD_RATE = 0.03
_VOCABULARY = ("encoder.labels", "encoder.from_labels", "decoder.embedding", "decoder.output")
_LANGUAGE = ("encoder.layers", "encoder.norm", "decoder.bridge", "decoder.layers", "decoder.norm")
"""The parts before these turn a person's movements into signs."""


def recipe_after(
    base: Path, name: str | Path | None, overrides: Overrides, built_in: Table, clips: list[Clip]
) -> Recipe:
    """The base's own recipe, fitted to the clips, or the last stage of the named one."""
    before, model = load_recipe(base / RECIPE), model_folder.load(base, torch.device("cpu"))
    rate = 1.0 if before.fine_tuning.takes == "network" and _is_tuned(base) else RATE_FACTOR
    members = model.settings.members
    if name:
        recipe = load_recipe(name, overrides, RATE_FACTOR, built_in=built_in)
    elif _is_another_corpus(model, base, clips):
        return _with_same_network(_whole_run(before, rate, overrides, built_in), before)
    else:
        lesson = _lesson(model, clips)
        recipe = load_recipe(base / RECIPE, lesson | parse_overrides(overrides), rate)
    if "members" in parse_overrides(overrides) and recipe.members not in ("auto", members):
        raise UsageError(f"--from keeps the model's {members} members. Do not set `members`.")
    return _with_same_network(recipe, before).model_copy(update={"members": members})


def _is_tuned(base: Path) -> bool:
    return model_folder.load_provenance(base).fine_tuned


def _with_same_network(recipe: Recipe, before: Recipe) -> Recipe:
    for part in ("input", "encoder", "decoder"):
        if getattr(recipe, part) != getattr(before, part):
            raise UsageError(
                f"--from keeps the model's network, but this recipe has other {part} settings. "
                "Leave out --recipe, and any --set that changes them."
            )
    return recipe


def _is_another_corpus(model: Model, base: Path, clips: list[Clip]) -> bool:
    """Most glosses are new, or without any, the text falls into far smaller tokens."""
    if model.glosses and (glosses := [each for clip in clips for each in clip.gloss.split()]):
        return 2 * sum(gloss in model.glosses for gloss in glosses) < len(glosses)

    def characters_a_token(sentences: Sequence[str]) -> float:
        text = model.text.extended(sentences)
        return sum(map(len, sentences)) / max(sum(len(text.encode(s)) for s in sentences), 1)

    own = characters_a_token(model_folder.load_provenance(base).examples)
    return characters_a_token([clip.label for clip in clips]) < own / 2


def _whole_run(before: Recipe, rate: float, overrides: Overrides, built_in: Table) -> Recipe:
    """The base's recipe with nothing left of the length or the rates that suited its corpus."""
    table = before.model_dump(mode="json", exclude_none=True, exclude={"fine_tuning"})
    for stage in table["stages"].values():
        stage.pop("steps", None)
        stage["targets"] = "original"
        if rate == 1:  # It was itself fine-tuned.
            stage |= {"learning_rate": stage["learning_rate"] / RATE_FACTOR}
            stage |= {key: Stage().model_dump()[key] for key in ("frozen", "rates", "weight_decay")}
            stage["recombination"].pop("after")
    table["fine_tuning"] = {"takes": "encoder"}
    return load_recipe("base", overrides, built_in=built_in | {"base": table})


def _lesson(model: Model, clips: list[Clip]) -> Table:
    """Settings that learn the signer and any new words, and leave the language as it is."""
    parts = dict(model.networks[0].named_modules())
    steps = round(STEPS_FOR_ONE_CLIP * sqrt(len(clips))) * model.settings.members
    settings: Table = {"checks": 2, "recombination.after": 0, "frozen": []}
    wide_enough = len(clips) > MOST_LESSON_CLIPS and _has_new_words(model, clips)
    if wide_enough or not {"encoder.join", "decoder.embedding"} <= parts.keys():
        return settings | {"fine_tuning": {"takes": "network", "keeps": 0, "lesson": False}}
    return settings | {
        "steps": steps,
        "weight_decay": 0,
        "frozen": [part for part in _LANGUAGE if part in parts],
        "rates": {part: NEW_WORD_RATE for part in _VOCABULARY if part in parts},
        "fine_tuning": {"takes": "network", "keeps": KEPT, "lesson": True},
    }


def _has_new_words(model: Model, clips: list[Clip]) -> bool:
    if model.glosses and any(g not in model.glosses for c in clips for g in c.gloss.split()):
        return True
    return len(extended_text(model, [clip.label for clip in clips], True)) > len(model.text)


def extended_text(base: Model, sentences: list[str], lesson: bool) -> Tokenizer:
    """In a lesson a new word is one new token, as the layers that would spell it out are frozen."""
    text = base.text.extended(sentences)
    return text.with_words(sentences) if lesson and isinstance(text, Subwords) else text


def freeze_known_words(model: Model, base: Model) -> None:
    """Of the layers that face a vocabulary, only the rows for its new entries learn."""
    if bool(base.glosses) != bool(model.glosses):
        return
    learned = base.state_dict()
    for name, parameter in model.named_parameters():
        if name.split(".", 2)[2].rpartition(".")[0] in _VOCABULARY:
            is_new = torch.ones_like(parameter)
            is_new[_common(parameter, learned[name])] = 0
            parameter.register_hook(is_new.mul)


def take_weights(model: Model, base: Model, takes: str) -> None:
    """A model with more networks than its base takes the base's in turn."""
    same_labels = takes == "network" and bool(base.glosses) == bool(model.glosses)
    for number, network in enumerate(model.networks):
        learned = base.networks[number % len(base.networks)].state_dict()
        for name, tensor in network.state_dict().items():
            wanted = takes == "network" or name.startswith("encoder.")
            if wanted and name in learned and (same_labels or "labels." not in name):
                common = _common(tensor, learned[name])
                tensor[common] = learned[name][common]


def keep_weights(model: Model, base: Path, share: float) -> None:
    """Go part of the way back to the base, which restores far more than it unlearns."""
    learned = model_folder.load(base, model.device).state_dict()
    for name, tensor in model.state_dict().items():
        if name in learned and tensor.is_floating_point():
            common = _common(tensor, learned[name])
            tensor[common] = tensor[common].lerp(learned[name][common], share)


def _common(one: torch.Tensor, other: torch.Tensor) -> tuple[slice, ...]:
    """A vocabulary that has grown keeps its first rows."""
    return tuple(map(slice, map(min, one.shape, other.shape, strict=True)))


def lesson_split(clips: list[Clip]) -> Split | None:
    """For a few clips: a third of the sentences are scored, to say how much the rest helped."""
    groups = grouped(clips)
    sentences = sorted({sentence_key(group[0].label) for group in groups})
    scored = set(sentences[SCORED_EVERY - 1 :: SCORED_EVERY])
    test = {clip for group in groups if sentence_key(group[0].label) in scored for clip in group}
    if not test or len(clips) > MOST_LESSON_CLIPS or any(clip.split for clip in clips):
        return None
    reason = "A twin is scored on a third of the sentences, and the model then learns them all."
    return Split([c for c in clips if c not in test], [], [c for c in clips if c in test], reason)


def split_after(base: Path, split: Split) -> Split:
    """Clips that the base was trained on can no longer be held out."""
    held_out = split.dev + split.test
    parts = zip(held_out, SplitRecord.load(base).splits_of(held_out), strict=True)
    known = [clip for clip, part in parts if part == "train"]
    if not known:
        return split
    moved = set(known)
    dev, test = ([clip for clip in clips if clip not in moved] for clips in (split.dev, split.test))
    reason = f"{split.reason} Training also takes {len(known)} that the --from model has learned."
    return replace(split, train=split.train + known, dev=dev, test=test, reason=reason)


def describe_after(base: Path, split: Split) -> list[str]:
    """As `describe`, counting the base's signers as seen."""
    return describe(split, model_folder.load_provenance(base).signers)


def gain(before: Evaluation, after: Evaluation) -> str:
    return (
        f"On the {after.clips} held-out clips, whole sentences right went from {before.exact:.0f}% "
        f"to {after.exact:.0f}%, and chrF from {before.chrf:.1f} to {after.chrf:.1f}."
    )
