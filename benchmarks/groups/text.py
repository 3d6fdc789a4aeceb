"""The verbs that need no model."""

import table
from inputs import CLIPS
from measure import verb


def run(inputs):
    for lines in inputs.sizes(640):
        cost = verb("`score`", f"{lines} lines", "score", *inputs.score_files(lines))
        if lines == 640:
            table.goal(f"`score`, {lines} lines", f"{cost.seconds:.2f} s", "under 1 s")
    for clips in inputs.sizes(CLIPS):
        corpus, size = inputs.corpus(clips), f"{clips} clips"
        verb("`inspect`", size, "inspect", corpus)
        files = {"source": inputs.paraphrases(clips), "output": inputs.folder / "kept.jsonl"}
        verb("`paraphrase --from`", size, "paraphrase", corpus, filter="paper", **files)
    for talk, size in inputs.talks(1):
        verb("`preview`, as a video", size, "preview", talk, output=inputs.folder / "preview.mp4")
