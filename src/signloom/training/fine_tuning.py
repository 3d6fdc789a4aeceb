"""The recipe and the split of a run that starts from another run's model, its base.

A table in the base's own vocabulary is a lesson: it teaches a new signer or corrects a sentence,
and must not cost the model the rest. A table of other signs is another corpus, which gets a whole
run with the base's encoder as its start.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from pathlib import Path

import torch

from signloom.corpus.clip import Clip
from signloom.corpus.footage import grouped
from signloom.corpus.split import Split
from signloom.errors import UsageError
from signloom.evaluation.result import Evaluation
from signloom.models import folder as model_folder
from signloom.models.model import Model
from signloom.models.split_record import SplitRecord
from signloom.progress import counted
from signloom.settings import Overrides, parse_overrides
from signloom.text.normalise import sentence_key
from signloom.training.initial_model import VOCABULARY_LAYERS, extended_text
from signloom.training.recipe import FineTuningSettings, Recipe, Table, load_recipe

RATE_FACTOR = 0.25
KEPT, CLIPS_TO_TRUST = 0.3, 40
"""After a lesson the weights go this share of the way back, and further for very few clips."""
STEPS_FOR_ONE_CLIP = 35
"""For each network. Steps grow with the root of the clips."""
NEW_WORD_RATE = 0.03
SENTENCE_RATE, REHEARSAL, FEWEST_SENTENCE_STEPS = 1e-3, 10, 100
FEWEST_CORPUS_CLIPS = 30
"""Fewer clips of unknown signs are more likely meant to add to a model than to replace it."""
MOST_LESSON_CLIPS = 100
"""So few clips cannot spare a test set for good: a twin is scored, and the model learns all."""
SCORED_EVERY = 3
_NETWORK = {"input", "encoder", "decoder"}
_DECODER_LANGUAGE = ("decoder.bridge", "decoder.embedding_norm", "decoder.layers", "decoder.norm")
_ENCODER_LANGUAGE = ("encoder.layers", "encoder.norm")
"""A lesson freezes these and the decoder's. The layers before them spot signs, and must adapt."""


def recipe_after(
    base: Path, name: str | Path | None, overrides: Overrides, built_in: Table, clips: list[Clip]
) -> Recipe:
    """The base's own recipe, fitted to the clips, or the last stage of the named one."""
    model, overrides = model_folder.load(base, torch.device("cpu")), parse_overrides(overrides)
    before = load_recipe(base / model_folder.RECIPE)
    provenance, members = model_folder.load_provenance(base), model.settings.members
    if name:
        table, tuned = _named_table(name, before, built_in, clips), False
        choice = FineTuningSettings()
    else:
        table, tuned = _table(before), provenance.fine_tuned and before.fine_tuning.continues
        choice = _choice(model, provenance.examples, clips, overrides)
    stages = table["stages"]
    if plain := table["fine_tuning"].get("plain_stage"):
        stages = {next(iter(stages)): plain}
    table["fine_tuning"] = choice.model_dump(exclude_none=True)
    if choice.continues:
        stages = _scaled(_last_stage(stages), 1 if tuned else RATE_FACTOR)
        if choice.lesson:
            [table["fine_tuning"]["plain_stage"]] = stages.values()
            stages = _lesson(stages, model, len(clips))
    else:
        stages = _scaled(_whole_run(stages), 1 / RATE_FACTOR if tuned else 1)
    label = f"of {name or base}"
    recipe = load_recipe(label, overrides, built_in={label: table | {"stages": stages}})
    if changed := [part for part in _NETWORK if getattr(recipe, part) != getattr(before, part)]:
        raise UsageError(
            f"--from keeps the model's network, but this recipe has other {min(changed)} settings. "
            "Leave out --recipe, and any --set that changes them."
        )
    if not choice.continues:
        return recipe
    if overrides.get("members", members) not in ("auto", members):
        raise UsageError(f"--from keeps the model's {members} members. Do not set `members`.")
    return recipe.model_copy(update={"members": members})


def _table(recipe: Recipe) -> Table:
    return recipe.model_dump(mode="json", exclude_none=True)


def _named_table(name: str | Path, before: Recipe, built_in: Table, clips: list[Clip]) -> Table:
    """A recipe that leaves the network as the default has it takes the base's own."""
    named, default = (load_recipe(n, built_in=built_in, clips=clips) for n in (name, "default"))
    silent = all(getattr(named, part) == getattr(default, part) for part in _NETWORK)
    own = _NETWORK if silent and named.input.kind == before.input.kind else ()
    return _table(named.model_copy(update={part: getattr(before, part) for part in own}))


