"""Time each feature through each interface, on a small input and on ten times as much.

    make bench BENCH="[GROUP]... [--video CLIP]..."

The inputs are generated. The `video` group needs real clips of someone signing.
"""

import argparse
import json
import os
import shutil
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from measure import HEADER, call, command

import signloom
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.media.frames import read_frames
from signloom.media.source import Source
from signloom.pose.loading import DEFAULT_FPS, load_track
from signloom.pose.pose_file import write_pose

SIZES = (300, 3000)
STEPS = 100


class Bench:
    def __init__(self, folder, videos):
        self.folder, self.videos = folder, videos

    @cached_property
    def corpora(self):
        return {
            size: generate(self.folder / f"corpus-{size}", clips_per_signer=size // 5, seed=size)
            for size in SIZES
        }

    @cached_property
    def clips(self):
        return read_corpus(self.corpora[SIZES[1]]).clips

    @cached_property
    def model(self):
        """Training it is the `train` benchmark."""
        for size, corpus in self.corpora.items():
            model, settings = self.folder / f"model-{size}", [f"steps={STEPS}", "batch_size=32"]
            options = [f"--set={setting}" for setting in (*settings, "checks=1")]
            command(f"`train`, {STEPS} steps, {size} clips", "train", corpus, "-o", model, *options)
        return model

    def start(self):
        command("`import torch`", "-c", "import torch", program="python", interface="", repeats=3)
        command("`--help`", "--help", repeats=3)
        clip = self.clips[0].source.path
        command("`translate`, one pose file", "translate", self.model, clip, repeats=3)

    def text(self):
        for lines in (640, 6400):
            sentences = [clip.text for clip in self.clips] * 3
            files = self.folder / "reference.txt", self.folder / "hypothesis.txt"
            for shift, file in enumerate(files):
                file.write_text("\n".join(sentences[shift : shift + lines]), encoding="utf-8")
            command(f"`score`, {lines} lines", "score", *files, repeats=3)
        for size, corpus in self.corpora.items():
            command(f"`inspect`, {size} pose files", "inspect", corpus)
            source, output = self.folder / "written.jsonl", self.folder / f"kept-{size}.jsonl"
            entries = [{"text": c.text, "paraphrases": [f"Well, {c.text}"]} for c in self.clips]
            source.write_text("\n".join(map(json.dumps, entries[:size])), encoding="utf-8")
            options = "-o", output, "--from", source, "--filter=paper"
            command(f"`paraphrase --from`, {size} clips", "paraphrase", corpus, *options)

    def translation(self):
        translator = signloom.load(self.model)
        paths = [clip.source.path for clip in self.clips]
        call("One pose file", lambda: translator.translate(paths[0]), repeats=9)
        call(f"{SIZES[0]} pose files", lambda: translator.translate_all(paths[: SIZES[0]]))
        for size, corpus in self.corpora.items():
            command(f"`evaluate`, {size} clips", "evaluate", self.model, corpus, "--split=all")
        for count in (30, 300):
            path, minutes = self._joined(count)
            options = path, "--subtitles", self.folder / "talk.srt"
            command(f"`--subtitles`, {minutes:.0f} min of poses", "translate", self.model, *options)
        command("`preview`, one pose file", "preview", paths[0], "-o", self.folder / "a.mp4")

    def _joined(self, count):
        tracks = [load_track(clip.source, 25) for clip in self.clips[:count]]
        pause = np.full((40, *tracks[0].points.shape[1:]), np.nan, np.float32)
        points = np.concatenate([part for track in tracks for part in (track.points, pause)])
        write_pose(self.folder / "talk.pose", replace(tracks[0], points=points), (512, 512))
        return self.folder / "talk.pose", len(points) / 25 / 60

    def web(self):
        import httpx

        with signloom.serve(self.model, port=0, wait=False) as server, httpx.Client() as client:
            for path in (self.clips[0].source.path, *self.videos[:1]):
                files = {"file": (path.name, path.read_bytes())}

                def post(files=files):
                    client.post(
                        f"{server.url}/translate", files=files, timeout=99
                    ).raise_for_status()

                call(f"One {path.suffix} file", post, "HTTP call")

    def study(self):
        options = "--only=none", "--only=default", "--seed=0", "--fold=signer-1", "--set=steps=20"
        corpus, output = self.corpora[SIZES[0]], self.folder / "study"
        command(
            "`study`, two runs of 20 steps", "study", "robustness", corpus, "-o", output, *options
        )

    def video(self):
        if not self.videos:
            return
        folder, cores = self.folder / "videos", os.cpu_count()
        folder.mkdir()
        copies = [shutil.copy(video, folder) for video in self.videos]
        case = f"Poses from {len(copies)} videos"
        command(case, "extract", *copies, "-o", self.folder / "extracted")
        options = "--format=mediapipe", f"--directory={folder}", f"--num-workers={cores}"
        command(case, *options, program="videos_to_poses", interface="pose-format")
        self._against_mediapipe(self.videos[0])

    def _against_mediapipe(self, video):
        from mediapipe.python.solutions.holistic import Holistic

        translator, frames = (
            signloom.load(self.model),
            list(read_frames(Source(video), DEFAULT_FPS)),
        )
        case = f"One video of {len(frames) / DEFAULT_FPS:.1f} s"

        def translate():
            shutil.rmtree(self.folder / "cache", ignore_errors=True)
            translator.translate(video)

        call(case, translate)
        with Holistic() as holistic:
            call(case, lambda: [holistic.process(f) for f in frames], "MediaPipe, decoded frames")


GROUPS = ("start", "text", "translation", "web", "study", "video")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--video", type=Path, action="extend", nargs="+", default=[])
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIGNLOOM_CACHE"] = f"{scratch}/cache"
        bench = Bench(Path(scratch), arguments.video)
        print(HEADER)
        for group in arguments.groups or GROUPS:
            getattr(bench, group)()
