r"""Cutting and confidence on real data. Run with -s to see the figures.

The confidence check needs a model that was trained on stitched-weather:

    SIGNLOOM_STITCHED=DIR/clips.csv SIGNLOOM_STITCHED_MODEL=MODEL \
        pytest -m acceptance -s tests/acceptance/test_translation.py
"""

import os
import shutil
import subprocess
import time
from dataclasses import replace
from itertools import cycle

import av
import numpy as np
import pytest

import signloom
from signloom.corpus.table import read_corpus
from signloom.evaluation.metrics import quick_score
from signloom.media.frames import read_frames
from signloom.media.writing import write_video
from signloom.models import folder as model_folder
from signloom.pose.loading import load_tracks
from signloom.translation.confidence import Calibration

pytestmark = pytest.mark.acceptance

FPS = 25
RESTING = {"phoenix14t": (0, 26, 51, 56, 70), "how2sign": (3, 4, 5)}
"""The clips whose first picture shows lowered hands."""


def join(corpora, name, chosen, path):
    """Write the chosen clips with a pause of 1 to 3 s around each, and return their spans."""
    sources = [clip.source for clip in read_corpus(corpora / name / "clips.csv").clips]
    resting = cycle(next(read_frames(sources[index], FPS)) for index in RESTING[name])
    kinds, rng, spans = cycle(["lowered", "held", "out of view"]), np.random.default_rng(0), []

    def pause(last):
        kind = next(kinds)
        picture = next(resting) if kind == "lowered" else last
        if kind == "out of view":
            picture = np.broadcast_to(last[:, 2:3], last.shape)
        # Sensor noise and a slow sway, or the tracker would find the same points in every frame.
        noisy = [np.clip(picture + rng.normal(0, 3, picture.shape), 0, 255) for _ in range(5)]
        for frame in range(rng.integers(FPS, 3 * FPS + 1)):
            sway = round(0.008 * len(picture) * np.sin(2 * frame / FPS))
            yield np.roll(noisy[frame % 5].astype(np.uint8), sway, axis=1)

    def pictures():
        frames = list(pause(next(read_frames(sources[0], FPS))))
        yield from frames
        count = len(frames)
        for index in chosen:
            frames = list(read_frames(sources[index], FPS))
            spans.append((count / FPS, (count + len(frames)) / FPS))
            frames += pause(frames[-1])
            count += len(frames)
            yield from frames

    write_video(path, pictures(), FPS)
    return spans


@pytest.fixture(scope="module")
def cutting_model(toy_model, tmp_path_factory):
    """Pauses need no weights, only the lengths of the training clips: here, the PHOENIX ones."""
    folder = shutil.copytree(toy_model, tmp_path_factory.mktemp("cutting") / "model")
    lengths = {"typical_clip_s": 3.8, "longest_clip_s": 8.0}
    model, provenance = model_folder.load(folder), model_folder.load_provenance(folder)
    replace(Calibration.load(folder), label_counts=None).save(folder)
    model_folder.save(model, provenance.model_copy(update=lengths), folder)
    return folder


def test_joined_real_clips_get_one_cue_each(corpora, cutting_model, tmp_path):
    """The thresholds were chosen on every third PHOENIX clip, so those are left out."""
    chosen = {"phoenix14t": [index for index in range(72) if index % 3], "how2sign": range(6)}
    hits = []
    for name, indices in chosen.items():
        video = tmp_path / f"{name}.mp4"
        spans = join(corpora, name, indices, video)
        started = time.monotonic()
        [result] = signloom.translate(cutting_model, [video], subtitles=video.with_suffix(".srt"))
        took_s = time.monotonic() - started
        for start_s, end_s in spans:
            found = [c for c in result.cues if c.start_s < end_s and c.end_s > start_s]
            errors_s = [max(abs(c.start_s - start_s), abs(c.end_s - end_s)) for c in found]
            hits.append(len(found) == 1 and errors_s[0] <= 0.5)
        print(
            f"{name}: {sum(hits[-len(spans) :])} of {len(spans)} clips, {len(result.cues)} cues; "
            f"{spans[-1][1]:.0f} s of video in {took_s:.0f} s"
        )
    assert np.mean(hits) >= 0.85
    if np.mean(hits) < 0.9:
        pytest.xfail(f"{sum(hits)} of {len(hits)} clips is short of the goal of 90%")


