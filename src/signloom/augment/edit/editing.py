"""The `edit` verb: from a corpus to a folder of repainted training clips."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import batched, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from signloom import outputs, ranks
from signloom.augment import mask
from signloom.augment.edit.folder import CONTACT_SHEET, EditFolder, EditSettings, Record
from signloom.augment.edit.painter import Painter, draw_prompt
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

REJECTED_CLIPS_TO_STOP = 3
SHEET_CLIPS, SHEET_CELL_PX, SHEET_TITLE_PX = 6, 192, 20
SHEET_TITLE = "SYNTHETIC EDITS. Left to right, twice: original, protected area (bright), edit."


@dataclass(frozen=True)
class EditReport:
    clips: int
    clips_to_edit: int
    """Those that the folder did not hold yet. Under torchrun, this process's share of them."""
    frames_to_edit: int
    estimated_s: float = 0
    estimated_bytes: int = 0
    edited: int = 0
    """Clips with an edit, those of earlier runs and other processes included."""
    rejected: dict[str, int] = field(default_factory=dict)
    """Frames in them that were left as they were, by reason: black, nan or filtered."""
    problems: list[Problem] = field(default_factory=list)
    pending: int = 0
    """Clips that no process has finished yet."""

    def plan(self) -> str:
        return (
            f"{self.clips_to_edit:,} of {self.clips:,} training clips to edit, "
            f"{self.frames_to_edit:,} frames: about {timedelta(seconds=round(self.estimated_s))} "
            f"and {self.estimated_bytes / 1e6:,.1f} MB, once their keypoints are found."
        )


@dataclass(frozen=True)
class Job:
    clip: Clip
    key: str
    """Names the content of the clip, and so its files in the folder."""
    frames: int


class AllFramesRejectedError(ClipError):
    """The model's fault rather than the clip's."""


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
    overwrite: bool = False,
) -> EditReport:
    """Repaint the signers of the training clips. Called again, it does those that are left."""
    settings = EditSettings.parse(dict(overrides or {}), "the settings of edit")
    folder = EditFolder(Path(output))
    name = Path(model).resolve().name if Path(model).is_dir() else str(model)
    folder.check(name, settings, overwrite)
    table = read_corpus(corpus, layout, fps)
    split = choose_split(table, SplitOptions.of(test_signers, dev_signers, no_holdout))
    jobs, problems = _jobs(split.train, settings.fps)
    records = {job: folder.record(job.key) for job in jobs}
    changed = [job for job in jobs if not records[job] and _was_changed(folder, job, settings.fps)]
    outputs.check([folder.video(job.key) for job in changed], overwrite)
    # A skipped clip is tried again, since it may have been given keypoints.
    skipped = {job: _recorded_at(folder, job) for job, r in records.items() if r and r["skipped"]}
    share = jobs[ranks.rank() :: ranks.world_size()]
    waiting = [job for job in share if not _is_edited(records[job])]
    report = EditReport(len(jobs), len(waiting), sum(job.frames for job in waiting))
    if waiting:
        editor = Editor(Painter(str(model), settings), folder, settings)
        report = editor.estimated(report, waiting)
        if not dry_run:
            say(report.plan())
            _check_disk(folder.path, report.estimated_bytes * ranks.world_size())
            boxes = _protected_boxes(waiting, settings, len(jobs))
            folder.start(name, settings)
            editor.edit_all(waiting, boxes, any(map(_is_edited, records.values())), overwrite)

    records |= {job: folder.record(job.key) for job in jobs if not _is_edited(records[job])}
    # Another process's skipped clip is pending until that process has recorded it anew.
    stale = {
        job for job in skipped.keys() - set(share) if _recorded_at(folder, job) == skipped[job]
    }
    done = {job: record for job, record in records.items() if record and job not in stale}
    edited = [record for record in done.values() if not record["skipped"]]
    problems += [
        Problem(job.clip.line, f"{job.clip.id}: {record['skipped']}")
        for job, record in done.items()
        if record["skipped"] and not dry_run
    ]
    return replace(
        report,
        edited=len(edited),
        rejected=dict(sum((Counter(record["rejected"]) for record in edited), Counter[str]())),
        problems=table.problems + problems,
        pending=len(jobs) - len(done),
    )


