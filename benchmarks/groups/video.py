"""Real video: with the model loaded, and at ten times the length."""

import subprocess
from functools import partial

import table
from measure import empty_cache, python, verb

import signloom


def run(inputs):
    if not inputs.videos:
        return
    cost = python(partial(_loaded, inputs.model, inputs.videos[0]), calls=3)
    table.row("Translating a video with the model loaded", "the first video", "Python", cost)
    for seconds in inputs.sizes(3):
        video = _looped(inputs.videos[0], seconds, inputs.folder)
        size, file = f"{seconds} s", inputs.folder / "video.srt"
        verb("`extract`, one video", size, "extract", video, output=inputs.folder / "extracted")
        case = "`translate --subtitles`, one video"
        verb(case, size, "translate", inputs.model, video, subtitles=file)


def _loaded(model, video):
    translator = signloom.load(model)

    def translate():
        empty_cache()
        translator.translate(video)

    return translate


def _looped(video, seconds, folder):
    path = folder / f"looped-{seconds}{video.suffix}"
    loop = "-stream_loop", "-1", "-i", video.absolute(), "-t", str(seconds)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *loop, "-c", "copy", path], check=True)
    return path
