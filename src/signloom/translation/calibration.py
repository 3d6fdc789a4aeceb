"""Measuring, when training ends, what a model needs in order to say how sure it is."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from signloom.inputs.dataset import Dataset
from signloom.inputs.signs import by_length
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.pose.loading import load_tracks
from signloom.pose.track import Track
from signloom.translation.confidence import Calibration, Figures, Ordinary, Scale, probability
from signloom.translation.familiarity import (
    LEAST_SPREADS,
    Familiarity,
    Impression,
    cross_measured,
    impressions,
)
from signloom.translation.segmentation import signing_span_s

FEWEST_DEV_CLIPS = 30
FEWEST_TRAINING_CLIPS = 8
MOST_CLIPS = 512
MOST_BATCHES = 4
"""Of each split, which keeps calibration to a few seconds."""
CLIPS_A_KNOT = 30
UNSURE_SHARE = 0.02
"""Of the dev clips, those with the lowest confidence are doubtful, unless it is GOOD_ENOUGH."""
GOOD_ENOUGH = 0.75
STRANGE_SPREADS = 1.7
NEW_SIGNER_ALLOWANCE = 1.0
"""Added to the limit where the clips that set it are by signers whom the model has seen."""
LEAST_LIMIT = 1.0
_SURVEYED_TRACKS = 100


def calibrate(folder: Path, model: Model, train: Dataset, dev: Dataset) -> None:
    """Store the calibration in the model's folder."""
    model.eval()
    known = [clip for _, _, clips in _encoded_sample(model, train) for clip in clips]
    familiarity = Familiarity.fit(known) if len(known) >= FEWEST_TRAINING_CLIPS else None
    if len(dev.usable) >= FEWEST_DEV_CLIPS:
        figures = _from_dev(model, dev, familiarity, _has_new_signers(train, dev))
    elif (twin := Calibration.load(folder / HELD_OUT_TWIN).figures).basis == "dev":
        ordinary = twin.ordinary if familiarity else None
        figures = twin.model_copy(update={"basis": "twin", "ordinary": ordinary})
    elif familiarity:
        complete = len(known) == len(train.usable)
        figures = Figures(ordinary=_from_training(known, familiarity, complete))
    else:
        figures = Figures()
    if model.settings.input.reads_poses:
        figures = figures.model_copy(update=_resting(train, model.settings.input.fps))
    Calibration(figures, familiarity).save(folder)


