"""From whole clips to their edits in the folder, a batch of frames at a time."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from signloom import ranks
from signloom.augment import mask
from signloom.augment.edit import contact_sheet
from signloom.augment.edit.folder import EditFolder, Record
from signloom.augment.edit.jobs import Job
from signloom.augment.edit.painter import Painter
from signloom.augment.edit.prompts import draw_prompt
from signloom.augment.edit.report import EditReport
from signloom.augment.edit.settings import EditSettings
from signloom.corpus.clip import Problem
from signloom.errors import ClipError, SignloomError
from signloom.media.frames import read_frames
from signloom.media.pictures import Picture
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.progress import progress

FAILURES_TO_STOP = 3


@dataclass(frozen=True)
class Editor:
    painter: Painter
    folder: EditFolder
    settings: EditSettings

    def estimated(self, report: EditReport, jobs: list[Job]) -> EditReport:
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

    def edit_all(
        self, jobs: list[Job], boxes: list[mask.Boxes | ClipError], edited: int
    ) -> list[Problem]:
        """`edited` counts earlier runs' edits. After one, failures are no fault of the model."""
        problems: list[Problem] = []
        shown: list[tuple[Source, Source, mask.Boxes]] = []
        spoiled = 0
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

    def _edit(self, job: Job, boxes: mask.Boxes, advance: Callable[[int], None]) -> Record:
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

    def _batches(self, job: Job) -> Iterator[Tensor]:
        pictures = read_frames(job.clip.source, self.settings.fps, self.painter.size)
        while batch := list(islice(pictures, self.settings.batch_size)):
            yield torch.from_numpy(np.stack(batch))

    def _seed(self, job: Job, frame: int) -> tuple[int, ...]:
        """It does not depend on the order of the clips, the batches or the processes."""
        each_frame = self.settings.appearance == "frame"
        return self.settings.seed, int(job.key, 16), frame if each_frame else 0
