"""Measuring, when training ends, what a model needs to doubt a sentence and to find its end."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor

from signloom.inputs.dataset import Dataset
from signloom.inputs.signs import by_length, pad_ids
from signloom.models.alignment import align
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.pose.loading import load_tracks
from signloom.pose.track import Track
from signloom.text.normalise import sentence_key
from signloom.translation import familiarity, sentence_ends
from signloom.translation.confidence import Calibration, Figures, Ordinary, Scale, certainty
from signloom.translation.decoding import decode
from signloom.translation.familiarity import LEAST_SPREADS, MEASURES, Gaussians
from signloom.translation.segmentation import signing_span_s

FEWEST_DEV_CLIPS = 30
FEWEST_TRAINING_CLIPS = 8
MOST_CLIPS = 512
MOST_BATCHES = 4
"""Of each split, which keeps calibration to a few seconds."""
CLIPS_A_KNOT = 30
MARKED_SHARE = 0.1
"""At most so many of the sentences that are as good as the model gets are marked unsure."""
OFTEN_RIGHT = 0.25
"""A model that gets fewer dev sentences wholly right would have nearly all of them marked. Only
its least certain ones are, then."""
STRANGE_SPREADS, LEAST_LIMIT = 1.7, 1.0
NEW_SIGNER_ALLOWANCE, NEW_CLIP_ALLOWANCE = 1.0, 1.5
"""Added to the limit of novelty where the model has seen the signers of the clips that set it, and
where it has seen those very clips."""
SURE_MODEL, SURE_MODEL_ALLOWANCE = 0.5, 3.5
"""A model whose threshold of certainty is this high knows its own signers so well that a new one
lies far off. It can be spared, since another language makes such a model unsure anyway."""
_SURVEYED_TRACKS = 100

type Sample = list[tuple[list[int], list[Encoded]]]
"""Batches: the clips' indices, and what each network makes of them."""


@torch.inference_mode()
def calibrate(
    folder: Path, model: Model, train: Dataset, dev: Dataset, base: Path | None = None
) -> None:
    """Store the calibration in the model's folder. `base` is the model that it started from."""
    model.eval()
    known = list(_sample(model, train))
    before = Calibration.load(base) if base else None
    if len(dev.usable) >= FEWEST_DEV_CLIPS:
        result = _from_dev(model, _from_training(known), dev, _has_new_signers(train, dev))
        before = None
    elif before and _still_fits(before, known):
        result = before
    else:
        result, before = _without_dev(model, known, Calibration.load(folder / HELD_OUT_TWIN)), None
    figures = result.figures
    if model.settings.input.reads_poses:
        figures = _with_rests(figures, train, model.settings.input.fps)
    if not before and (sign_s := _sign_s(model, train, known)):
        figures = figures.model_copy(update={"sign_s": sign_s})
    counts = _label_counts(model, train, known[0][1][0], before)
    Calibration(figures, result.gaussians, counts).save(folder)


