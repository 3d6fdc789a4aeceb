"""Write a generated corpus to a folder."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np

from signloom.corpus.clip import Clip
from signloom.corpus.synthetic.drawing import (
    VIDEO_PX,
    Appearance,
    as_cartoon,
    draw,
    make_appearance,
)
from signloom.corpus.synthetic.language import Sentence, random_sentence
from signloom.corpus.synthetic.performance import PICTURE_PX, perform, with_tracker_faults
from signloom.corpus.synthetic.signers import Signer, make_signer
from signloom.corpus.table import write_corpus
from signloom.errors import UsageError
from signloom.files import write_text
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.pose.pose_file import write_pose

_NOTICE = "signloom generated these clips. The signers and their language are invented.\n"


def generate(
    folder: Path,
    *,
    signers: int = 5,
    clips_per_signer: int = 200,
    seed: int = 0,
    video: bool = False,
    face_pairs: bool = False,
    left_handed: Collection[int] | None = None,
) -> Path:
    """Write the clips and their table, clips.csv, and return the table's path.

    The clips are .pose files or, with `video`, drawn .mp4 files. Pose estimators find nobody in a
    drawing, so each video has its exact points beside it, in a .pose file of the same name.

    With `face_pairs`, each four clips in a row have the same hands and body: a statement, its
    negation and both as questions. `left_handed` are signers' numbers, in place of 4, 9, 14...
    """
    if signers < 1 or clips_per_signer < 1 or seed < 0:
        raise UsageError(
            f"Cannot generate {signers} signers with {clips_per_signer} clips each from seed "
            f"{seed}. Give counts of at least 1 and a seed of at least 0."
        )
    table, media, notice = folder / "clips.csv", folder / "clips", folder / "SYNTHETIC.txt"
    for path in (table, media):
        if path.exists() and not notice.exists():
            raise UsageError(f"{path} exists and was not generated. Choose another folder.")
    write_text(notice, _NOTICE)

    clips = []
    for number in range(1, signers + 1):
        signer = make_signer(number, seed)
        if left_handed is not None:
            signer = replace(signer, left_handed=number in left_handed)
        looks = make_appearance(number, seed) if video else None
        rng = np.random.default_rng([seed, number, 1])
        takes = islice(_takes(rng, face_pairs), clips_per_signer)
        for index, (sentence, take) in enumerate(takes, 1):
            name = f"{signer.name}-{index:04}"
            path = _write_clip(media / f"{name}.pose", sentence, signer, take, looks)
            clips.append(Clip(name, Source(path), sentence.text, sentence.gloss, signer.name))
    write_corpus(table, clips)
    return table


def _takes(rng: np.random.Generator, face_pairs: bool) -> Iterator[tuple[Sentence, int]]:
    """Sentences without end, each with the seed of its performance."""
    while True:
        sentence, take = random_sentence(rng), int(rng.integers(2**32))
        if not face_pairs:
            yield sentence, take
            continue
        for question, negated in product((False, True), repeat=2):
            yield Sentence(sentence.gloss, question, negated), take


def _write_clip(
    pose_path: Path, sentence: Sentence, signer: Signer, seed: int, looks: Appearance | None
) -> Path:
    """Write the points and, given looks, a video beside them. Return the file for the table."""
    if looks is None:
        track = with_tracker_faults(perform(sentence, signer, seed), seed + 1)
        write_pose(pose_path, track, (PICTURE_PX, PICTURE_PX))
        return pose_path
    track = perform(sentence, as_cartoon(signer), seed, VIDEO_PX)
    write_pose(pose_path, track, (VIDEO_PX, VIDEO_PX))
    video_path = pose_path.with_suffix(".mp4")
    write_video(video_path, draw(track, looks), track.fps)
    return video_path