def test_720p_clips_a_sideways_copy_and_a_webm_copy_are_translated(
    corpora, cutting_model, tmp_path
):
    def ffmpeg(source, options, name):
        command = ["ffmpeg", "-v", "error", "-i", source, *options.split(), tmp_path / name]
        subprocess.run(command, check=True)
        return tmp_path / name

    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    clips = [clip.source.path for clip in read_corpus(corpora / "how2sign/clips.csv").clips]
    # With -live, the file states no duration, like a browser's recording.
    webm = ffmpeg(clips[1], "-an -c:v libvpx -b:v 3M -deadline realtime -live 1", "copy.webm")
    turned = ffmpeg(clips[1], "-an -vf transpose=clock -crf 12 -preset ultrafast", "turned.mp4")
    sideways = tmp_path / "sideways.mp4"
    with av.open(turned) as source, av.open(sideways, "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                copy.mux(packet)

    results = signloom.translate(cutting_model, [*clips, webm, sideways])
    assert all(result.text for result in results)
    assert all(result.doubtful for result in results), "the model knows only generated signers"
    spans = [(result.cues[0].start_s, result.cues[0].end_s) for result in results]
    np.testing.assert_allclose(spans[-2:], [spans[1]] * 2, atol=0.25)
    confidences = [result.confidence for result in results]
    np.testing.assert_allclose(confidences[-2:], [confidences[1]] * 2, atol=0.1)


def test_confidence_and_doubt_on_stitched_weather(corpora):
    table, model = (os.environ.get(f"SIGNLOOM_STITCHED{end}") for end in ("", "_MODEL"))
    if not (table and model):
        pytest.skip("needs SIGNLOOM_STITCHED and SIGNLOOM_STITCHED_MODEL")
    test = [clip for clip in read_corpus(table).clips if clip.split == "test"]
    translator = signloom.load(model)

    def translated(clips):
        return translator.translate_all(
            [clip.source.path for clip in clips], fps=clips[0].source.fps
        )

    results = translated(test)
    ranked = sorted(zip(results, test, strict=True), key=lambda pair: -(pair[0].confidence or 0))

    def score(metric, pairs):
        return quick_score(metric, [str(r) for r, _ in pairs], [[clip.text for _, clip in pairs]])

    surer, others = (
        score("bleu4", ranked[: len(test) // 2]),
        score("bleu4", ranked[len(test) // 2 :]),
    )
    print(f"BLEU-4 {score('bleu4', ranked):.1f}: surer half {surer:.1f}, other half {others:.1f}")
    for fifth in np.array_split(np.arange(len(ranked)), 5):
        confidence = np.mean([ranked[index][0].confidence or 0 for index in fifth])
        chrf = np.mean([score("chrf", [ranked[index]]) for index in fifth]) / 100
        print(f"confidence {confidence:.2f}: mean sentence chrF {chrf:.2f}")

    rng, sources = np.random.default_rng(0), [clip.source for clip in test]
    tracks = load_tracks(sources, translator.pose_fps)
    shuffled = [
        translator.translate_track(replace(track, points=rng.permutation(track.points)), source)
        for track, source in zip(tracks, sources, strict=True)
    ]
    groups = {"test": results, "shuffled": shuffled}
    # The check was designed on msl4emergency's train and dev clips and every third PHOENIX clip.
    msl, phoenix, how2sign = (
        read_corpus(corpora / name / "clips.csv").clips
        for name in ("msl4emergency", "phoenix14t", "how2sign")
    )
    groups["msl4emergency"] = translated([clip for clip in msl if clip.split == "test"])
    groups["phoenix14t"] = translated([clip for n, clip in enumerate(phoenix) if n % 3])
    groups["how2sign"] = translated(how2sign)
    marked = {name: [r.doubtful or not r.text for r in group] for name, group in groups.items()}
    for name, marks in marked.items():
        silent = sum(not result.text for result in groups[name])
        print(f"{name}: {sum(marks)} of {len(marks)} doubtful, {silent} of them with no sentence")

    assert surer >= 2 * others
    assert np.mean(marked.pop("test")) <= 0.15
    marked["real video"] = marked.pop("phoenix14t") + marked.pop("how2sign")
    assert all(np.mean(marks) >= 0.8 for marks in marked.values())
