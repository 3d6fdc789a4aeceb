"""Generated signing, with pauses between the sentences."""

from dataclasses import replace
from itertools import product

import numpy as np

from signloom.corpus.synthetic import Sentence, make_signer, perform, with_tracker_faults
from signloom.pose import skeleton
from signloom.pose.pose_file import write_pose
from signloom.pose.track import Track

FPS = 25
GLOSSES = ("CAT BALL WANT", "TODAY DOG CUP RED WANT", "BIRD CUP WANT")
PAUSES = ("lowered", "held", "no hands", "nobody")


def signed(gloss):
    return perform(Sentence(gloss), make_signer(2)).points


def scrambled(gloss):
    """Its frames in any order, and each hand's joints too: like no signing that a model knows."""
    random = np.random.default_rng(0)
    points = random.permutation(signed(gloss))
    for frame, hand in product(points, (skeleton.LEFT_HAND, skeleton.RIGHT_HAND)):
        random.shuffle(frame[hand][1:])
    return points


def pause(kind, seconds):
    points = signed(GLOSSES[0])
    frame = points[len(points) // 2 if kind == "held" else 0].copy()
    frame[{"no hands": skeleton.HANDS, "nobody": slice(None)}.get(kind, slice(0))] = np.nan
    return np.repeat(frame[None], round(seconds * FPS), axis=0)


def track_of(*parts):
    """The parts one after the other, with a tracker's jitter."""
    padded = Track(np.concatenate([signed(GLOSSES[0])[:1], *parts]), FPS, "holistic")
    return replace(padded, points=with_tracker_faults(padded).points[1:])


def talk(sentences, kinds=PAUSES):
    """A track with a pause of 1 to 3 s around each sentence, and the sentences' spans."""
    parts, spans = [pause(kinds[0], 2)], []
    for index in range(sentences):
        start_s, points = sum(map(len, parts)) / FPS, signed(GLOSSES[index % len(GLOSSES)])
        spans.append((start_s, start_s + len(points) / FPS))
        parts += [points, pause(kinds[index % len(kinds)], 1.1 + index % 3 * 0.9)]
    return track_of(*parts), spans


def saved(track, path):
    write_pose(path, track, (512, 512))
    return path
