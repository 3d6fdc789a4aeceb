"""The folder that `extract` writes, with a hidden record of each file in it.

The records let a run resume, keep other files from being overwritten, and tell a rank whether the
others have finished.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from signloom.corpus.clip import Clip
from signloom.corpus.table import write_corpus
from signloom.errors import ClipError, SignloomError, UsageError
from signloom.files import check_output_folder, digest, write_json
from signloom.media.frames import FrameReader
from signloom.media.identity import file_hash
from signloom.media.source import Source
from signloom.pose import extraction
from signloom.pose.loading import is_pose_source, load_track, source_info
from signloom.pose.pose_file import write_points, write_pose

_RECORD_VERSION = 1


class PoseFolder:
    def __init__(self, path: Path, clips: list[Clip]) -> None:
        """`clips` has one row for each source, after which its file is named."""
        self._path, self._table = path, path / "clips.csv"
        self._poses, self._records = path / "poses", path / ".extracted"
        named = zip(clips, _file_names(clips), strict=True)
        self._files = {clip.source: self._poses / f"{name}.pose" for clip, name in named}

    def check_free(self, inputs: list[Path]) -> None:
        for folder in (self._poses, self._records):
            check_output_folder(folder)
        read = {path.resolve() for path in set(inputs)}
        for source, file in [(None, self._table), *self._files.items()]:
            if file.exists() and (file.resolve() in read or not self._may_replace(file, source)):
                raise UsageError(f"{file} would be overwritten. Choose another folder with -o.")
        with self._lock():
            self._check_table_unedited()

    def add(self, source: Source, fps: float, reader: FrameReader) -> tuple[bool, Sequence[str]]:
        """Whether the file had to be written, and the notes on its track."""
        file = self._files[source]
        try:
            key, record = extraction.extraction_key(source, fps), self._recall(file)
            if record.get("key") == key and file.exists():
                return False, record["notes"]
            self._note(file, state="started")
            notes = _write_clip(source, file, fps, reader)
        except ClipError:
            self._note(file, state="failed")
            raise
        self._note(file, state="done", key=key, notes=notes, source=str(source.path.resolve()))
        return True, notes

    def write_table(self, clips: list[Clip]) -> Path | None:
        files = [self._files[clip.source] for clip in clips]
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

    def _may_replace(self, file: Path, source: Source | None) -> bool:
        """Only our own files, and not the poses of another clip that has the same name."""
        record = self._recall(file)
        if source and "source" in record and (earlier := Path(record["source"])).exists():
            return earlier == source.path.resolve()
        return bool(record)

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
        except FileNotFoundError, ValueError:
            return {}
        if record["version"] > _RECORD_VERSION:
            raise SignloomError(f"{self._path} was written by a newer signloom. Upgrade this one.")
        return record

    def _note(self, file: Path, **record: object) -> None:
        write_json(self._record_of(file), {"version": _RECORD_VERSION, **record})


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


def _write_clip(source: Source, file: Path, fps: float, reader: FrameReader) -> tuple[str, ...]:
    if is_pose_source(source):
        clip, track = source_info(source), load_track(source, fps)
        write_pose(file, track, (clip.width or 0, clip.height or 0))
    else:
        clip, landmarks = reader.probe(source), extraction.clip_landmarks(source, fps, reader)
        write_points(file, landmarks, extraction.LAYOUT, fps, (clip.width or 0, clip.height or 0))
        track = extraction.extracted_track(source, extraction.skeleton_points(landmarks), fps)
    return track.notes
