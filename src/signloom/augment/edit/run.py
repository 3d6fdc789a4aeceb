"""From a corpus to a folder of edited training clips."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from signloom import ranks
from signloom.augment.edit.editor import Editor
from signloom.augment.edit.folder import EditFolder, Record
from signloom.augment.edit.jobs import jobs_for, protected_boxes
from signloom.augment.edit.painter import Painter
from signloom.augment.edit.report import EditReport
from signloom.augment.edit.settings import EditSettings
from signloom.corpus.split import SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError
from signloom.progress import say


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
    jobs, problems = jobs_for(split.train[ranks.rank() :: ranks.world_size()], settings.fps)
    # A clip that had no keypoints is tried again, since it may have been given some.
    waiting = [job for job in jobs if not _is_edited(folder.record(job.key))]
    report = EditReport(len(jobs), len(waiting), sum(job.frames for job in waiting))
    if waiting:
        editor = Editor(Painter(str(model), settings), folder, settings)
        report = editor.estimated(report, waiting)
        if not dry_run:
            say(report.plan())
            _check_disk(folder.path, report.estimated_bytes * ranks.world_size())
            boxes = protected_boxes(waiting, settings, len(jobs))
            folder.start(name, settings)
            problems += editor.edit_all(waiting, boxes, edited=len(jobs) - len(waiting))
    records = [r for job in jobs if (r := folder.record(job.key)) and _is_edited(r)]
    rejected = sum((Counter(record["rejected"]) for record in records), Counter[str]())
    problems = table.problems + problems
    return replace(report, edited=len(records), rejected=dict(rejected), problems=problems)


def _is_edited(record: Record | None) -> bool:
    return record is not None and not record["skipped"]


def _check_disk(path: Path, needed_bytes: int) -> None:
    free = shutil.disk_usage(next(filter(Path.exists, (path, *path.absolute().parents)))).free
    if needed_bytes > free:
        raise SignloomError(
            f"The edits need about {needed_bytes / 1e9:.1f} GB, and the disk of {path} has "
            f"{free / 1e9:.1f} GB free. Choose another with -o."
        )
