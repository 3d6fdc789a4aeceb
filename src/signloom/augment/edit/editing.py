"""The `edit` verb: from a corpus to a folder of repainted training clips."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from signloom import outputs, ranks
from signloom.augment import mask
from signloom.augment.edit.editor import Editor, Job
from signloom.augment.edit.folder import EditFolder, EditSettings, Record
from signloom.augment.edit.painter import Painter
from signloom.corpus.clip import Clip, Problem
from signloom.corpus.split import SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.errors import ClipError, SignloomError
from signloom.media.frames import probe, read_frames
from signloom.media.identity import fingerprint
from signloom.media.info import frame_count
from signloom.media.source import Source
from signloom.pose.readers import is_pose_source
from signloom.progress import say
from signloom.rank_reports import RankReports
from signloom.settings import Overrides, parse_overrides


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
    """Under torchrun, only the last process to finish has any."""
    pending: int = 0
    """Clips that no process has finished yet."""

    def plan(self) -> str:
        return (
            f"{self.clips_to_edit:,} of {self.clips:,} training clips to edit, "
            f"{self.frames_to_edit:,} frames: about {timedelta(seconds=round(self.estimated_s))} "
            f"and {self.estimated_bytes / 1e6:,.1f} MB, once their keypoints are found."
        )


def edit(
    corpus: str | Path,
    output: str | Path,
    *,
    model: str | Path,
    overrides: Overrides | None = None,
    test_signers: Sequence[str] | None = None,
    dev_signers: Sequence[str] | None = None,
    no_holdout: bool = False,
    dry_run: bool = False,
    layout: str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> EditReport:
    """Repaint the signers of the training clips. Called again, it does those that are left."""
    settings = EditSettings.parse(parse_overrides(overrides or ()), "the settings of edit")
    folder = EditFolder(Path(output))
    name = Path(model).resolve().name if Path(model).is_dir() else str(model)
    folder.check(name, settings, overwrite)
    table = read_corpus(corpus, layout, fps)
    split = choose_split(table, SplitOptions.of(test_signers, dev_signers, no_holdout))
    jobs, problems = _jobs(split.train, settings.fps)
    records = {job: folder.record(job.key) for job in jobs}
    changed = [job for job in jobs if not records[job] and _was_changed(folder, job, settings.fps)]
    outputs.check([folder.video(job.key) for job in changed], overwrite)
    reports = RankReports(folder.path, [job.key for job in jobs])
    if not dry_run:
        reports.start()
    share = jobs[ranks.rank() :: ranks.world_size()]
    # A skipped clip is tried again, since it may have been given keypoints.
    waiting = [job for job in share if not _is_edited(records[job])]
    report = EditReport(len(jobs), len(waiting), sum(job.frames for job in waiting))
    if waiting:
        editor = Editor(Painter(str(model), settings), folder, settings)
        seconds, size = editor.estimate(waiting)
        report = replace(report, estimated_s=seconds, estimated_bytes=size)
        if not dry_run:
            say(report.plan())
            _check_disk(folder.path, report.estimated_bytes * ranks.world_size())
            boxes = _protected_boxes(waiting, settings, len(jobs))
            folder.start(name, settings)
            editor.edit_all(waiting, boxes, any(map(_is_edited, records.values())), overwrite)

    is_last = dry_run or reports.finish([]) is not None
    records |= {job: folder.record(job.key) for job in jobs if not _is_edited(records[job])}
    done = {job: record for job, record in records.items() if record}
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
        problems=table.problems + problems if is_last else [],
        pending=len(jobs) - len(done),
    )


def _jobs(clips: Sequence[Clip], fps: float) -> tuple[list[Job], list[Problem]]:
    jobs, problems = {}, []
    for clip in clips:
        try:
            if is_pose_source(clip.source):
                raise ClipError(f"{clip.source.path} holds keypoints, and `edit` needs video.")
            duration_s, key = probe(clip.source).duration_s, fingerprint(clip.source)
            frames = frame_count(duration_s, fps) if duration_s else _count_frames(clip.source, fps)
            jobs[key] = Job(clip, key, frames)
        except ClipError as error:
            problems.append(Problem(clip.line, f"{clip.id}: {error}"))
    if problems and not jobs:
        raise SignloomError(f"No training clip can be edited. First, {problems[0]}")
    return list(jobs.values()), problems


def _count_frames(source: Source, fps: float) -> int:
    return sum(1 for _ in read_frames(source, fps, max_side=16))


def _is_edited(record: Record | None) -> bool:
    return record is not None and not record["skipped"]


def _was_changed(folder: EditFolder, job: Job, fps: float) -> bool:
    """A video that differs from its record is someone's work if it plays, and damaged if not."""
    video = folder.video(job.key)
    try:
        return folder.record_file(job.key).exists() and _count_frames(Source(video), fps) > 0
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
