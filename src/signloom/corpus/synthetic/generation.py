"""Write a generated corpus to a folder."""

from pathlib import Path

import numpy as np

from signloom.corpus.clip import Clip
from signloom.corpus.synthetic.language import random_sentence
from signloom.corpus.synthetic.performance import PICTURE_PX, perform, with_tracker_faults
from signloom.corpus.synthetic.signers import make_signer
from signloom.corpus.table import write_corpus
from signloom.media.source import Source
from signloom.pose.pose_file import write_pose


def generate(
    folder: Path,
    *,
    signers: int = 5,
    clips_per_signer: int = 200,
    seed: int = 0,
    video: bool = False,
) -> Path:
    """Write the clips and their table, clips.csv, and return the table's path."""
    clips = []
    for number in range(1, signers + 1):
        signer = make_signer(number, seed)
        rng = np.random.default_rng([seed, number, 1])
        for index in range(1, clips_per_signer + 1):
            sentence = random_sentence(rng)
            take, faults = rng.integers(2**32, size=2).tolist()
            path = folder / "clips" / f"{signer.name}-{index:04}.pose"
            track = with_tracker_faults(perform(sentence, signer, take), faults)
            write_pose(path, track, (PICTURE_PX, PICTURE_PX))
            clips.append(Clip(path.stem, Source(path), sentence.text, sentence.gloss, signer.name))
    table = folder / "clips.csv"
    write_corpus(table, clips)
    return table
