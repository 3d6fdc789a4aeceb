"""Recombination: training clips are cut into signs, and joined again from any signer's takes.

The model in training finds the signs. It also labels the unlabelled clips of `--extra`, whose signs
then join the others (self-training).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress, pairwise
from math import exp
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from signloom.augment.substitution import Substitution
from signloom.inputs.dataset import Dataset
from signloom.inputs.signs import Array, by_length, pad_ids
from signloom.models.alignment import align
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.settings import Settings
from signloom.text.tokenizer import UNKNOWN
from signloom.training.distributed import ProcessGroup

CUT_JITTER = 0.07
"""Of a sign's length."""
SIGN_PACE = 0.2
"""The spread of a take's length, as a log ratio."""
FOUND_WORD = 0.5
"""Without glosses, a clip is cut only if each of its tokens is this likely at some step."""
TRUSTED_SENTENCE = 0.75
"""The mean probability of a token, above which an unlabelled clip's sentence is learnt."""
MOST_EXTRA = 0.5
"""Of the examples, for unlabelled clips, and again for sentences that have no clip."""


class RecombinationSettings(Settings):
    share: float = Field(default=0.0, ge=0, le=1)
    """Of the clips, those whose signs are each replaced by some take of the same sign."""
    substitution: float = Field(default=0.0, ge=0, le=1)
    """Of those signs, the share that give way to another sign, and their word to its word."""
    trim: float = Field(default=0.0, ge=0, le=1)
    """The share of the rests before and after the signing that are shortened or cut off."""
    after: float = Field(default=0.15, ge=0, lt=1)
    """The share of the stage that passes before the signs are first looked for."""

    def alignment_steps(self, steps: int) -> list[int]:
        return [round(steps * (self.after + (1 - self.after) * third / 3)) for third in range(3)]


@dataclass(frozen=True)
class Aligned:
    clip: int
    """Its place in the dataset. The unlabelled clips are counted on from the dataset's end."""
    text: str
    gloss: str
    labels: list[int]
    """In the order in which they are signed. Empty if the signs were not found."""
    cuts: list[int]
    """Label i lasts from frame cuts[i] to cuts[i + 1]."""
    turned: bool = False
    """Whether it is taught as its mirror image."""


@dataclass(frozen=True)
class Sample:
    frames: Array
    target: str
    """The sentence to write: `text`, or a paraphrase of it."""
    text: str
    gloss: str


