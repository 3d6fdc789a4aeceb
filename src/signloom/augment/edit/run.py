"""From a corpus to a folder of edited training clips."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signloom import ranks
from signloom.augment import mask
from signloom.augment.edit import contact_sheet
from signloom.augment.edit.folder import EditFolder, Record
from signloom.augment.edit.painter import Painter
from signloom.augment.edit.prompts import draw_prompt
from signloom.augment.edit.settings import EditSettings
from signloom.corpus.clip import Clip, Problem
from signloom.corpus.split import SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.errors import ClipError, SignloomError
from signloom.media.frames import probe, read_frames
from signloom.media.identity import fingerprint
from signloom.media.info import frame_count
from signloom.media.pictures import Picture
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.pose.readers import is_pose_source
from signloom.progress import progress, say

FAILURES_TO_STOP = 3


@dataclass(frozen=True)
class EditReport:
    """Of this process's share of the training clips."""

    clips: int
    clips_to_edit: int
    """Those that the folder did not hold yet."""
    frames_to_edit: int
    estimated_s: float = 0
    estimated_bytes: int = 0
    edited: int = 0
    """Clips with an edit, those of earlier runs included."""
    rejected: dict[str, int] = field(default_factory=dict)
    """Frames in them that were left as they were, by reason: black, nan or filtered."""
    problems: list[Problem] = field(default_factory=list)

    def plan(self) -> str:
        return (
            f"{self.clips_to_edit:,} of {self.clips:,} training clips to edit, "
            f"{self.frames_to_edit:,} frames: about {timedelta(seconds=round(self.estimated_s))} "
            f"and {self.estimated_bytes / 1e6:,.1f} MB, once their keypoints are found."
        )


@dataclass(frozen=True)
class _Job:
    clip: Clip
    key: str
    frames: int


def edit(
    corpus: str | Path,
    output: str | Path,
    *,
    model: str | Path,
    overrides: Mapping[str, Any] | None = None,
    test_signers: Sequence[str] | None = None,
    dev_signers: Sequence[str] | None = None,
    no_holdout: bool = False,
    dry_run: bool = False,
    layout: str | None = None,
    fps: float | None = None,
) -> EditReport:
    """Repaint the signers of the training clips. Called again, it does those that are left."""
    settings = EditSettings.parse(dict(overrides or {}), "the settings of edit")
    folder = EditFolder(Path(output))
    name = Path(model).resolve().name if Path(model).is_dir() else str(model)
    folder.check(name, settings)
    table = read_corpus(corpus, layout, fps)
    split = choose_split(table, SplitOptions.of(test_signers, dev_signers, no_holdout))
    jobs, problems = _jobs(split.train[ranks.rank() :: ranks.world_size()], settings.fps)
    # A clip that had no keypoints is tried again, since it may have been given some.
    waiting = [job for job in jobs if not _is_edited(folder.record(job.key))]
    report = EditReport(len(jobs), len(waiting), sum(job.frames for job in waiting))
    if waiting:
        editor = _Editor(Painter(str(model), settings), folder, settings)
        report = editor.estimated(report, waiting)
        if not dry_run:
            say(report.plan())
            _check_disk(folder.path, report.estimated_bytes * ranks.world_size())
            boxes = _boxes(waiting, settings, len(jobs))
            folder.start(name, settings)
            problems += editor.edit_all(waiting, boxes)
    records = [r for job in jobs if (r := folder.record(job.key)) and _is_edited(r)]
    rejected = sum((Counter(record["rejected"]) for record in records), Counter[str]())
    problems = table.problems + problems
    return replace(report, edited=len(records), rejected=dict(rejected), problems=problems)


def _is_edited(record: Record | None) -> bool:
    return record is not None and not record["skipped"]


def _jobs(clips: Sequence[Clip], fps: float) -> tuple[list[_Job], list[Problem]]:
    jobs, problems = {}, []
    for clip in clips:
        try:
            if is_pose_source(clip.source):
                raise ClipError(f"{clip.source.path} holds keypoints, and `edit` needs video.")
            duration_s = probe(clip.source).duration_s
            frames = frame_count(duration_s, fps) if duration_s else _count(clip.source, fps)
            key = fingerprint(clip.source)
            jobs[key] = _Job(clip, key, frames)
        except ClipError as error:
            problems.append(Problem(clip.line, f"{clip.id}: {error}"))
    if problems and not jobs:
        raise SignloomError(f"No training clip can be edited. First, {problems[0]}")
    return list(jobs.values()), problems


def _count(source: Source, fps: float) -> int:
    return sum(1 for _ in read_frames(source, fps, 16))


def _check_disk(path: Path, needed_bytes: int) -> None:
    free = shutil.disk_usage(next(filter(Path.exists, (path, *path.absolute().parents)))).free
    if needed_bytes > free:
        raise SignloomError(
            f"The edits need about {needed_bytes / 1e9:.1f} GB, and the disk of {path} has "
            f"{free / 1e9:.1f} GB free. Choose another with -o."
        )


