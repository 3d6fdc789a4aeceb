"""What an importer has gathered: clips, and the reason for each row that gave none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from signloom.corpus.clip import Clip
from signloom.corpus.row import check_text
from signloom.errors import SignloomError, UsageError
from signloom.text.normalise import clean
from signloom.text.tables import Row


@dataclass
class Harvest:
    files: list[Path]
    """The annotation files that it comes from."""
    clips: dict[str, Clip] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, clip: Clip) -> None:
        """Raises ValueError for a clip that a table cannot hold."""
        clip = replace(clip, id=clean(clip.id), text=clean(clip.text), gloss=clean(clip.gloss))
        if not clip.id:
            raise ValueError("the row names no clip")
        check_text(clip.id, clip.text, clip.gloss)
        if clip.id in self.clips:
            raise ValueError(f"{clip.id} is listed twice")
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
