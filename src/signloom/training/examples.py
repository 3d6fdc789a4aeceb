"""A stage's examples, their order, and the batch of each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from signloom.augment.dice import Dice
from signloom.corpus.clip import Clip
from signloom.inputs.material import Material
from signloom.inputs.signs import Glosses, Signs, pad_ids
from signloom.models.model import Model
from signloom.text.tokenizer import BOS, EOS, UNKNOWN
from signloom.training.recipe import Stage

LONG_CLIP_FRAMES = 750
LENGTH_JITTER = 0.1
"""Lengths are blurred by this much before sorting, so that batches differ between epochs."""


@dataclass(frozen=True)
class Batch:
    signs: Signs
    previous: Tensor
    """(clips, tokens): BOS and the sentence, padded."""
    targets: Tensor
    """(clips, tokens): the sentence and EOS, padded."""
    labels: Tensor
    """(clips, labels) for the encoder, padded."""
    labels_are_glosses: bool
    dice: Dice

    def to(self, device: torch.device) -> Self:
        names = "signs", "previous", "targets", "labels"
        return replace(self, **{name: getattr(self, name).to(device) for name in names})


class Examples:
    """Pairs of a clip and a sentence. A paraphrase points at its clip and copies nothing."""

    def __init__(self, material: Material, model: Model, stage: Stage, seed: Sequence[int]) -> None:
        self._material, self._model, self._stage, self._seed = material, model, stage, seed
        paraphrases = material.paraphrases if stage.targets == "paraphrases" else {}
        records = material.records
        usable = [i for i in material.usable if stage.task == "translate" or records[i].gloss]
        self.clip_count = len(usable)
        self.pairs = [
            (index, text)
            for index in usable
            for text in (records[index].text, *paraphrases.get(records[index].text, ()))
        ]
        if stage.task == "gloss_to_text":
            self.lengths = np.array([len(records[i].gloss.split()) for i, _ in self.pairs])
        else:
            self.lengths = np.array([material.clips.lengths[i] for i, _ in self.pairs])
        self.batch_size = stage.clips_a_step(self.clip_count)
        self.steps_an_epoch = math.ceil(len(self.pairs) / self.batch_size)
        self._order: tuple[int, list[NDArray[np.int64]]] = -1, []

    def record(self, example: int) -> Clip:
        return self._material.records[self.pairs[example][0]]

    def of_step(self, step: int) -> list[int]:
        """The examples of a step, which are of similar length. It depends on nothing else."""
        epoch, position = divmod(step, self.steps_an_epoch)
        order = self._order
        if order[0] != epoch:
            random = np.random.default_rng([*self._seed, epoch])
            blurred = self.lengths * random.lognormal(0, LENGTH_JITTER, len(self.lengths))
            batches = np.array_split(blurred.argsort(), self.steps_an_epoch)
            self._order = order = epoch, [batches[i] for i in random.permutation(len(batches))]
        return [int(example) for example in order[1][position]]

    def pieces(self, examples: list[int]) -> list[list[int]]:
        """Groups for one pass each. A very long clip goes alone, or all would be padded to it."""
        size = self._stage.clips_at_once or self.batch_size
        usual = [example for example in examples if self.lengths[example] <= LONG_CLIP_FRAMES]
        long = [[example] for example in examples if self.lengths[example] > LONG_CLIP_FRAMES]
        return [usual[start : start + size] for start in range(0, len(usual), size)] + long

    def batch(self, examples: Sequence[int], step: int = 0, changes: Any = None) -> Batch:
        """`changes` are the recipe's `augment` settings, or None for the clips as they are."""
        model, records = self._model, [self.record(example) for example in examples]
        sentences = [model.text.encode(self.pairs[example][1]) for example in examples]
        labels = [model.labels(record.text, record.gloss) for record in records]
        dice = Dice([(*self._seed, step, example) for example in examples])
        signs: Signs
        if self._stage.task == "gloss_to_text":
            signs = Glosses(torch.tensor([len(row) for row in labels]), pad_ids(labels))
        else:
            bare = None if self._stage.views else self._material.bare_clips
            signs = (bare or self._material.clips).batch(
                [self.pairs[example][0] for example in examples]
            )
            signs = changes.apply(signs, dice) if changes else signs
        hidden = self._stage.word_dropout if changes else 0
        shown = _hide_words(sentences, hidden, dice) if hidden else sentences
        previous = pad_ids([[BOS, *sentence] for sentence in shown], 4)
        targets = pad_ids([[*sentence, EOS] for sentence in sentences], 4)
        return Batch(signs, previous, targets, pad_ids(labels), model.glosses is not None, dice)


def _hide_words(sentences: list[list[int]], share: float, dice: Dice) -> list[list[int]]:
    return [
        np.where(random.random(len(sentence)) < share, UNKNOWN, sentence).tolist()
        for sentence, random in zip(sentences, dice.generators, strict=True)
    ]
