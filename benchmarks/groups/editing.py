"""`edit`, with the tests' diffusion model. A real model's own time would dwarf these rows."""

from measure import verb
from tiny_models import diffusion_pipeline

SETTINGS = {"fps": 2, "size": 24, "steps": 2, "guidance": 0}


def run(inputs):
    model = diffusion_pipeline(inputs.folder / "pipeline")
    options = {"model": model, "output": inputs.folder / "edits", "overrides": SETTINGS}
    for clips in inputs.sizes(5):
        corpus = inputs.corpus(clips, video=True)
        verb("`edit`, tiny random diffusion model", f"{clips} clips", "edit", corpus, **options)