def _jobs(clips: Sequence[Clip], fps: float) -> tuple[list[Job], list[Problem]]:
    jobs, problems = {}, []
    for clip in clips:
        try:
            if is_pose_source(clip.source):
                raise ClipError(f"{clip.source.path} holds keypoints, and `edit` needs video.")
            duration_s, key = probe(clip.source).duration_s, fingerprint(clip.source)
            frames = frame_count(duration_s, fps) if duration_s else _decoded(clip.source, fps)
            jobs[key] = Job(clip, key, frames)
        except ClipError as error:
            problems.append(Problem(clip.line, f"{clip.id}: {error}"))
    if problems and not jobs:
        raise SignloomError(f"No training clip can be edited. First, {problems[0]}")
    return list(jobs.values()), problems


def _decoded(source: Source, fps: float) -> int:
    return sum(1 for _ in read_frames(source, fps, 16))


def _is_edited(record: Record | None) -> bool:
    return record is not None and not record["skipped"]


def _recorded_at(folder: EditFolder, job: Job) -> int:
    return folder.record_file(job.key).stat().st_mtime_ns


def _was_changed(folder: EditFolder, job: Job, fps: float) -> bool:
    """A video that differs from its record is someone's work if it plays, and damaged if not."""
    video = folder.video(job.key)
    try:
        return folder.record_file(job.key).exists() and _decoded(Source(video), fps) > 0
    except ClipError:
        return False


def _check_disk(path: Path, needed_bytes: int) -> None:
    free = shutil.disk_usage(next(filter(Path.exists, (path, *path.absolute().parents)))).free
    if needed_bytes > free:
        raise SignloomError(
            f"The edits need about {needed_bytes / 1e9:.1f} GB, and the disk of {path} has "
            f"{free / 1e9:.1f} GB free. Choose another with -o."
        )


def _protected_boxes(
    jobs: list[Job], settings: EditSettings, clips: int
) -> list[mask.Boxes | ClipError]:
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
class Editor:
    """From whole clips to their edits in the folder, a batch of frames at a time."""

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
        self,
        jobs: list[Job],
        boxes: list[mask.Boxes | ClipError],
        model_works: bool,
        overwrite: bool,
    ) -> None:
        """Leave a record of each clip. `model_works` if an earlier run made an edit with it."""
        sheet, rejected = self.folder.path / CONTACT_SHEET, 0
        shown: list[list[Picture]] = []
        # A sheet that someone has marked up stays, and is no reason to refuse the run.
        draws = ranks.rank() == 0 and (overwrite or not sheet.exists() or outputs.is_ours(sheet))
        outputs.check([sheet] * draws, overwrite)
        with progress("Editing frames", sum(job.frames for job in jobs)) as advance:
            # Keys are in no order of signers, so the contact sheet shows several.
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
                if draws and len(shown) < SHEET_CLIPS:
                    # From the first clip on, so that a bad run can be stopped early.
                    shown.append(self._sheet_row(job, record, own))
                    _write_contact_sheet(sheet, shown)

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

    def _sheet_row(self, job: Job, record: Record, boxes: mask.Boxes) -> list[Picture]:
        """The original, the protected area and the edit, at two moments."""
        cells = []
        for moment in len(boxes) // 3, 2 * len(boxes) // 3:
            before, after = (
                list(islice(read_frames(source, self.settings.fps, SHEET_CELL_PX), moment + 1))[-1]
                for source in (job.clip.source, self.folder.source(job.key, record))
            )
            kept = mask.protected_pixels(torch.from_numpy(boxes[[moment]]), *before.shape[:2])
            cells += [before, np.where(kept[0].numpy(), before, before // 4), after]
        return cells


def _write_contact_sheet(path: Path, rows: list[list[Picture]]) -> None:
    side = SHEET_CELL_PX
    sheet = Image.new("RGB", (len(rows[0]) * side, SHEET_TITLE_PX + len(rows) * side))
    ImageDraw.Draw(sheet).text((4, 4), SHEET_TITLE)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            picture = ImageOps.pad(Image.fromarray(cell), (side, side))
            sheet.paste(picture, (column * side, SHEET_TITLE_PX + row * side))
    with outputs.writing(path) as partial:
        sheet.save(partial)