def _boxes(jobs: list[_Job], settings: EditSettings, clips: int) -> list[mask.Boxes | ClipError]:
    """All are found first, so that clips with no keypoints are known before the long part."""
    sources = [job.clip.source for job in jobs]
    boxes = list(mask.clip_boxes(sources, settings.fps, settings.protect))
    found = zip(jobs, boxes, strict=True)
    if faults := [f"{job.clip.id}: {each}" for job, each in found if isinstance(each, ClipError)]:
        message = (
            f"{len(faults)} of {clips} clips have no keypoints, and cannot be edited. "
            f"First, {faults[0]} {mask.NO_KEYPOINTS_ADVICE}"
        )
        if 2 * len(faults) > clips:
            raise SignloomError(message)
        say(message)
    return boxes


@dataclass(frozen=True)
class _Editor:
    painter: Painter
    folder: EditFolder
    settings: EditSettings

    def estimated(self, report: EditReport, jobs: list[_Job]) -> EditReport:
        """Paint and encode one batch, and scale its cost to the whole job."""
        for job in jobs:
            try:
                frames = next(self._batches(job))
                break
            except ClipError:  # Editing that clip will report it.
                continue
        else:
            return report
        nothing = torch.zeros_like(frames[..., :1], dtype=torch.bool)
        seeds = [self._seed(job, frame) for frame in range(len(frames))]
        self.painter.paint(frames[:1], nothing[:1], seeds[:1])  # A device's first call is slow.
        started = time.perf_counter()
        painted, _ = self.painter.paint(frames, nothing, seeds)
        with TemporaryDirectory() as scratch:
            write_video(sample := Path(scratch, "sample.mp4"), painted.numpy(), self.settings.fps)
            size, seconds = sample.stat().st_size, time.perf_counter() - started
        batches = report.frames_to_edit / len(frames)
        return replace(report, estimated_s=seconds * batches, estimated_bytes=round(size * batches))

    def edit_all(self, jobs: list[_Job], boxes: list[mask.Boxes | ClipError]) -> list[Problem]:
        problems: list[Problem] = []
        shown: list[tuple[Source, Source, mask.Boxes]] = []
        spoiled = edited = 0
        with progress("Editing frames", sum(job.frames for job in jobs)) as advance:
            # Keys are in no order of signers, so the contact sheet shows several.
            for job, own in sorted(zip(jobs, boxes, strict=True), key=lambda pair: pair[0].key):
                try:
                    if isinstance(own, ClipError):
                        raise own
                    record = self._edit(job, own, advance)
                except ClipError as error:
                    problems.append(Problem(job.clip.line, f"{job.clip.id}: {error}"))
                    self.folder.finish(job.key, {"id": job.clip.id, "skipped": str(error)})
                    spoiled += not isinstance(own, ClipError)
                    if spoiled == FAILURES_TO_STOP and not edited:
                        raise SignloomError(
                            f"The first {spoiled} edits failed. Last, {problems[-1]} "
                            "Try another --model."
                        ) from None
                    continue
                edited += 1
                self.folder.finish(job.key, record)
                if ranks.rank() == 0 and len(shown) < contact_sheet.CLIPS:
                    # From the first clip on, so that a bad run can be stopped early.
                    shown.append((job.clip.source, self.folder.source(job.key, record), own))
                    contact_sheet.write_contact_sheet(self.folder, shown, self.settings.fps)
        return problems

    def _edit(self, job: _Job, boxes: mask.Boxes, advance: Callable[[int], None]) -> Record:
        faults: list[str | None] = []
        record: Record = {"id": job.clip.id, "skipped": None}

        def pictures() -> Iterator[Picture]:
            for frames in self._batches(job):
                first, end = len(faults), len(faults) + len(frames)
                height, width = frames.shape[1:3]
                own = mask.for_frames(boxes[first:end], len(frames))
                seeds = [self._seed(job, frame) for frame in range(first, end)]
                protected = mask.protected_pixels(own, height, width)
                painted, rejected = self.painter.paint(frames, protected, seeds)
                faults.extend(rejected)
                record["size"] = width, height
                advance(len(frames))
                yield from painted.numpy()
            if all(faults):
                raise ClipError(f"Every edited frame was rejected: {dict(Counter(faults))}.")

        write_video(self.folder.video(job.key), pictures(), self.settings.fps)
        prompts = dict.fromkeys(
            draw_prompt(np.random.default_rng(self._seed(job, i))) for i in range(len(faults))
        )
        rejected = Counter(filter(None, faults))
        return {**record, "frames": len(faults), "rejected": rejected, "prompts": list(prompts)}

    def _batches(self, job: _Job) -> Iterator[Tensor]:
        pictures = read_frames(job.clip.source, self.settings.fps, self.painter.size)
        while batch := list(islice(pictures, self.settings.batch_size)):
            yield torch.from_numpy(np.stack(batch))

    def _seed(self, job: _Job, frame: int) -> tuple[int, ...]:
        """It does not depend on the order of the clips, the batches or the processes."""
        each_frame = self.settings.appearance == "frame"
        return self.settings.seed, int(job.key, 16), frame if each_frame else 0
