"""Measuring, when training ends, what a model needs to doubt a sentence and to find its end."""

from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor

from signloom.inputs.dataset import Dataset
from signloom.inputs.signs import by_length, pad_ids
from signloom.models.alignment import align
from signloom.models.ctc_search import label_scores
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.pose.loading import load_tracks
from signloom.pose.track import Track
from signloom.text.normalise import meaning_key
from signloom.translation import sentence_ends
from signloom.translation.confidence import SURE, Calibration, Figures, Scale, certainty
from signloom.translation.decoding import decode
from signloom.translation.familiarity import Gaussians, NoveltyBaseline
from signloom.translation.segmentation import signing_span_s

FEWEST_DEV_CLIPS = 30
FEWEST_TRAINING_CLIPS = 8
MOST_CLIPS = 512
MOST_BATCHES = 4
"""Of each split, which keeps calibration to a few seconds."""
CLIPS_A_KNOT = 30
RIGHT_MARKED = 0.15
"""At most this share of the right dev sentences is marked unsure."""
OFTEN_RIGHT, LEAST_CERTAIN = 0.25, 0.1
"""A model that gets fewer dev sentences wholly right would have nearly all of them marked. Only
this share of its least certain ones is, as it is of the training clips where there is no dev."""
SURE_MODEL = 0.5
"""A model whose `unsure_below` is this high is unsure of another language anyway. It also knows a
few people so well that the next may lie far off, so more novelty is allowed."""
ALLOWANCES = {"new signers": (0, 1.5), "known signers": (1, 4.5), "known clips": (2.5, 6)}
"""Added to the limit of novelty, by the clips that set it: for other models, and for a sure one."""
_SURVEYED_TRACKS = 100

type Sample = list[tuple[list[int], list[Encoded]]]
"""Batches: the clips' indices, and what each network makes of them."""


@torch.inference_mode()
def calibrate(
    folder: Path, model: Model, train: Dataset, dev: Dataset, base: Path | None = None
) -> None:
    """Store the calibration in the model's folder. `base` is the model that it started from."""
    model.eval()
    known, held_out = _sample(model, train), dev if len(dev.usable) >= FEWEST_DEV_CLIPS else None
    kept = Calibration.load(base) if base and not held_out else None
    kept = kept if kept and _still_fits(kept, known) else None
    twin = Calibration.load(folder / HELD_OUT_TWIN)
    result = kept or _measured(model, known, train, held_out, twin.figures)
    figures = result.figures
    if model.settings.input.reads_poses:
        figures = _with_rests(figures, train, model.settings.input.fps)
    counts = _label_counts(model, train, known[0][1][0], kept)
    if counts is not None and (not kept or kept.label_counts is None):
        figures = figures.model_copy(update={"sign_s": _sign_s(model, train, known)})
    Calibration(figures, result.gaussians, counts).save(folder)


