"""From whole clips to their edits in the folder, a batch of frames at a time."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from signloom.augment import mask
from signloom.augment.edit.contact_sheet import ContactSheet
from signloom.augment.edit.folder import CONTACT_SHEET, EditFolder, EditSettings, Record
from signloom.augment.edit.painter import Painter, draw_prompt
from signloom.corpus.clip import Clip
from signloom.errors import ClipError, SignloomError
from signloom.media.frames import read_frames
from signloom.media.pictures import Picture
from signloom.media.writing import write_video
from signloom.progress import progress

REJECTED_CLIPS_TO_STOP = 3


@dataclass(frozen=True)
class Job:
    clip: Clip
    key: str
    """Names the content of the clip, and so its files in the folder."""
    frames: int


class AllFramesRejectedError(ClipError):
    """The model's fault rather than the clip's."""


@dataclass(frozen=True)
class Editor:
    painter: Painter
    folder: EditFolder
    settings: EditSettings

    def estimate(self, jobs: list[Job]) -> tuple[float, int]:
        """The seconds and bytes that the jobs will take, from painting and encoding one batch."""
        for job in jobs:
            try:
                frames = next(self._batches(job))
                break
            except ClipError:  # Editing that clip will report it.
                continue
        else:
            return 0, 0
        nothing = torch.zeros_like(frames[..., :1], dtype=torch.bool)
        seeds = [self._seed(job, frame) for frame in range(len(frames))]
        self.painter.paint(frames[:1], nothing[:1], seeds[:1])  # A device's first call is slow.
        started = time.perf_counter()
        painted, _ = self.painter.paint(frames, nothing, seeds)
        with TemporaryDirectory() as scratch:
            write_video(sample := Path(scratch, "sample.mp4"), painted.numpy(), self.settings.fps)
            size, seconds = sample.stat().st_size, time.perf_counter() - started
        batches = sum(job.frames for job in jobs) / len(frames)
        return seconds * batches, round(size * batches)

    def edit_all(
        self,
        jobs: list[Job],
        boxes: list[mask.Boxes | ClipError],
        model_works: bool,
        overwrite: bool,
    ) -> None:
        """Leave a record of each clip. `model_works` if an earlier run made an edit with it."""
        sheet = ContactSheet(self.folder.path / CONTACT_SHEET, self.settings.fps, overwrite)
        rejected = 0
        with progress("Editing frames", sum(job.frames for job in jobs)) as advance:
            # Sorting by key shuffles the clips, so the contact sheet shows several signers.
            for job, own in sorted(zip(jobs, boxes, strict=True), key=lambda pair: pair[0].key):
                try:
                    if isinstance(own, ClipError):
                        raise own
                    record = self._edit(job, own, advance)
                except ClipError as error:
                    self.folder.finish(job.key, {"id": job.clip.id, "skipped": str(error)})
                    rejected += isinstance(error, AllFramesRejectedError)
                    if rejected == REJECTED_CLIPS_TO_STOP and not model_works:
                        raise SignloomError(
                            f"The first {rejected} edits failed. Last, {job.clip.id}: {error} "
                            "Try another --model."
                        ) from None
                    continue
                model_works = True
                self.folder.finish(job.key, record)
                sheet.add(job.clip.source, self.folder.source(job.key, record), own)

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
                reasons = dict(Counter(faults))
                raise AllFramesRejectedError(f"Every edited frame was rejected: {reasons}.")

        write_video(self.folder.video(job.key), pictures(), self.settings.fps)
        prompts = dict.fromkeys(
            draw_prompt(np.random.default_rng(self._seed(job, i))) for i in range(len(faults))
        )
        rejected = Counter(filter(None, faults))
        return {**record, "frames": len(faults), "rejected": rejected, "prompts": list(prompts)}

    def _batches(self, job: Job) -> Iterator[Tensor]:
        pictures = read_frames(job.clip.source, self.settings.fps, self.painter.size)
        for batch in batched(pictures, self.settings.batch_size, strict=False):
            yield torch.from_numpy(np.stack(batch))

    def _seed(self, job: Job, frame: int) -> tuple[int, ...]:
        """It does not depend on the order of the clips, the batches or the processes."""
        each_frame = self.settings.appearance == "frame"
        return self.settings.seed, int(job.key, 16), frame if each_frame else 0
