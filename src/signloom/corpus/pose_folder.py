"""The folder that `extract` writes, with a hidden record of what each file was made from.

The records let a run resume, and let later runs add to the folder without taking the file or the
row of an earlier clip, whose video may be gone.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from signloom import outputs
from signloom.corpus import footage
from signloom.corpus.clip import Clip
from signloom.corpus.table import FOLDER_TABLE, read_corpus, write_corpus
from signloom.errors import ClipError, SignloomError
from signloom.files import check_output_folder, digest, file_hash, write_json
from signloom.media.frames import FrameReader
from signloom.media.identity import fingerprint
from signloom.media.source import Source
from signloom.pose import extraction
from signloom.pose.loading import load_track, source_info
from signloom.pose.pose_file import is_cut_short, peek_pose, write_points, write_pose
from signloom.pose.readers import is_pose_source
from signloom.rank_reports import RankReports

_RECORD_VERSION = 2
"""Version 1 named no clip, table or size, and its files have no receipts and no stamps."""
_METHOD_1 = "0.10.21", 2
"""The tracker's versions, as hashed into version 1's keys. Its files are not made again, because
models recognise their training clips by those bytes."""


class PoseFolder:
    def __init__(self, path: Path, corpus: Path | None, clips: list[Clip], fps: float) -> None:
        """`corpus` is the table that the clips come from, if there is one."""
        self._path, self._table = path, path / FOLDER_TABLE
        self._poses, self._records = path / "poses", path / ".extracted"
        self._corpus = str(corpus.resolve()) if corpus else ""
        self._clips, self._fps = clips, float(fps)
        self._first = {clip.source: clip for clip in reversed(clips)}
        self._files = self._choose_files()
        self._reports = RankReports(self._records, self._corpus, [c.id for c in clips], self._fps)
        self._overwrite = False

    def check(self, share: list[Source], overwrite: bool) -> None:
        """Refuse, before the work, to replace what is not ours. `share` is this rank's."""
        self._overwrite = overwrite
        for folder in (self._poses, self._records):
            check_output_folder(folder)
        inputs = [Path(self._corpus), *(source.path for source in self._first)]
        due = [self._files[source] for source in share if self._is_due(source)]
        for file in [] if overwrite else [*due, self._table]:
            self._adopt(file)
        outputs.check(due, overwrite, inputs)
        # Another rank may be replacing the table. If there are no records, none has got that far.
        with self._lock() if self._records.exists() else nullcontext():
            outputs.check(self._table, overwrite, inputs)
        self._reports.start()

    def add(self, source: Source, reader: FrameReader) -> tuple[bool, Sequence[str]]:
        """Whether the file had to be written, and the notes on its track."""
        file = self._files[source]
        if self._is_done(source):
            return False, self._recall(file)["notes"]
        try:
            key = extraction.extraction_key(source, self._fps)
            with outputs.writing(file) as partial:
                notes = _write_clip(source, partial, self._fps, reader)
                with partial.open("ab") as end:
                    end.write(footage.stamp(source))
        except ClipError:
            if source.path.exists() and (record := self._recall(file)):
                self._note(file, record | {"state": "failed"})
            raise
        made = {"state": "done", "key": key, "notes": notes, "bytes": file.stat().st_size}
        self._note(file, made | self._origin(source))
        return True, notes

    def finish(self, failures: list[str]) -> tuple[Path | None, list[str]]:
        """Hand in this rank's failures. The last rank writes the table, and gets those of all."""
        if (all_failures := self._reports.finish(failures)) is None:
            return None, []
        with self._lock():
            return self._write_table(), all_failures

    def _choose_files(self) -> dict[Source, Path]:
        """The file that a clip had before, or else a free name. Every rank chooses alike."""
        sources = dict.fromkeys(clip.source for clip in self._clips)
        stems = {source: _stem(self._first[source]) for source in sources}
        uses = Counter(stem.casefold() for stem in stems.values())
        recorded = {record.stem.casefold() for record in self._records.glob("*.pose.json")}
        files: dict[Source, Path] = {}
        taken = set()
        for source, stem in stems.items():
            is_unique = bool(stem) and uses[stem.casefold()] == 1
            for number, name in enumerate(self._names(source, stem)):
                file, folded = self._poses / name, name.casefold()
                is_new = folded not in recorded and not outputs.is_ours(file)
                is_free = is_new and (number or is_unique)
                if folded not in taken and (is_free or self._is_file_of(file, source)):
                    files[source] = file
                    taken.add(folded)
                    break
        return files

    def _names(self, source: Source, stem: str) -> Iterator[str]:
        name = self._first[source].id
        yield f"{stem}.pose"
        yield f"{stem}_{digest(name)[:12]}.pose"
        for number in count():
            yield f"{stem}_{digest(name, number)[:12]}.pose"

    def _origin(self, source: Source) -> dict[str, Any]:
        return {
            "source": str(source.path.resolve()),
            "corpus": self._corpus,
            "id": self._first[source].id if self._corpus else "",
        }

    def _is_file_of(self, file: Path, source: Source) -> bool:
        """Whether it holds this very row, perhaps changed, or this footage, perhaps moved."""
        record = self._recall(file)
        if "source" not in record and not file.exists():
            return bool(record)  # Version 1 noted a clip that failed, without its source.
        origin = self._origin(source).items()
        if "source" in record and all(record.get(key, value) == value for key, value in origin):
            return True
        return footage.of(Source(file)) == footage.of(source)

    def _is_done(self, source: Source) -> bool:
        """A file with edited poses counts as done, unless it is to be overwritten."""
        file = self._files[source]
        if not self._is_whole(file) or not peek_pose(file):
            return False
        if self._overwrite and not outputs.is_ours(file):
            return False
        record = self._recall(file)
        if record["version"] == 1:
            return bool(record["key"] == digest(fingerprint(source), self._fps, *_METHOD_1))
        return bool(record["key"] == extraction.extraction_key(source, self._fps))

    def _is_due(self, source: Source) -> bool:
        with suppress(ClipError):
            return not self._is_done(source)
        return False

    def _adopt(self, file: Path) -> None:
        """Give a receipt to a file of ours that has none: one cut short, or one of version 1."""
        if not file.is_file() or not (record := self._recall(file)):
            return
        if file == self._table:
            is_ours = record.get("key") == file_hash(file)
        else:
            is_old = record["version"] == 1 and peek_pose(file) is not None
            is_ours = is_old or is_cut_short(file, record.get("bytes", 0))
        if is_ours:
            outputs.adopt(file)

    def _write_table(self) -> Path | None:
        done = {s: file.resolve() for s, file in self._files.items() if self._is_whole(file)}
        new = [replace(c, source=Source(done[c.source])) for c in self._clips if c.source in done]
        if not new:
            return None
        corpora = self._recall(self._table).get("corpora", {})
        rows = {clip.id: (clip, corpora.get(clip.id, "")) for clip in self._standing(new, corpora)}
        # A bare video has no label, so the row in which someone has typed one stays.
        labelled = {clip.source.path for clip, _ in rows.values() if clip.label}
        for clip in [clip for clip in new if self._corpus or clip.source.path not in labelled]:
            names = (f"{clip.id}#{number}" if number > 1 else clip.id for number in count(1))
            name = next(name for name in names if name not in rows)
            rows[name] = replace(clip, id=name), self._corpus
        order = list(dict.fromkeys([*corpora.values(), "", self._corpus]))
        ordered = sorted(rows.values(), key=lambda row: order.index(row[1]))
        with outputs.writing(self._table) as partial:
            write_corpus(partial, (clip for clip, _ in ordered))
        self._note(self._table, {"corpora": {clip.id: corpus for clip, corpus in ordered}})
        return self._table

    def _standing(self, new: list[Clip], corpora: dict[str, str]) -> Iterator[Clip]:
        """The earlier rows that `new` does not replace. `corpora` has the table of each, by id."""
        try:
            earlier = read_corpus(self._table, labelled=False).clips
        except SignloomError:
            return  # There is none, or `check` was told to overwrite it.
        is_ours = outputs.is_ours(self._table)
        poses, files = self._poses.resolve(), {clip.source.path for clip in new}
        labels = {(clip.source.path, clip.label) for clip in new}
        for clip in earlier:
            file, corpus = clip.source.path.resolve(), corpora.get(clip.id, "")
            record = self._recall(file)
            if file in files:
                is_others = corpus != self._corpus and Path(corpus).is_file()
                stands = (is_others or not self._corpus) and (file, clip.label) not in labels
            elif record:
                # A row that was taken out of its table goes, but only if it can be made again.
                is_removed = bool(corpus) and corpus == self._corpus
                stands = self._is_whole(file) and not (
                    is_removed and Path(record["source"]).exists()
                )
            else:
                # Another command, such as `record`, wrote this row, and we cannot redo it.
                stands = is_ours or (file.parent == poses and file.exists())
            if stands:
                yield replace(clip, source=replace(clip.source, path=file))

    def _is_whole(self, file: Path) -> bool:
        record = self._recall(file)
        is_done = record.get("state") == "done" and file.is_file()
        return is_done and not is_cut_short(file, record.get("bytes", 0))

    def _lock(self) -> FileLock:
        self._records.mkdir(parents=True, exist_ok=True)
        return FileLock(self._records / "lock")

    def _recall(self, file: Path) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads((self._records / f"{file.name}.json").read_bytes())
        except FileNotFoundError, NotADirectoryError, ValueError:
            return {}
        if record["version"] > _RECORD_VERSION:
            raise SignloomError(f"{self._path} was written by a newer signloom. Upgrade this one.")
        return record

    def _note(self, file: Path, record: dict[str, Any]) -> None:
        write_json(self._records / f"{file.name}.json", {"version": _RECORD_VERSION} | record)


def _stem(clip: Clip) -> str:
    """A name that any file system takes, as close to the clip's own as may be."""
    name = unicodedata.normalize("NFC", clip.id.rpartition("/")[2])
    name = name.removesuffix(clip.source.path.suffix)
    name = re.sub(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff\\:*?"<>|]', "_", name)
    return name.encode()[:150].decode(errors="ignore").strip(". ")


def _write_clip(source: Source, file: Path, fps: float, reader: FrameReader) -> tuple[str, ...]:
    if is_pose_source(source):
        clip, track = source_info(source), load_track(source, fps)
        write_pose(file, track, (clip.width or 0, clip.height or 0))
    else:
        clip = reader.probe(source)
        landmarks, notes = extraction.clip_landmarks(source, fps, reader)
        write_points(file, landmarks, extraction.LAYOUT, fps, (clip.width or 0, clip.height or 0))
        points = extraction.skeleton_points(landmarks)
        track = extraction.extracted_track(source, points, fps, notes=notes)
    return track.notes
