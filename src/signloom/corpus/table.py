"""The corpus table: one row for each clip."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from signloom.corpus.clip import Clip, Corpus, Problem
from signloom.corpus.paths import MediaFinder, posix
from signloom.corpus.row import parse_row
from signloom.errors import SignloomError, UsageError
from signloom.files import check_output_file, digest, write_text
from signloom.media.info import check_rate
from signloom.progress import say
from signloom.text.cells import write_csv
from signloom.text.rows import Row, read_rows

WRITTEN_SUFFIXES = (".csv", ".tsv", ".jsonl")
_LOOKALIKES = {
    "signer": "signer|speaker|participant",
    "gloss": "gloss",
    "start": "start|begin",
    "end": "end|stop",
}


def read_corpus(path: str | Path, layout: str | None = None, fps: float | None = None) -> Corpus:
    """Read a table, and open no media. `layout` and `fps` serve the rows that give none."""
    if fps is not None:
        check_rate(fps)
    path = Path(path).absolute()
    finder = MediaFinder(path.parent)
    clips, problems, derived = [], [], set()
    rows = read_rows(path, ("path", "text"))
    _check_lookalikes(path, rows)
    for row in rows:
        try:
            clips.append(parse_row(row, finder, layout, fps))
        except ValueError as error:
            problems.append(Problem(row.line, str(error)))
        if not row.cells.get("id"):
            derived.add(row.line)
    clips, repeats = _without_repeats(_tell_apart(_unify_signers(clips), derived))
    return Corpus(path, clips, sorted(problems + repeats, key=lambda problem: problem.line))


def _check_lookalikes(path: Path, rows: list[Row]) -> None:
    columns = sorted({name for row in rows for name in row.cells})
    for wanted, pattern in _LOOKALIKES.items():
        similar = next((name for name in columns if re.match(pattern, name)), None)
        if not similar or wanted in columns:
            continue
        # Beside ready-cut clips, times only say where each came from.
        if wanted == "start" and _cuts_a_file(rows, similar):
            raise SignloomError(
                f"{path} has rows that share a file and differ in {similar!r}, but only the "
                "columns start and end cut a file. Rename yours, and give the times in seconds."
            )
        say(f"{path.name}: the column {similar!r} is ignored. To use it, name it {wanted}.")


def _cuts_a_file(rows: list[Row], column: str) -> bool:
    starts = {
        (row.cells["path"], row.cells.get("member"), row.cells[column])
        for row in rows
        if row.cells.get("path") and row.cells.get(column) and not row.fault
    }
    return len({start[:2] for start in starts}) < len(starts)


def _unify_signers(clips: list[Clip]) -> list[Clip]:
    """Ana and ana are one person: holding out one spelling must not leave the other in training."""
    uses = Counter(clip.signer for clip in clips if clip.signer)
    commonest = {name.casefold(): name for name in sorted(uses, key=lambda n: (uses[n], n))}
    if len(commonest) == len(uses):
        return clips
    return [replace(clip, signer=commonest.get((clip.signer or "").casefold())) for clip in clips]


def _tell_apart(clips: list[Clip], derived: set[int]) -> list[Clip]:
    """Rows without ids may share a file: two translations, or two signers in one picture."""
    uses = Counter(clip.id for clip in clips)
    return [
        replace(clip, id=f"{clip.id}#{digest(clip.text, clip.signer, clip.source.crop)[:8]}")
        if uses[clip.id] > 1 and clip.line in derived
        else clip
        for clip in clips
    ]


def _without_repeats(clips: Iterable[Clip]) -> tuple[list[Clip], list[Problem]]:
    """The first clip of each id, and a problem for each later one."""
    first: dict[str, Clip] = {}
    problems = []
    for clip in clips:
        if clip.id in first:
            message = f"the id {clip.id!r} repeats that of line {first[clip.id].line}"
            problems.append(Problem(clip.line, message))
        else:
            first[clip.id] = clip
    return list(first.values()), problems


def check_table_destination(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise UsageError(f"The name of the table must end in .csv, .tsv or .jsonl, unlike {path}.")
    check_output_file(path)


def write_corpus(path: str | Path, clips: Iterable[Clip]) -> None:
    """Write a table with paths relative to it, leaving out the columns that no clip fills."""
    path = Path(path)
    check_table_destination(path)
    folder = path.parent.resolve()
    rows = [_cells(clip, folder) for clip in clips]
    header = ["path", "text"]
    if rows:
        header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    if path.suffix.lower() == ".jsonl":
        records = ({name: row[name] for name in header} for row in rows)
        write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in records))
    else:
        write_csv(path, header, ([row[name] for name in header] for row in rows))


def _cells(clip: Clip, folder: Path) -> dict[str, object]:
    source = clip.source
    try:
        location = os.path.relpath(source.path, folder)
    except ValueError:  # On another Windows drive.
        location = str(source.path)
    if location.startswith(("=", "+", "-", "@")):  # No formula to a spreadsheet, and still a path.
        location = f"./{location}"
    return {
        "id": clip.id,
        "path": posix(location),
        "text": clip.text,
        "gloss": clip.gloss or None,
        "signer": clip.signer,
        "split": clip.split,
        "start": source.start_s,
        "end": source.end_s,
        "crop": ",".join(map(str, source.crop)) if source.crop else None,
        "fps": source.fps,
        "layout": source.layout,
        "member": source.member,
    }
