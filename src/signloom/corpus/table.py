"""The corpus table: one row for each clip."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from signloom.corpus.clip import Clip, Corpus, Problem
from signloom.corpus.paths import NOT_UTF8, MediaFinder, posix
from signloom.corpus.row import SPLIT_NAMES, parse_row
from signloom.errors import SignloomError
from signloom.files import digest
from signloom.media.info import check_rate
from signloom.progress import say
from signloom.text.tables import Required, Row, Table, check_table_name, read_table, write_table

FOLDER_TABLE = "clips.csv"
"""The table that a folder stands for."""
COLUMNS = (
    *("id", "path", "text", "gloss", "signer", "split", "start", "end", "duration"),
    *("crop", "fps", "layout", "member"),
)
OTHER_NAMES = {
    "gloss": ("glosses",),
    "signer": ("signer_id", "signer_name"),
    "fps": ("frame_rate", "framerate", "frame-rate", "frames_per_second"),
}
_LOOKALIKES = {
    "text": "sentence$|translation$",
    "signer": "signer|speaker|participant",
    "gloss": "gloss",
    "start": "start|begin",
    "end": "end|stop",
    "split": "(sub)?set$|partition$|.*split$",
    "fps": r".*(fps|frame.?rate)",
}
_TIME_NAME = re.compile(
    r"start|begin|end|stop|time|offset|onset|duration|from|frame|^(t_?\d?|in|out|to)$"
)
_NUMBER_NAME = re.compile(
    r"(^|[^a-z])(id|no|nr|number|index|column \d+|unnamed:_0|annotator|translator|rater|score"
    r"|confidence|quality|rating|weight|count|year|version|take)\.?$"
)
_TIME = r"(\d+ ?(h|m|min) ?){0,2}\d+([:;]\d+){0,3}([.,]\d+)? ?(ms|s|sec)?"
_TIME_OR_RANGE = re.compile(rf"[\[(]?{_TIME}( ?(-|–|-->|to|,) ?{_TIME})?[\])]?")


def read_corpus(
    path: str | Path, layout: str | None = None, fps: float | None = None, *, labelled: bool = True
) -> Corpus:
    """Read a table, and open no media. `layout` and `fps` serve the rows that give none.

    In a `labelled` table each row needs text, or else glosses if no row has any text.
    """
    path = table_path(path)
    required: Required = (
        ["path", ("text", "gloss", *OTHER_NAMES["gloss"])] if labelled else ["path"]
    )
    table = read_table(path, required)
    rows = rows_by_meaning(path, table)
    needed = None
    if labelled:
        has_text, has_gloss = (any(row.cells.get(c) for row in rows) for c in ("text", "gloss"))
        needed = "gloss" if has_gloss and not has_text else "text"
        if needed == "gloss" and (meant := _lookalike("text", table.columns)):
            raise SignloomError(
                f"{path} has glosses and no text, but a column {meant!r}. Name that text to "
                "translate, or remove it to recognise glosses."
            )
    return Corpus(path, *clips_in(path, rows, layout, fps, needed), table)


def table_path(path: str | Path) -> Path:
    path = Path(path).absolute()
    return path / FOLDER_TABLE if path.is_dir() else path


def clips_in(
    path: Path, rows: list[Row], layout: str | None, fps: float | None, needed: str | None = None
) -> tuple[list[Clip], list[Problem]]:
    """The clips of the table at `path`, and a problem for each other row. `needed` is a column."""
    if fps is not None:
        check_rate(fps)
    finder = MediaFinder(path.parent)
    clips, problems = [], []
    for row in rows:
        try:
            clip = parse_row(row, finder, layout, fps)
            if needed and not row.cells.get(needed):
                raise ValueError(f"{row.cells['path']} has no {needed}")
            clips.append(clip)
        except ValueError as error:
            problems.append(Problem(row.line, str(error)))
    cells = {row.line: row.cells for row in rows}
    _check_spans_are_read(path, clips, cells)
    derived = {line for line, each in cells.items() if not each.get("id")}
    clips, repeats = _without_repeats(_tell_apart(_unify_signers(clips), derived))
    return clips, sorted(problems + repeats, key=lambda problem: problem.line)


def rows_by_meaning(path: Path, table: Table) -> list[Row]:
    """The rows, with the columns that go by another name under ours."""
    names = {
        other: name
        for name, others in OTHER_NAMES.items()
        for other in others
        if other in table.columns and name not in table.columns
    }
    if "split" not in table.columns and (other := _split_column(path, table)):
        say(f"{path.name}: the column {other!r} is read as the split.")
        names[other] = "split"
    columns = [names.get(name, name) for name in table.columns]
    for wanted in _LOOKALIKES:
        if wanted not in columns and (similar := _lookalike(wanted, columns)):
            say(f"{path.name}: the column {similar!r} is ignored. To use it, name it {wanted}.")
    if not names:
        return table.rows
    return [
        row._replace(cells={names.get(name, name): cell for name, cell in row.cells.items()})
        for row in table.rows
    ]


def _lookalike(wanted: str, columns: Iterable[str]) -> str | None:
    return next((name for name in columns if re.match(_LOOKALIKES[wanted], name)), None)


def _split_column(path: Path, table: Table) -> str | None:
    """The column that says train, dev or test, whatever it is called."""
    found = []
    for name in [name for name in table.columns if name not in COLUMNS]:
        cells = [cell for row in table.rows if (cell := row.cells.get(name))]
        splits = [split for cell in cells if (split := SPLIT_NAMES.get(cell.lower()))]
        # A column of "valid" and "invalid" is no split.
        says_so = len(splits) > len(cells) / 2 and set(splits) != {"dev"}
        if says_so or (splits and _lookalike("split", [name])):
            found.append(name)
    if found[1:]:
        raise SignloomError(
            f"{path} has a split in each of the columns {', '.join(map(repr, found))}. "
            "Name the one to use split."
        )
    return found[0] if found else None


def _check_spans_are_read(path: Path, clips: list[Clip], cells: dict[int, dict[str, str]]) -> None:
    """Refuse a table that cuts a file by times that we do not read: each row would get it all."""
    sharing = defaultdict(list)
    for clip in clips:
        source = clip.source
        span = None if None in (source.start_s, source.end_s) else (source.start_s, source.end_s)
        sharing[source.path, source.member, source.crop, span].append(clip)
    groups = [group for group in sharing.values() if group[1:]]
    unread = {name: None for group in groups for name in cells[group[0].line]}
    for name in unread:
        if name in COLUMNS and name != "duration":
            continue
        if not _TIME_NAME.search(name) and _holds_other_numbers(name, cells.values()):
            continue
        for group in groups:
            times = {cells[clip.line].get(name, "") for clip in group} - {""}
            if len(times) > 1 and all(map(_TIME_OR_RANGE.fullmatch, times)):
                raise SignloomError(
                    f"{path}: lines {group[0].line} and {group[1].line} share their footage, and "
                    f"such rows differ in {name!r}. Only the columns start and end (or duration) "
                    "cut a file: rename yours and give seconds, or remove it if it holds no times."
                )
    for group in groups:
        starts_s = [clip.source.start_s for clip in group if clip.source.start_s is not None]
        if (
            starts_s
            and max(starts_s) - min(starts_s) >= 1
            and not any(c.source.end_s for c in group)
        ):
            raise SignloomError(
                f"{path}: lines {group[0].line} and {group[1].line} cut one file with a start and "
                "no end, so each would run to the file's end. Fill in an end or duration column."
            )


def _holds_other_numbers(name: str, rows: Iterable[dict[str, str]]) -> bool:
    """Whether a column holds no times: its name says so, or its values count up without gaps."""
    if _NUMBER_NAME.search(name):
        return True
    values = {cells.get(name) or "" for cells in rows} - {""}
    if not all(value.isdecimal() and len(value) < 20 for value in values):
        return False
    numbers = set(map(int, values)) or {0}
    return max(numbers) - min(numbers) < len(numbers)


def _unify_signers(clips: list[Clip]) -> list[Clip]:
    """Ana and ana are one person: holding out one spelling must not leave the other in training."""
    uses = Counter(clip.signer for clip in clips if clip.signer)
    commonest = {name.casefold(): name for name in sorted(uses, key=lambda n: (uses[n], n))}
    if len(commonest) == len(uses):
        return clips
    return [replace(clip, signer=commonest.get((clip.signer or "").casefold())) for clip in clips]


def _tell_apart(clips: list[Clip], derived: set[int]) -> list[Clip]:
    """Make the ids unique on the `derived` lines, whose ids come from their path and span.

    Such rows may share a file: two translations, or two signers in one picture.
    """
    uses = Counter(clip.id for clip in clips)
    return [
        replace(clip, id=f"{clip.id}#{digest(clip.label, clip.signer, clip.source.crop)[:8]}")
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


def write_corpus(path: str | Path, clips: Iterable[Clip]) -> None:
    """Write a table with paths relative to it, leaving out the columns that no clip fills."""
    path = Path(path)
    check_table_name(path)
    folder = path.parent.resolve()
    rows = [_cells(clip, folder) for clip in clips]
    header = ["path", "text"]
    if rows:
        header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    write_table(path, header, ([row[name] for name in header] for row in rows))


def _cells(clip: Clip, folder: Path) -> dict[str, object]:
    source = clip.source
    try:
        location = os.path.relpath(source.path, folder)
    except ValueError:  # On another Windows drive.
        location = str(source.path)
    if NOT_UTF8.search(location):
        raise SignloomError(f"A table cannot hold {location!a}, which is not UTF-8. Rename it.")
    if location.startswith(("=", "+", "-", "@")):  # A spreadsheet would take it for a formula.
        location = f"./{location}"
    return {
        "id": clip.id,
        "path": posix(location),
        "text": clip.text or (None if clip.gloss else ""),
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