def _evenly(indices: list[int], count: int) -> list[int]:
    count = min(count, len(indices))
    return [indices[place * len(indices) // count] for place in range(count)]


def _sample(model: Model, dataset: Dataset) -> Iterator[tuple[list[int], list[Encoded]]]:
    clips, usable, frames = dataset.clips, dataset.usable, model.settings.input.frames_at_once
    affordable = MOST_BATCHES * frames * len(usable) // sum(clips.lengths)
    chosen = _evenly(usable, min(max(affordable, FEWEST_DEV_CLIPS), MOST_CLIPS))
    for group in by_length(clips, chosen, frames):
        yield group, model.encode(clips.batch(group))


def _has_new_signers(train: Dataset, dev: Dataset) -> bool:
    return {clip.signer for clip in train.records}.isdisjoint(clip.signer for clip in dev.records)


def _still_fits(calibration: Calibration, known: Sample) -> bool:
    """A few lessons change a model little, and could not stand for all that it knows."""
    novelty = torch.cat([calibration.novelty(encoded[0]) for _, encoded in known])
    return bool(calibration.gaussians and calibration.excess(novelty.median()) == 0)


def _from_training(known: Sample) -> Calibration:
    """The fewer the clips, the tighter the Gaussians fit them and the stranger all else is."""
    if sum(len(group) for group, _ in known) < FEWEST_TRAINING_CLIPS:
        return Calibration(Figures())
    gaussians = Gaussians.fit([encoded[0] for _, encoded in known])
    return Calibration(Figures(ordinary=_ordinary(known, gaussians)), gaussians)


def _without_dev(model: Model, known: Sample, twin: Calibration) -> Calibration:
    own = _from_training(known)
    if twin.figures.basis == "dev":
        ordinary = own.gaussians and twin.figures.ordinary
        return _changed(replace(own, figures=twin.figures), basis="twin", ordinary=ordinary)
    _, certainties = _read(model, own, known[:: len(known) // 2 + 1])
    return _for_new_signers(_changed(own, unsure_below=_threshold(certainties)), NEW_CLIP_ALLOWANCE)


def _from_dev(model: Model, own: Calibration, dev: Dataset, new_signers: bool) -> Calibration:
    sample = list(_sample(model, dev))
    if own.gaussians:
        own = _changed(own, ordinary=_ordinary(sample, own.gaussians))
    sentences, certainties = _read(model, own, sample)
    references = [dev.records[index].label for group, _ in sample for index in group]
    scale, threshold = fit_scale(certainties, sentences, references)
    own = _changed(own, basis="dev", dev_clips=len(sentences), scale=scale, unsure_below=threshold)
    return own if new_signers else _for_new_signers(own)


def _for_new_signers(calibration: Calibration, allowance: float = 0) -> Calibration:
    """Raise a limit of novelty that was set on signers whom the model has seen."""
    figures = calibration.figures
    if figures.ordinary is None:
        return calibration
    allowance += NEW_SIGNER_ALLOWANCE + SURE_MODEL_ALLOWANCE * (figures.unsure_below >= SURE_MODEL)
    limit = figures.ordinary.limit + allowance
    return _changed(calibration, ordinary=figures.ordinary.model_copy(update={"limit": limit}))


def _changed(calibration: Calibration, **figures: object) -> Calibration:
    return replace(calibration, figures=calibration.figures.model_copy(update=figures))


def _read(model: Model, calibration: Calibration, sample: Sample) -> tuple[list[str], Tensor]:
    """Each clip's sentence and its certainty."""
    sentences, certainties = list[str](), []
    for _, encoded in sample:
        best, evidence = decode(model, encoded)
        sentences += [own[0] if own else "" for own in best]
        novelty = calibration.novelty(encoded[0])
        certainties.append(certainty(evidence, novelty, calibration.figures.weights))
    return sentences, torch.cat(certainties)


def _ordinary(sample: Sample, gaussians: Gaussians) -> Ordinary:
    measures = torch.cat([familiarity.measure(each[0], gaussians) for _, each in sample]).cpu()
    spreads = measures.std(0).maximum(torch.tensor(LEAST_SPREADS))
    names = MEASURES[: 2 + (sample[0][1][0].label_logits is not None)]
    ordinary = Ordinary(
        means=dict(zip(names, measures.mean(0).tolist(), strict=False)),
        spreads=dict(zip(names, spreads.tolist(), strict=False)),
    )
    limit = max(STRANGE_SPREADS * float(ordinary.novelty(measures).std()), LEAST_LIMIT)
    return ordinary.model_copy(update={"limit": limit})


def _threshold(certainties: Tensor) -> float:
    """Of sentences that should be spared."""
    return min(float(certainties.quantile(MARKED_SHARE)), Figures().unsure_below)


def fit_scale(
    certainties: Tensor, sentences: list[str], references: list[str]
) -> tuple[Scale, float]:
    """A rising line through the mean chrF of like certainties, and where doubt begins."""
    from sacrebleu.metrics.chrf import CHRF
    from scipy.optimize import isotonic_regression

    metric = CHRF(lowercase=True)

    def chrf(sentence: str, reference: str) -> float:
        return float(metric.sentence_score(sentence, [reference]).score) / 100

    scores = np.array(list(map(chrf, sentences, references, strict=True)))
    places = certainties.double().numpy()
    groups = np.array_split(places.argsort(), max(len(scores) // CLIPS_A_KNOT, 3))
    line = isotonic_regression([scores[g].mean() for g in groups], weights=list(map(len, groups)))
    modesty = len(scores) / (len(scores) + 1)  # No number of right sentences proves the next one.
    scale = Scale(
        certainties=(0, *(places[group].mean() for group in groups)),
        confidences=(0, *(modesty * line.x)),
    )

    right = torch.tensor(
        [sentence_key(a) == sentence_key(b) for a, b in zip(sentences, references, strict=True)]
    )
    if right.float().mean() >= OFTEN_RIGHT:
        return scale, _threshold(certainties[right])
    # What a sentence scores against the reference of some other clip.
    others = np.random.default_rng(0).integers(len(sentences), size=(100, 2))
    chance = np.mean([chrf(sentences[one], references[other]) for one, other in others])
    no_better = np.interp(chance, scale.confidences, scale.certainties, right=1)
    return scale, max(_threshold(certainties), float(no_better))


def _label_counts(
    model: Model, train: Dataset, encoded: Encoded, before: Calibration | None
) -> Tensor | None:
    records = (train.records[index] for index in train.usable)
    labelled = [labels for each in records if (labels := model.labels(each.text, each.gloss))]
    if encoded.label_logits is None or not labelled:
        return None
    earlier, labels = before.label_counts if before else None, encoded.label_logits.shape[-1]
    if earlier is not None and len(earlier) > labels:  # Its labels were of another kind.
        earlier = None
    return sentence_ends.count(labelled, labels, earlier)


def _sign_s(model: Model, train: Dataset, known: Sample) -> float | None:
    """The median time from one label to the next, in which a clip's rests play no part."""
    gaps_s: list[float] = []
    for group, encoded in known:
        labels = [model.labels(train.records[i].text, train.records[i].gloss) for i in group]
        if (logits := encoded[0].label_logits) is None:
            return None
        steps = encoded[0].mask.sum(1).cpu()
        spans = align(logits.float().log_softmax(-1).cpu(), steps, pad_ids(labels))
        step_s = model.networks[0].encoder.stride / model.settings.input.fps
        for own, middles, length in zip(labels, spans.float().mean(2), steps, strict=True):
            gaps = middles[: len(own)].diff() if own[1:] else length.expand(len(own))
            gaps_s += (step_s * gaps).tolist()
    return median(gaps_s) if gaps_s else None


def _with_rests(figures: Figures, train: Dataset, fps: float) -> Figures:
    sources = [train.records[index].source for index in _evenly(train.usable, _SURVEYED_TRACKS)]
    rests_s = [
        max(span[0], track.duration_s - span[1])
        for track in load_tracks(sources, fps)
        if isinstance(track, Track) and (span := signing_span_s(track))
    ]
    rest_s = max([figures.rest_s, *rests_s])
    signs_move = figures.signs_move and len(rests_s) >= 0.9 * len(sources)
    return figures.model_copy(update={"rest_s": rest_s, "signs_move": signs_move})
