"""What an importer has gathered: clips, and the reason for each row that gave none."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom import outputs
from signloom.corpus.clip import Clip
from signloom.corpus.paths import NOT_UTF8
from signloom.corpus.row import check_cells
from signloom.errors import SignloomError, UsageError
from signloom.files import atomic
from signloom.text.normalise import clean
from signloom.text.tables import Row


class ArrayFolder:
    """Where the arrays that came out of pickles are kept, one .npy file a clip.

    A file's name ends in a checksum of its content. So a later import changes nothing under an
    earlier table, and an import that is run again writes nothing.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self.written: list[Path] = []
        self._overwrite = overwrite

    def save(self, name: str, values: NDArray[Any]) -> Path:
        np.save(buffer := io.BytesIO(), values, allow_pickle=False)
        data = buffer.getvalue()
        stem = re.sub(r"[^\w-]+", "_", name)[-60:].lstrip("-")
        path = self.path / f"{stem}-{zlib.crc32(data):08x}.npy"
        if not path.exists():
            with atomic(path) as partial:
                partial.write_bytes(data)
            self.written.append(path)
        elif path.read_bytes() != data:
            outputs.check(path, self._overwrite)
            with outputs.writing(path) as partial:
                partial.write_bytes(data)
        return path

    def discard(self) -> None:
        """Take back what an import that failed has added."""
        for path in self.written:
            path.unlink(missing_ok=True)
        if self.written:
            with suppress(OSError):
                self.path.rmdir()


@dataclass
class CorpusBuilder:
    arrays: ArrayFolder
    files: list[Path] = field(default_factory=list)
    """The annotation files that were read, which the output must not replace."""
    glosses_only: bool = False
    """Whether it is a corpus for recognition, whose clips need no text."""
    clips: dict[str, Clip] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def checked(self, clip: Clip) -> Clip:
        """Raises ValueError for a clip that a table cannot hold."""
        clip = replace(clip, id=clean(clip.id), text=clean(clip.text), gloss=clean(clip.gloss))
        if not clip.id:
            raise ValueError("the row names no clip")
        if not clip.text and not (self.glosses_only and clip.gloss):
            raise ValueError(f"{clip.id} has no {'gloss' if self.glosses_only else 'text'}")
        check_cells(clip.id, clip.text, clip.gloss, clip.signer or "")
        if NOT_UTF8.search(f"{clip.id}{clip.text}{clip.gloss}{clip.signer}"):
            raise ValueError(f"{clip.id!a} has a name or label that is not UTF-8")
        if clip.id in self.clips:
            raise ValueError(f"{clip.id} is listed twice")
        return replace(clip, signer=clean(clip.signer or "") or None)

    def add(self, clip: Clip) -> None:
        clip = self.checked(clip)
        self.clips[clip.id] = clip

    def add_rows(
        self, table: Path, rows: list[Row], to_clip: Callable[[dict[str, str]], Clip]
    ) -> None:
        if not rows:
            self.problems.append(f"{table.name} has no rows")
        for row in rows:
            with self.attempt(f"{table.name}, line {row.line}"):
                self.add(to_clip(row.checked()))

    @contextmanager
    def attempt(self, place: str) -> Iterator[None]:
        """Record what goes wrong at `place`, and go on with the rest."""
        try:
            yield
        except UsageError:
            raise
        except SignloomError as error:
            self.problems.append(str(error))
        except ValueError as error:
            self.problems.append(f"{place}: {error}")
