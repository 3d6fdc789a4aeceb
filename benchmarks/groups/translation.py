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
    for sentences in inputs.sizes(CLIPS // 10):
        (talk, size), file = inputs.talk(sentences), inputs.folder / "talk.srt"
        verb("`translate --subtitles`", size, "translate", model, talk, subtitles=file)
    for clips in inputs.sizes(100):
        verb("`evaluate`", f"{clips} clips", "evaluate", model, inputs.corpus(clips), split="all")


def _paths(inputs):
    return [clip.source.path for clip in inputs.clips()]


def _loaded(model, paths):
    return partial(signloom.load(model).translate_all, paths)
