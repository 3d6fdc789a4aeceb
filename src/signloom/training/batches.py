"""A stage's examples, their order, and the batch of each step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from signloom.augment.base import Augmentation, ClipRNG
from signloom.corpus.clip import Clip
from signloom.inputs.dataset import Dataset
from signloom.inputs.signs import Glosses, Signs, pad_ids
from signloom.models.model import Model, teacher_forcing
from signloom.tensors import upload
from signloom.text.tokenizer import PAD, UNKNOWN
from signloom.training.recombination import Recombiner

if TYPE_CHECKING:
    from signloom.training.stage import Stage

LONG_CLIP_FRAMES, LONG_SENTENCE_CHARACTERS = 750, 400
WRONG_SIDE_SHARE = 0.1
"""Of the clips, those that are mirrored so that the network learns to tell the sides apart."""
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
    token_counts: list[int]
    label_counts: list[int]
    records: list[Clip]
    """The rows of the table, with their signers."""
    rng: ClipRNG
    mirrored: Tensor | None = None
    """(clips,): True for those shown mirrored. They have no targets, and train the side head."""

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        ids = {name: change(getattr(self, name)) for name in ("previous", "targets", "labels")}
        return replace(self, signs=self.signs.map(change), **ids)  # type: ignore[arg-type]

    def to(self, device: torch.device) -> Self:
        return replace(self.map(lambda tensor: upload(tensor, device)), rng=self.rng.to(device))

    def augmented(self, augmentation: Augmentation, word_dropout: float) -> Self:
        signs, previous = self.signs, self.previous
        if not isinstance(signs, Glosses):
            signs = augmentation.apply(signs, self.rng)
        if word_dropout:
            draws = zip(self.rng.generators, self.token_counts, strict=True)
            hidden = pad_ids([[0, *(each.random(n) < word_dropout)] for each, n in draws], 4)
            previous = previous.masked_fill(upload(hidden.bool(), previous.device), UNKNOWN)
        return replace(self, signs=signs, previous=previous)

    def with_wrong_sides(self) -> Self:
        chosen = self.rng.chance(WRONG_SIDE_SHARE)
        return replace(
            self,
            signs=self.signs.mirrored(chosen),
            targets=self.targets.masked_fill(chosen[:, None], PAD),
            labels=self.labels.masked_fill(chosen[:, None], PAD),
            mirrored=chosen,
        )


class Examples:
    """Pairs of a clip and a sentence. A paraphrase points at its clip and copies nothing."""

    def __init__(self, dataset: Dataset, model: Model, stage: Stage, seed: Sequence[int]) -> None:
        self._records, self._model, self._stage, self._seed = dataset.records, model, stage, seed
        self._clips = (stage.views and dataset.view_clips) or dataset.clips
        paraphrases = dataset.paraphrases if stage.targets == "paraphrases" else {}
        records, usable = dataset.records, stage.clips_in(dataset)
        self.pairs = [
            (index, text)
            for index in usable
            for text in (records[index].text, *paraphrases.get(records[index].text, ()))
        ]
        frames = dataset.clips.lengths
        self.lengths = np.array([stage.job.length(records[i], frames[i]) for i, _ in self.pairs])
        self.batch_size = stage.clips_a_step(len(usable))
        self.steps_an_epoch = math.ceil(len(self.pairs) / self.batch_size)
        if self._clips is not dataset.clips:  # The view needs masks, which only these clips have.
            dataset = replace(dataset, unlabelled=None)
        self.recombiner = Recombiner(dataset, model, stage.recombination)
        self._order: tuple[int, list[NDArray[np.int64]]] = -1, []

    def record(self, example: int) -> Clip:
        return self._records[self.pairs[example][0]]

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

    def passes(self, examples: list[int]) -> list[list[int]]:
        """A very long example gets a pass of its own, or all would be padded to it."""
        size = self._stage.clips_at_once or self.batch_size
        usual, long = list[int](), list[int]()
        for example in examples:
            wordy = len(self.pairs[example][1]) > LONG_SENTENCE_CHARACTERS
            (long if wordy or self.lengths[example] > LONG_CLIP_FRAMES else usual).append(example)
        return [usual[i : i + size] for i in range(0, len(usual), size)] + [[e] for e in long]

    def batch(self, examples: Sequence[int], step: int = 0) -> Batch:
        """On the CPU, and not yet augmented."""
        model, records = self._model, [self.record(example) for example in examples]
        indices, texts = zip(*(self.pairs[example] for example in examples), strict=True)
        rng, signs = ClipRNG([(*self._seed, step, example) for example in examples]), None
        if self.recombiner.is_ready:
            samples = list(map(self.recombiner.sample, indices, texts, rng.generators, strict=True))
            signs = self._clips.kind.collate([sample.frames for sample in samples])
            texts = tuple(sample.target for sample in samples)
            labels = [model.labels(sample.text, sample.gloss) for sample in samples]
        else:
            labels = [model.labels(record.text, record.gloss) for record in records]
        sentences = [model.text.encode(text) for text in texts]
        return Batch(
            signs or self._stage.job.signs(self._clips, indices, labels),
            *teacher_forcing(sentences),
            pad_ids(labels, 4),
            [len(tokens) for tokens in sentences],
            [len(row) for row in labels],
            records,
            rng,
        )