def _evenly(indices: list[int], count: int) -> list[int]:
    count = min(count, len(indices))
    return [indices[place * len(indices) // count] for place in range(count)]


def _encoded_sample(
    model: Model, dataset: Dataset
) -> Iterator[tuple[list[int], list[Encoded], list[Impression]]]:
    clips, usable, frames = dataset.clips, dataset.usable, model.settings.input.frames_at_once
    affordable = MOST_BATCHES * frames * len(usable) // sum(clips.lengths)
    sample = _evenly(usable, min(max(affordable, FEWEST_DEV_CLIPS), MOST_CLIPS))
    for group in by_length(clips, sample, frames):
        signs = clips.batch(group)
        encoded = model.encode(signs)
        yield group, encoded, impressions(encoded[0])


def _has_new_signers(train: Dataset, dev: Dataset) -> bool:
    return {clip.signer for clip in train.records}.isdisjoint(clip.signer for clip in dev.records)


def _from_dev(
    model: Model, dev: Dataset, familiarity: Familiarity | None, new_signers: bool
) -> Figures:
    probabilities, sentences, references, measures = [], [], [], []
    for group, encoded, clips in _encoded_sample(model, dev):
        for index, reading in zip(group, model.read(encoded), strict=True):
            probabilities.append(probability(reading.hypotheses[0]))
            sentences.append(reading.sentences[0])
            references.append(dev.records[index].text)
        measures += [familiarity.measure(clip) for clip in clips] if familiarity else []
    ordinary = None
    if measures:
        ordinary, scores = _standardised(measures)
        limit = max(STRANGE_SPREADS * float(np.std(scores)), LEAST_LIMIT)
        limit += 0 if new_signers else NEW_SIGNER_ALLOWANCE
        ordinary = ordinary.model_copy(update={"limit": limit})
    scale = fit_scale(probabilities, sentences, references)
    return Figures(basis="dev", dev_clips=len(sentences), scale=scale, ordinary=ordinary)


def _from_training(known: list[Impression], familiarity: Familiarity, complete: bool) -> Ordinary:
    ordinary, scores = _standardised(cross_measured(known))
    limit = max(scores) + NEW_SIGNER_ALLOWANCE
    if complete:
        # A model of few clips knows them by heart and little else: the fewer, the closer the limit.
        own = [ordinary.excess(familiarity.measure(clip)) for clip in known]
        limit = float(np.quantile(own, 0.9)) + 0.25 + LEAST_LIMIT * len(known) / MOST_CLIPS
    return ordinary.model_copy(update={"limit": limit})


def _standardised(measures: list[dict[str, float]]) -> tuple[Ordinary, list[float]]:
    """With a limit of 0, and each clip's excess over that."""
    columns = {name: np.array([clip[name] for clip in measures]) for name in measures[0]}
    ordinary = Ordinary(
        means={name: column.mean() for name, column in columns.items()},
        spreads={name: max(column.std(), LEAST_SPREADS[name]) for name, column in columns.items()},
    )
    return ordinary, [ordinary.excess(clip) for clip in measures]


def fit_scale(probabilities: list[float], sentences: list[str], references: list[str]) -> Scale:
    """A rising line through the mean chrF of groups of clips of like probability."""
    from sacrebleu.metrics.chrf import CHRF

    metric = CHRF(lowercase=True)

    def chrf(sentence: str, reference: str) -> float:
        return float(metric.sentence_score(sentence, [reference]).score) / 100

    order = np.argsort(probabilities, kind="stable")
    pairs = np.array([(probabilities[i], chrf(sentences[i], references[i])) for i in order])
    groups = np.array_split(pairs, max(len(pairs) // CLIPS_A_KNOT, 3))
    knots: list[tuple[float, float, int]] = []
    for group in groups:
        place, height, count = group[:, 0].mean(), group[:, 1].mean(), len(group)
        while knots and knots[-1][1] >= height:  # Pool neighbours until the line rises.
            old_place, old_height, old_count = knots.pop()
            share, count = old_count / (old_count + count), old_count + count
            place += share * (old_place - place)
            height += share * (old_height - height)
        knots.append((place, height, count))
    places, heights, _ = zip((0, 0, 0), *knots, strict=True)
    modesty = len(pairs) / (len(pairs) + 1)  # No number of right sentences proves the next one.
    scale = Scale(probabilities=places, confidences=tuple(modesty * h for h in heights))

    # What a sentence scores against the reference of some other clip.
    others = np.random.default_rng(0).integers(len(sentences), size=(100, 2))
    chance = np.mean([chrf(sentences[one], references[other]) for one, other in others])
    lowest = scale.confidence(float(np.quantile(probabilities, UNSURE_SHARE)))
    return scale.model_copy(update={"unsure_below": min(max(float(chance), lowest), GOOD_ENOUGH)})


def _resting(train: Dataset, fps: float) -> dict[str, float | bool]:
    sources = [train.records[index].source for index in _evenly(train.usable, _SURVEYED_TRACKS)]
    rests_s = [
        max(span[0], track.duration_s - span[1])
        for track in load_tracks(sources, fps)
        if isinstance(track, Track) and (span := signing_span_s(track))
    ]
    rest_s = max([Figures().rest_s, *rests_s])
    return {"rest_s": rest_s, "signs_move": len(rests_s) >= 0.9 * len(sources)}
