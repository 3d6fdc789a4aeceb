"""The generated inputs that several groups share. Each is made when it is first needed."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import signloom
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.pose.loading import load_track
from signloom.pose.pose_file import write_pose

CLIPS = 300
_FPS = 25


@dataclass
class Inputs:
    folder: Path
    videos: list[Path]
    scales: tuple[int, ...]
    signformer: Path | None
    stitched: Path | None
    stitched_model: Path | None

    def sizes(self, smallest):
        return [smallest * scale for scale in self.scales]

    def corpus(self, clips=CLIPS, video=False):
        """The table of five generated signers."""
        folder = self.folder / f"{'cartoons' if video else 'poses'}-{clips}"
        if not folder.exists():
            generate(folder, clips_per_signer=clips // 5, seed=clips, video=video)
        return folder / "clips.csv"

    def clips(self, count=CLIPS):
        return read_corpus(self.corpus(count)).clips

    @cached_property
    def model(self):
        settings = {"steps": 100, "batch_size": 32, "checks": 1}
        return signloom.train(self.corpus(), self.folder / "model", overrides=settings).folder

    def score_files(self, lines):
        """References, and translations that are each the next reference."""
        sentences = [clip.text for clip in self.clips(self.sizes(CLIPS)[-1])]
        files = self.folder / "reference.txt", self.folder / "hypothesis.txt"
        for shift, file in enumerate(files):
            file.write_text("\n".join(islice(cycle(sentences), shift, shift + lines)), "utf-8")
        return files

    def paraphrases(self, clips=CLIPS):
        entries = [{"text": c.text, "paraphrases": [f"Well, {c.text}"]} for c in self.clips(clips)]
        file = self.folder / "paraphrases.jsonl"
        file.write_text("\n".join(map(json.dumps, entries)), "utf-8")
        return file

    def talks(self, sentences):
        """For each scale, a pose file that repeats some sentences with pauses, and its size."""
        tracks = [load_track(clip.source, _FPS) for clip in self.clips()[:sentences]]
        pause = np.full((40, *tracks[0].points.shape[1:]), np.nan, np.float32)
        for scale in self.scales:
            points = np.concatenate([part for t in tracks * scale for part in (t.points, pause)])
            file = self.folder / f"talk-{sentences * scale}.pose"
            write_pose(file, replace(tracks[0], points=points), (512, 512))
            yield file, f"{len(points) / _FPS:.0f} s of poses"