def _evenly(indices: list[int], count: int) -> list[int]:
    count = min(count, len(indices))
    return [indices[place * len(indices) // count] for place in range(count)]


def _sample(model: Model, dataset: Dataset) -> Sample:
    clips, usable, frames = dataset.clips, dataset.usable, model.settings.input.frames_at_once
    affordable = MOST_BATCHES * frames * len(usable) // sum(clips.lengths)
    chosen = _evenly(usable, min(max(affordable, FEWEST_DEV_CLIPS), MOST_CLIPS))
    return [(some, model.encode(clips.batch(some))) for some in by_length(clips, chosen, frames)]


def _has_new_signers(train: Dataset, dev: Dataset) -> bool:
    return {clip.signer for clip in train.records}.isdisjoint(clip.signer for clip in dev.records)


def _still_fits(calibration: Calibration, known: Sample) -> bool:
    """A few lessons change a model little, and could not stand for all that it knows."""
    novelty = torch.cat([calibration.novelty(encoded[0]) for _, encoded in known])
    return bool(calibration.gaussians and calibration.excess(novelty.median()) == 0)


def _measured(
    model: Model, known: Sample, train: Dataset, dev: Dataset | None, twin: Figures
) -> Calibration:
    """On the dev clips, or else as the held-out twin was, or else on the training clips."""
    gaussians = None
    if sum(len(group) for group, _ in known) >= FEWEST_TRAINING_CLIPS:
        gaussians = Gaussians.fit([encoded[0] for _, encoded in known])
    if not dev and twin.basis == "dev":
        borrowed = {"basis": "twin", "ordinary": gaussians and twin.ordinary}
        return Calibration(twin.model_copy(update=borrowed), gaussians)

    sample = _sample(model, dev) if dev else known
    baseline = gaussians and NoveltyBaseline.fit([encoded[0] for _, encoded in sample], gaussians)
    so_far = Calibration(Figures(ordinary=baseline), gaussians)
    if dev:
        sentences, certainties = _read(model, so_far, sample)
        references = [dev.records[index].label for group, _ in sample for index in group]
        scale, threshold = fit_scale(certainties, sentences, references)
        figures = Figures(basis="dev", dev_clips=len(sentences), scale=scale)
        set_by = "new signers" if _has_new_signers(train, dev) else "known signers"
    else:
        two_batches = known[:: len(known) // 2 + 1]  # Searching is the slow part.
        _, certainties = _read(model, so_far, two_batches)
        figures, threshold = Figures(), _threshold(certainties, LEAST_CERTAIN)
        set_by = "known clips"
    allowance = ALLOWANCES[set_by][threshold >= SURE_MODEL]
    baseline = baseline and baseline.model_copy(update={"limit": baseline.limit + allowance})
    figures = figures.model_copy(update={"unsure_below": threshold, "ordinary": baseline})
    return Calibration(figures, gaussians)


def _read(model: Model, calibration: Calibration, sample: Sample) -> tuple[list[str], Tensor]:
    """Each clip's sentence and its certainty."""
    sentences, certainties = list[str](), []
    for _, encoded in sample:
        best, evidence = decode(model, encoded)
        sentences += [own[0] if own else "" for own in best]
        novelty = calibration.novelty(encoded[0])
        certainties.append(certainty(evidence, novelty, calibration.figures.weights))
    return sentences, torch.cat(certainties)


def _threshold(certainties: Tensor, marked_share: float) -> float:
    return min(float(certainties.quantile(marked_share)), SURE)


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
        [meaning_key(a) == meaning_key(b) for a, b in zip(sentences, references, strict=True)]
    )
    if right.float().mean() >= OFTEN_RIGHT:
        return scale, _threshold(certainties[right], RIGHT_MARKED)
    # What a sentence scores against the reference of some other clip.
    others = np.random.default_rng(0).integers(len(sentences), size=(100, 2))
    chance = np.mean([chrf(sentences[one], references[other]) for one, other in others])
    no_better = np.interp(chance, scale.confidences, scale.certainties, right=1)
    return scale, max(_threshold(certainties, LEAST_CERTAIN), float(no_better))


def _label_counts(
    model: Model, train: Dataset, encoded: Encoded, before: Calibration | None
) -> Tensor | None:
    records = (train.records[index] for index in train.usable)
    labelled = [own for each in records if (own := model.labels(each.text, each.gloss))]
    if encoded.label_logits is None or not labelled:
        return None
    earlier, labels = before.label_counts if before else None, encoded.label_logits.shape[-1]
    if earlier is not None and len(earlier) > labels:  # Its labels were of another kind.
        earlier = None
    return sentence_ends.count(labelled, labels, earlier)


def _sign_s(model: Model, train: Dataset, known: Sample) -> float:
    """The median time from one label to the next, in which a clip's rests play no part."""
    gaps: list[float] = []
    for group, encoded in known:
        labels = [model.labels(train.records[i].text, train.records[i].gloss) for i in group]
        scores = label_scores(encoded, model.settings.search.gloss_penalty).cpu()
        steps = encoded[0].mask.sum(1).cpu()
        middles = align(scores, steps, pad_ids(labels)).float().mean(2)
        for own, places, length in zip(labels, middles, steps.tolist(), strict=True):
            gaps += places[: len(own)].diff().tolist() if own[1:] else [length] * len(own)
    step_s = model.networks[0].encoder.stride / model.settings.input.fps
    return step_s * max(median(gaps), 1) if gaps else Figures().sign_s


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
