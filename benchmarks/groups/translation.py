"""Using a model on pose files."""

from functools import partial

import table
from inputs import CLIPS
from measure import python, verb

import signloom


def run(inputs):
    model = inputs.model
    for count in inputs.sizes(1):
        cost = python(partial(_loaded, model, _paths(inputs)[:count]), calls=9)
        table.row("Translating with the model loaded", f"{count} pose file(s)", "Python", cost)
    for count in inputs.sizes(CLIPS // 10):
        verb("`translate`", f"{count} pose files", "translate", model, _paths(inputs)[:count])
    file = inputs.folder / "talk.srt"
    for talk, size in inputs.talks(CLIPS // 10):
        verb("`translate --subtitles`", size, "translate", model, talk, subtitles=file)
        options = {"glosses": True, "subtitles": file.with_suffix(".eaf")}
        verb("`translate --glosses`, to ELAN", size, "translate", model, talk, **options)
    phrases = inputs.folder / "phrases.txt"
    phrases.write_text("\n".join(clip.text for clip in inputs.clips(100)), "utf-8")
    for clips in inputs.sizes(100):
        corpus, size = inputs.corpus(clips), f"{clips} clips"
        verb("`evaluate`", size, "evaluate", model, corpus, split="all")
        options = {"phrases": phrases, "output": inputs.folder / "translated.csv"}
        verb("`translate` a table, with `--phrases`", size, "translate", model, corpus, **options)


def _paths(inputs):
    return [clip.source.path for clip in inputs.clips()]


def _loaded(model, paths):
    return partial(signloom.load(model).translate_all, paths)