class Recombiner:
    def __init__(self, dataset: Dataset, model: Model, settings: RecombinationSettings) -> None:
        self._dataset, self._model, self._settings = dataset, model, settings
        self._splice = dataset.clips.kind.splicer if settings.share else None
        self._index([])

    @property
    def has_work(self) -> bool:
        return bool(self._splice or self._dataset.unlabelled)

    @property
    def is_ready(self) -> bool:
        return bool(self._aligned)

    @property
    def extra_used(self) -> dict[str, int]:
        """How many unlabelled clips, and sentences without a clip, it is teaching."""
        return {"unlabelled": len(self._self_labelled), "sentences": len(self._buildable)}

    def state_dict(self) -> dict[str, Any]:
        return {"aligned": [astuple(each) for each in self._aligned.values()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._index([Aligned(*each) for each in state["aligned"]])

    def update(self, group: ProcessGroup, label_others: bool) -> None:
        """Look for the signs again, with the model as it is now."""
        dataset, found = self._dataset, list[Aligned]()
        if self._splice:
            found += self._align(dataset, group.share(dataset.usable), labelled=True)
        if dataset.unlabelled and label_others:
            own = group.share(dataset.unlabelled.usable)
            found += self._align(dataset.unlabelled, own, labelled=False)
        self._index(sorted(group.gather(found), key=lambda each: each.clip))

    def sample(self, clip: int, target: str, random: np.random.Generator) -> Sample:
        """What stands in for one example at one step."""
        record, settings = self._dataset.records[clip], self._settings
        own = self._aligned.get(clip, Aligned(clip, record.text, record.gloss, [], []))
        if self._takes_turn(self._self_labelled, random):
            own = self._self_labelled[random.integers(len(self._self_labelled))]
            target = own.text
        frames, sample = self._read(own.clip), Sample(np.empty(0), target, own.text, own.gloss)
        if not (own.labels and self._splice):
            return replace(sample, frames=frames)
        before, *signs, after = np.split(frames, own.cuts)
        if random.random() < settings.share:
            if self._takes_turn(self._buildable, random):
                built = self._buildable[random.integers(len(self._buildable))]
                sample = replace(sample, target=built.text, text=built.text, gloss=built.gloss)
                signs = [self._take(i, random) for i in self._model.labels(built.text, built.gloss)]
            else:
                sample, labels = self._substituted(sample, own.labels, random)
                takes = [self._take(label, random) for label in labels]
                signs = list(map(self._splice, takes, signs, strict=True))
        lead, tail = (self._rest_kept(len(rest), random) for rest in (before, after))
        frames = np.concatenate([before[len(before) - lead :], *signs, after[:tail]])
        return replace(sample, frames=frames)

    def _takes_turn(self, extra: Sequence[object], random: np.random.Generator) -> bool:
        share = len(extra) / (len(extra) + len(self._dataset.records))
        return random.random() < min(share, MOST_EXTRA)

    def _rest_kept(self, frames: int, random: np.random.Generator) -> int:
        trimmed = random.random() < self._settings.trim
        return round(frames * max(random.uniform(-0.5, 1), 0)) if trimmed else frames

    def _substituted(
        self, sample: Sample, labels: list[int], random: np.random.Generator
    ) -> tuple[Sample, list[int]]:
        model, texts = self._model, [sample.target, sample.text]
        texts, changed = self._substitution.apply(
            texts, labels, self._settings.substitution, random
        )
        gloss = model.glosses.decode(changed) if model.glosses else ""
        if gloss and model.settings.output == "glosses":
            texts = [gloss, gloss]
        # A vocabulary of whole words may lack the new one in this case, or with this full stop.
        if UNKNOWN in model.text.encode(texts[0]):
            return sample, labels
        return replace(sample, target=texts[0], text=texts[1], gloss=gloss), changed

    def _take(self, label: int, random: np.random.Generator) -> Array:
        clip, start, end = self._takes[label][random.integers(len(self._takes[label]))]
        earlier, later = (random.normal(0, CUT_JITTER * (end - start), 2)).round().astype(int)
        frames = self._read(clip)
        start = min(max(start - earlier, 0), len(frames) - 1)
        sign = frames[start : max(end + later, start + 1)]
        length = max(round(len(sign) * random.lognormal(0, SIGN_PACE)), 1)
        return sign[(2 * np.arange(length) + 1) * len(sign) // (2 * length)]

    def _read(self, clip: int) -> Array:
        dataset = self._dataset
        if dataset.unlabelled and clip >= len(dataset.records):
            frames = dataset.unlabelled.clips.read(clip - len(dataset.records))
            return dataset.clips.kind.turned(frames) if self._aligned[clip].turned else frames
        return dataset.clips.read(clip)

    def _index(self, aligned: list[Aligned]) -> None:
        self._aligned = {each.clip: each for each in aligned}
        self._self_labelled = [each for each in aligned if each.clip >= len(self._dataset.records)]
        self._takes: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for each in aligned:
            for label, (start, end) in zip(each.labels, pairwise(each.cuts), strict=True):
                self._takes[label].append((each.clip, start, end))
        cut = [(each.text, each.labels) for each in aligned if each.text and each.labels]
        self._substitution = Substitution(cut)
        self._buildable = [
            sentence
            for sentence in (self._dataset.sentences if self._model.glosses else ())
            if self._takes.keys() >= set(self._model.labels(sentence.text, sentence.gloss))
        ]

    def _align(self, dataset: Dataset, indices: list[int], labelled: bool) -> Iterator[Aligned]:
        model, first = self._model, 0 if labelled else len(self._dataset.records)
        for group in by_length(dataset.clips, indices, model.settings.input.frames_at_once):
            encoded = model.encode(dataset.clips.batch(group))
            known = [(dataset.records[i].text, dataset.records[i].gloss) for i in group]
            known = known if labelled else self._guess(encoded)
            labels = [model.labels(text, gloss) for text, gloss in known]
            spans = _spans(encoded, labels, ordered=model.glosses is not None)
            turned = set() if labelled else self._read_mirrored(dataset, group)
            for index, (text, gloss), own in zip(group, known, spans, strict=True):
                if text or gloss:
                    cut = _cut(own, model.networks[0].encoder.stride, dataset.clips.lengths[index])
                    yield Aligned(first + index, text, gloss, *cut, index in turned)

    def _read_mirrored(self, dataset: Dataset, indices: list[int]) -> set[int]:
        """The clips without a signer's name that the model reads as their mirror image.

        They were turned all alike when they were opened, which is wrong for a left-handed few.
        """
        unnamed = [index for index in indices if not dataset.records[index].signer]
        if not (unnamed and self._model.settings.input.learns_side):
            return set()
        leads = self._model.right_lead(dataset.clips.batch(unnamed))
        return set(compress(unnamed, (leads < 0).tolist()))

    def _guess(self, encoded: list[Encoded]) -> list[tuple[str, str]]:
        """Each clip's text and glosses, or nothing where the model is unsure."""
        gloss_of = {record.text: record.gloss for record in self._dataset.records if record.gloss}
        model, guesses = self._model, []
        for reading, recognised in zip(model.read(encoded), model.recognise(encoded), strict=True):
            text, best = reading.sentences[0], reading.hypotheses[0]
            gloss = gloss_of.get(text, text if model.settings.output == "glosses" else recognised)
            sure = best.finished and exp(best.score(1)) >= TRUSTED_SENTENCE
            guesses.append((text, gloss) if sure else ("", ""))
        return guesses


type Span = tuple[int, int, int]
"""A label's first step, the step after its last, and the label."""


def _spans(encoded: list[Encoded], labels: list[list[int]], ordered: bool) -> list[list[Span]]:
    """Where each clip's labels lie, in the order of time."""
    if (logits := encoded[0].label_logits) is None or not any(labels):
        return [[] for _ in labels]
    ids, mask = pad_ids(labels).to(logits.device), encoded[0].mask
    scores = logits.float().log_softmax(-1)
    spans = align(scores, mask.sum(1), ids) if ordered else _word_spans(scores, mask, ids)
    return [
        sorted((start, end, label) for (start, end), label in zip(found, own, strict=False))
        for found, own in zip(spans.tolist(), labels, strict=True)
    ]


def _word_spans(scores: Tensor, mask: Tensor, ids: Tensor) -> Tensor:
    """Around the middle of the steps that show each token. Empty for one that no step shows."""
    shown = scores.gather(2, ids[:, None].expand(-1, mask.shape[1], -1)).exp() * mask[..., None]
    steps = torch.arange(mask.shape[1], device=mask.device)[:, None]
    peaks = shown**4  # Else the many steps that hardly show a token would move its middle.
    middles = ((peaks * steps).sum(1) / peaks.sum(1).clamp(min=1e-20)).round().long()
    found = shown.gather(1, middles[:, None])[:, 0] >= FOUND_WORD
    return torch.stack([middles, middles + found], -1)


def _cut(spans: list[Span], stride: int, frames: int) -> tuple[list[int], list[int]]:
    """Labels and cuts. Neighbours are cut halfway, and the outer signs last as long as the rest."""
    if not spans or any(start == end for start, end, _ in spans):
        return [], []
    middles = np.array([stride * (start + end) / 2 for start, end, _ in spans])
    half = np.ptp(middles) / (len(spans) - 1) / 2 if spans[1:] else frames / 4
    first = min(middles[0] - half, stride * spans[0][0])
    last = max(middles[-1] + half, stride * spans[-1][1])
    cuts = np.r_[first, (middles[1:] + middles[:-1]) / 2, last].round().clip(0, frames)
    if (np.diff(cuts) < 1).any():
        return [], []
    return [label for _, _, label in spans], cuts.astype(int).tolist()
