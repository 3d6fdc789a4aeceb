"""The `extract` verb: a corpus or some videos as .pose files, with a table for them."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from signloom import ranks
from signloom.corpus.clip import Clip
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import ClipError, SignloomError, UsageError
from signloom.files import digest, write_json
from signloom.media.frames import FrameReader
from signloom.media.identity import file_hash
from signloom.media.info import check_rate
from signloom.media.source import Crop, Source
from signloom.pose import extraction
from signloom.pose.loading import DEFAULT_FPS, is_pose_source, load_track, source_info
from signloom.pose.pose_file import write_points, write_pose
from signloom.text.cells import TABLE_SUFFIXES

_RECORD_VERSION = 1


@dataclass(frozen=True)
class Extraction:
    """What this process did with its share of the clips."""

    table: Path | None
    """None if no clip succeeded, or if other ranks are still at work: the last one writes it."""
    written: int
    kept: int
    failures: list[str]
    notes: list[str]


def extract(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    fps: float | None = None,
    crop: Crop | None = None,
    layout: str | None = None,
    source_fps: float | None = None,
) -> Extraction:
    """Write `output/poses/*.pose` at `fps`, and `output/clips.csv`. Run again, it resumes.

    `layout` and `source_fps` describe inputs that do not record their own.
    """
    fps = DEFAULT_FPS if fps is None else fps
    check_rate(fps)
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    clips, failures = _read_clips(paths, crop and Crop(*crop), layout, source_fps)
    folder = _Folder(Path(output))
    # Rows with the same footage share a file, so that a split still keeps them on one side.
    rows = defaultdict(list)
    for clip in clips:
        rows[clip.source].append(clip)
    names = _file_names([same[0] for same in rows.values()])
    files = {s: folder.path / "poses" / f"{name}.pose" for s, name in zip(rows, names, strict=True)}
    folder.check_free(files.values(), [*paths, *(source.path for source in files)])

    # Neighbours stay together, as they may be cut from one video.
    bounds = (len(files) * (ranks.rank() + end) // ranks.world_size() for end in (0, 1))
    share = list(files)[slice(*bounds)]
    outcomes = extraction.on_every_core(
        lambda index, reader: folder.extract(share[index], files[share[index]], fps, reader), share
    )
    written = kept = 0
    noted: dict[str, list[str]] = defaultdict(list)
    failures = failures if ranks.rank() == 0 else []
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
    table = folder.write_table(clips, [files[clip.source] for clip in clips])
    return Extraction(table, written, kept, failures, summary)


def _read_clips(
    paths: list[Path], crop: Crop | None, layout: str | None, fps: float | None
) -> tuple[list[Clip], list[str]]:
    if not any(path.suffix.lower() in TABLE_SUFFIXES for path in paths):
        sources = (Source(path, None, None, crop, fps, layout) for path in dict.fromkeys(paths))
        return [Clip(source.path.as_posix(), source, "") for source in sources], []
    if len(paths) > 1:
        raise UsageError("Give one table, or any number of videos, but not both or several tables.")
    corpus = read_corpus(paths[0], layout, fps)
    if not corpus.clips and not corpus.problems:
        raise SignloomError(f"{corpus.path} has no rows below its header.")
    clips = [replace(c, source=replace(c.source, crop=c.source.crop or crop)) for c in corpus.clips]
    return clips, [str(problem) for problem in corpus.problems]


def _file_names(clips: list[Clip]) -> list[str]:
    """Names that any file system takes and tells apart, as close to the clips' own as may be."""
    names = []
    for clip in clips:
        name = unicodedata.normalize("NFC", clip.id.rpartition("/")[2])
        name = re.sub(r'[\x00-\x1f\\:*?"<>|]', "_", name.removesuffix(clip.source.path.suffix))
        names.append(name.encode(errors="replace")[:150].decode(errors="ignore").strip(". "))
    uses = Counter(name.casefold() for name in names)
    return [
        name if name and uses[name.casefold()] == 1 else f"{name}_{digest(clip.id)[:12]}"
        for name, clip in zip(names, clips, strict=True)
    ]


class _Folder:
    """The output, with a hidden record of each file that was written there.

    The records let a run resume, keep other files from being overwritten, and tell a rank
    whether the others have finished.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._table = path / "clips.csv"
        self._records = path / ".extracted"

    def check_free(self, files: Iterable[Path], inputs: list[Path]) -> None:
        read = {path.resolve() for path in set(inputs)}
        for file in (self._table, *files):
            if file.exists() and (file.resolve() in read or not self._recall(file)):
                raise UsageError(f"{file} would be overwritten. Choose another folder with -o.")
        with self._lock():
            self._check_table_unedited()

    def extract(
        self, source: Source, file: Path, fps: float, reader: FrameReader
    ) -> tuple[bool, Sequence[str]]:
        """Whether the file had to be written, and the notes on its track."""
        try:
            key, record = extraction.extraction_key(source, fps), self._recall(file)
            if record.get("key") == key and file.exists():
                return False, record["notes"]
            self._note(file, state="started")
            notes = _write_clip(source, file, fps, reader)
        except ClipError:
            self._note(file, state="failed")
            raise
        self._note(file, state="done", key=key, notes=notes)
        return True, notes

    def write_table(self, clips: list[Clip], files: list[Path]) -> Path | None:
        with self._lock():
            states = [self._recall(file).get("state") for file in files]
            if not {"done"} <= set(states) <= {"done", "failed"}:
                return None
            self._check_table_unedited()
            self._note(self._table, state="started")
            rows = zip(clips, files, states, strict=True)
            write_corpus(
                self._table,
                (replace(c, source=Source(f.resolve())) for c, f, state in rows if state == "done"),
            )
            self._note(self._table, state="done", key=file_hash(self._table))
        return self._table

    def _check_table_unedited(self) -> None:
        written = self._recall(self._table).get("key")
        if written and self._table.exists() and file_hash(self._table) != written:
            raise UsageError(
                f"{self._table} has been edited, and would be overwritten. "
                "Rename it, or choose another folder with -o."
            )

    def _lock(self) -> FileLock:
        self._records.mkdir(parents=True, exist_ok=True)
        return FileLock(self._records / "lock")

    def _record_of(self, file: Path) -> Path:
        return self._records / f"{file.name}.json"

    def _recall(self, file: Path) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(self._record_of(file).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return {}
        if record["version"] > _RECORD_VERSION:
            raise SignloomError(f"{self.path} was written by a newer signloom. Upgrade this one.")
        return record

    def _note(self, file: Path, **record: object) -> None:
        write_json(self._record_of(file), {"version": _RECORD_VERSION, **record})


def _write_clip(source: Source, file: Path, fps: float, reader: FrameReader) -> tuple[str, ...]:
    if is_pose_source(source):
        clip, track = source_info(source), load_track(source, fps)
        write_pose(file, track, (clip.width or 0, clip.height or 0))
    else:
        clip, landmarks = reader.probe(source), extraction.clip_landmarks(source, fps, reader)
        write_points(file, landmarks, extraction.LAYOUT, fps, (clip.width or 0, clip.height or 0))
        track = extraction.extracted_track(source, extraction.skeleton_points(landmarks), fps)
    return track.notes