def _choice(
    model: Model, examples: Sequence[str], clips: list[Clip], overrides: Table
) -> FineTuningSettings:
    labels = [clip.label for clip in clips]
    glosses = [each for clip in clips for each in clip.gloss.split()] if model.glosses else []
    new_glosses = sum(gloss not in (model.glosses or ()) for gloss in glosses)
    if glosses:
        foreign = 2 * new_glosses > len(glosses)
    else:  # The base's tokenizer cuts the text of another corpus into far smaller tokens.
        foreign = _characters_a_token(model, labels) < _characters_a_token(model, examples) / 2
    takes = "encoder" if foreign and len(clips) >= FEWEST_CORPUS_CLIPS else "network"
    if overrides.get("fine_tuning.takes", takes) == "encoder":
        return FineTuningSettings(takes="encoder")
    new_words = new_glosses or len(extended_text(model, labels, lesson=True)) > len(model.text)
    lesson = not (new_words and len(clips) > MOST_LESSON_CLIPS)
    # A pretrained decoder has none of the parts that a lesson names.
    lesson &= "decoder.embedding" in dict(model.networks[0].named_modules())
    lesson &= overrides.get("fine_tuning.lesson") is not False
    return FineTuningSettings(
        keeps=max(KEPT, 1 - sqrt(len(clips) / CLIPS_TO_TRUST)) * lesson, lesson=lesson
    )


def _characters_a_token(model: Model, sentences: Sequence[str]) -> float:
    text = model.text.extended(sentences)
    return sum(map(len, sentences)) / max(sum(len(text.encode(s)) for s in sentences), 1)


def _without(stage: Table, *keys: str) -> Table:
    return {key: value for key, value in stage.items() if key not in keys}


def _last_stage(stages: Table) -> Table:
    name, last = list(stages.items())[-1]
    return {name: _without(last, "steps", "share", "targets")}


def _whole_run(stages: Table) -> Table:
    """With nothing left of the lengths and the paraphrases that suited the base's corpus."""
    return {n: _without(s, "steps", "targets") for n, s in stages.items() if s.get("steps") != 0}


def _scaled(stages: Table, factor: float) -> Table:
    def scaled(stage: Table) -> Table:
        rates = {part: factor * rate for part, rate in stage["rates"].items()}
        return stage | {"learning_rate": factor * stage["learning_rate"], "rates": rates}

    return {name: scaled(stage) for name, stage in stages.items()}


def _lesson(stages: Table, model: Model, clips: int) -> Table:
    """First the signer and any new words are learnt, while the language stays as it is.

    The decoder then learns, with rehearsal, for as long as it cannot write some sentence.
    """
    [(name, plain)], parts = stages.items(), dict(model.networks[0].named_modules())
    language = _DECODER_LANGUAGE + _ENCODER_LANGUAGE * ("encoder.join" in parts)
    steps, members = round(STEPS_FOR_ONE_CLIP * sqrt(clips)), model.settings.members
    plain = plain | {"checks": 2, "weight_decay": 0}
    signs = plain | {
        "steps": steps * members,
        "recombination": plain["recombination"] | {"after": 0},
        "frozen": plain["frozen"] + [part for part in language if part in parts],
        "rates": plain["rates"] | {p: NEW_WORD_RATE for p in VOCABULARY_LAYERS if p in parts},
    }
    if plain["task"] != "translate" or "decoder" in plain["frozen"]:
        return {name: signs}
    sentences = plain | {
        "steps": max(steps, FEWEST_SENTENCE_STEPS) * members,
        "until_learnt": True,
        "rehearsal": REHEARSAL / sqrt(clips),
        "frozen": [*plain["frozen"], "encoder"],
        "views": False,
        "optimiser": "adamw",
        "learning_rate": SENTENCE_RATE,
        "rates": {},
    }
    return {name: signs, "sentences": sentences}


def lesson_split(clips: list[Clip]) -> Split | None:
    """For a few clips: a third of the sentences are scored, to say how much the rest helped."""
    if not 0 < len(clips) <= MOST_LESSON_CLIPS or any(clip.split for clip in clips):
        return None
    groups = grouped(clips)
    sentences = sorted({sentence_key(group[0].label) for group in groups})
    scored = set(sentences[SCORED_EVERY - 1 :: SCORED_EVERY])
    test = {clip for group in groups if sentence_key(group[0].label) in scored for clip in group}
    reason = "A twin is scored on a third of the sentences, and the model then learns them all."
    reason = reason if test else "There are too few sentences to hold any out."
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


def describe_choice(choice: FineTuningSettings) -> str:
    if not choice.continues:
        return (
            "This is another corpus, so only the --from model's encoder is kept, and none of its "
            "sentences. To add to them instead, give --set fine_tuning.takes=network."
        )
    if choice.lesson:
        return "The --from model learns these clips, and keeps what it knows."
    return "All of the --from model learns, so it may forget sentences that this table lacks."


def gain(before: Evaluation, after: Evaluation) -> str:
    return (
        f"On {counted(after.clips, 'held-out clip')}, whole sentences right went from "
        f"{before.exact:.0f}% to {after.exact:.0f}%, "
        f"and chrF from {before.chrf:.1f} to {after.chrf:.1f}."
    )
