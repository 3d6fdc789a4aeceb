"""The `extract` verb: a corpus or some videos as .pose files, with a table for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signloom import ranks
from signloom.corpus.clip import Clip
from signloom.corpus.pose_folder import PoseFolder
from signloom.corpus.table import FOLDER_TABLE, read_corpus
from signloom.errors import ClipError, SignloomError, UsageError
from signloom.media.info import check_rate
from signloom.media.source import Crop, CropOption, Source, crop_from
from signloom.pose.extraction import on_every_core
from signloom.pose.loading import DEFAULT_FPS
from signloom.text.tables import TABLE_SUFFIXES


@dataclass(frozen=True)
class Extraction:
    """What this process did with its share of the clips."""

    table: Path | None
    """None if no clip succeeded, or if other ranks are still at work: the last one writes it."""
    written: int
    kept: int
    failures: list[str]
    """The last rank reports those of all. `torchrun` ends every rank when one exits with them."""
    notes: list[str]


def extract(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    fps: float | None = None,
    crop: CropOption = None,
    layout: str | None = None,
    source_fps: float | None = None,
    overwrite: bool = False,
) -> Extraction:
    """Write `output/poses/*.pose` at `fps`, and add them to `output/clips.csv`. It can resume.

    `layout` and `source_fps` describe inputs that do not record their own.
    """
    fps = DEFAULT_FPS if fps is None else fps
    check_rate(fps)
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    corpus, clips, problems = _read_clips(paths, crop_from(crop), layout, source_fps)
    # Rows with the same footage share a file, so that a split still keeps them on one side.
    rows = defaultdict(list)
    for clip in clips:
        rows[clip.source].append(clip)
    # Neighbours stay together, as they may be cut from one video.
    bounds = (len(rows) * (ranks.rank() + end) // ranks.world_size() for end in (0, 1))
    share = list(rows)[slice(*bounds)]
    folder = PoseFolder(Path(output), corpus, clips, fps)
    folder.check(share, overwrite)

    outcomes = on_every_core(lambda index, reader: folder.add(share[index], reader), share)
    written = kept = 0
    noted: dict[str, list[str]] = defaultdict(list)
    failures = problems if ranks.rank() == 0 else []
    for source, outcome in zip(share, outcomes, strict=True):
        if isinstance(outcome, ClipError):
            failures += (
                f"line {c.line}: {outcome}" if c.line else str(outcome) for c in rows[source]
            )
            continue
        is_new, notes = outcome
        written, kept = written + is_new, kept + (not is_new)
        for note in notes:
            noted[note] += (clip.id for clip in rows[source])
    summary = [
        f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {note}"
        for note, ids in noted.items()
    ]
    table, failures = folder.finish(failures)
    return Extraction(table, written, kept, failures, summary)


def _read_clips(
    paths: list[Path], crop: Crop | None, layout: str | None, fps: float | None
) -> tuple[Path | None, list[Clip], list[str]]:
    """The table, if there is one, the clips, and what is wrong with its other rows."""
    if not any(p.suffix.lower() in TABLE_SUFFIXES or (p / FOLDER_TABLE).exists() for p in paths):
        sources = (Source(path, None, None, crop, fps, layout) for path in dict.fromkeys(paths))
        return None, [Clip(source.path.as_posix(), source, "") for source in sources], []
    if len(paths) > 1:
        raise UsageError("Give one table, or any number of videos, but not both or several tables.")
    corpus = read_corpus(paths[0], layout, fps, labelled=False)
    if not corpus.clips and not corpus.problems:
        raise SignloomError(f"{corpus.path} has no rows below its header.")
    clips = [replace(c, source=replace(c.source, crop=c.source.crop or crop)) for c in corpus.clips]
    return corpus.path, clips, [str(problem) for problem in corpus.problems]
