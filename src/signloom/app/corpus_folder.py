"""A corpus that grows a clip at a time: what `record` and `serve --collect` write."""

import re
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from signloom import outputs
from signloom.app.guard import Refusal
from signloom.corpus.row import check_cells
from signloom.errors import UsageError
from signloom.files import atomic, check_output_folder, digest, file_hash
from signloom.pose import loading
from signloom.progress import CONTROLS
from signloom.text.normalise import clean
from signloom.text.tables import read_rows, write_table

TABLE = "clips.csv"
COLUMNS = ("path", "text", "gloss", "signer", "consent")
CLIP_PATH = re.compile(r"clips/[0-9a-f]{12}/[0-9a-f]{16}\.(mp4|pose)")
"""Digests of the signer's name and of the clip, so nothing that was typed reaches a path."""
LONGEST_NAME = 80
LONGEST_CLIP_S = 120
CLIPS_A_MINUTE = 60

type Row = dict[str, str]


def same_signer(one: str, other: str) -> bool:
    return clean(one).casefold() == clean(other).casefold()


class CorpusFolder:
    """The table is read anew for each change, so that people's own rows and columns stay."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self._table, self._overwrite = folder, folder / TABLE, overwrite
        self._added_s = deque[float](maxlen=CLIPS_A_MINUTE)
        self._lock = threading.Lock()
        check_output_folder(folder)
        self._check_table()
        self.rows()  # A damaged table is refused now, and not after someone has signed.

    def rows(self) -> list[Row]:
        rows = read_rows(self._table, ("path",)) if self._table.exists() else []
        if faulty := next((row for row in rows if row.fault), None):
            raise UsageError(f"{self._table}, line {faulty.line}: {faulty.fault}.")
        return [dict.fromkeys(COLUMNS, "") | row.cells for row in rows]

    def add(self, clip: Path, text: str, gloss: str, signer: str, replaces: str = "") -> Row:
        """Copy in a clip that its signer agreed to, and return its row."""
        text, gloss, signer = clean(text), clean(gloss), clean(signer)
        if not 0 < len(signer) <= LONGEST_NAME or CONTROLS.search(signer):
            raise UsageError(f"Give a name of up to {LONGEST_NAME} letters.")
        if not (text or gloss):
            raise UsageError("Write the sentence that was signed.")
        try:
            check_cells("The clip", text, gloss)
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        # Named by its content, a clip that is sent twice is still one row.
        path = f"{_folder_of(signer)}/{file_hash(clip)[:16]}{clip.suffix}"
        with self._changing() as rows:
            self._check_rate()
            signer = next((r["signer"] for r in rows if same_signer(r["signer"], signer)), signer)
            with atomic(self.folder / path, durable=True) as partial:
                shutil.copyfile(clip, partial)
            cells = path, text, gloss, signer, date.today().isoformat()
            new = dict(zip(COLUMNS, cells, strict=True))
            self._save([*(row for row in rows if row["path"] not in (path, replaces)), new], rows)
        return new

    def remove_clip(self, path: str) -> None:
        self._remove(lambda row: row["path"] == path)

    def remove_signer(self, name: str) -> None:
        # A crash between a clip and its row leaves a file that only its folder ties to the signer.
        files = (self.folder / _folder_of(name)).glob("*")
        strays = [{"path": file.relative_to(self.folder).as_posix()} for file in files]
        self._remove(lambda row: same_signer(row["signer"], name), *strays)

    def _remove(self, is_unwanted: Callable[[Row], bool], *strays: Row) -> None:
        with self._changing() as rows:
            self._save([row for row in rows if not is_unwanted(row)], [*rows, *strays])

    @contextmanager
    def _changing(self) -> Iterator[list[Row]]:
        with self._lock, FileLock(self.folder / outputs.RECEIPTS / "clips.lock"):
            self._check_table()
            yield self.rows()

    def _check_table(self) -> None:
        if self._table.exists() and not (self._overwrite or outputs.is_ours(self._table)):
            raise UsageError(
                f"signloom did not write {self._table}, or it has been edited since. To add to it, "
                "start again with --overwrite: its rows and columns are kept."
            )

    def _check_rate(self) -> None:
        now_s = time.monotonic()
        if len(self._added_s) == self._added_s.maxlen and now_s - self._added_s[0] < 60:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "Too many clips at once. Wait a minute.")
        self._added_s.append(now_s)

    def _save(self, rows: list[Row], before: list[Row]) -> None:
        """Write the table, then delete the clips of ours that have left it."""
        columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
        outputs.check(self._table, self._overwrite)
        with outputs.writing(self._table, durable=True) as partial:
            write_table(partial, columns, ([row.get(name) for name in columns] for row in rows))
        for path in {row["path"] for row in before} - {row["path"] for row in rows}:
            if CLIP_PATH.fullmatch(path) and (file := self.folder / path).exists():
                loading.forget(file)
                file.unlink()
                with suppress(OSError):
                    file.parent.rmdir()


def _folder_of(signer: str) -> str:
    return f"clips/{digest(clean(signer).casefold())[:12]}"
