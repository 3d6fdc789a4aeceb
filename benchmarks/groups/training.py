"""`train`, from the table to a scored model."""

from inputs import CLIPS
from measure import verb

SETTINGS = {"steps": 40, "batch_size": 32, "checks": 1}


def run(inputs):
    case, output = f"`train`, {SETTINGS['steps']} steps", inputs.folder / "trained"
    for clips in inputs.sizes(CLIPS):
        corpus = inputs.corpus(clips)
        verb(case, f"{clips} clips", "train", corpus, output=output, overrides=SETTINGS)
