"""The corpus table: one row for each clip."""

import json
import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from signloom.corpus.clip import Clip, Corpus, Problem, SplitName
from signloom.corpus.paths import MediaFinder, posix
from signloom.corpus.times import parse_seconds
from signloom.errors import UsageError
from signloom.files import digest, write_text
from signloom.media.info import MAX_FPS, MIN_FPS, check_rate
from signloom.media.source import Crop, Source
from signloom.progress import say
from signloom.text.cells import Row, read_rows, write_csv
from signloom.text.normalise import clean

MAX_TEXT_CHARACTERS = 10_000
WRITTEN_SUFFIXES = (".csv", ".tsv", ".jsonl")
SPLIT_NAMES: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}
_LOOKALIKES = {
    "signer": "signer|speaker|participant",
    "gloss": "gloss",
    "start": "start|begin",
    "end": "end|stop",
}
# What a spreadsheet leaves of a sentence that it took for a formula.
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!|NULL!|ERROR!)")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def read_corpus(path: str | Path, layout: str | None = None, fps: float | None = None) -> Corpus:
    """Read a table, and open no media. `layout` and `fps` serve the rows that give none."""
    if fps is not None:
        check_rate(fps)
    path = Path(path).absolute()
    finder = MediaFinder(path.parent)
    clips, problems, derived = [], [], set()
    rows = read_rows(path, ("path", "text"))
    _mention_lookalikes(path, {name for row in rows for name in row.cells})
    for row in rows:
        try:
            clips.append(_clip(row, finder, layout, fps))
        except ValueError as error:
            problems.append(Problem(row.line, str(error)))
        if not row.cells.get("id"):
            derived.add(row.line)
    clips, repeats = _without_repeats(_tell_apart(_unify_signers(clips), derived))
    return Corpus(path, clips, sorted(problems + repeats, key=lambda problem: problem.line))


def _mention_lookalikes(path: Path, columns: set[str]) -> None:
    for wanted, pattern in _LOOKALIKES.items():
        similar = sorted(name for name in columns if re.match(pattern, name))
        if similar and wanted not in columns:
            say(f"{path.name}: the column {similar[0]!r} is ignored. To use it, name it {wanted}.")


def _unify_signers(clips: list[Clip]) -> list[Clip]:
    """Ana and ana are one person: holding out one spelling must not leave the other in training."""
    uses = Counter(clip.signer for clip in clips if clip.signer)
    commonest = {name.casefold(): name for name in sorted(uses, key=lambda n: (uses[n], n))}
    if len(commonest) == len(uses):
        return clips
    return [replace(clip, signer=commonest.get((clip.signer or "").casefold())) for clip in clips]


def _clip(row: Row, finder: MediaFinder, layout: str | None, fps: float | None) -> Clip:
    cells = defaultdict(str, row.checked())
    if not cells["path"]:
        raise ValueError("the row has no path")
    start_s, end_s = parse_span(cells["start"], cells["end"])
    source = Source(
        finder.find(cells["path"]),
        start_s,
        end_s,
        crop=Crop.parse(cells["crop"]) if cells["crop"] else None,
        fps=_fps(cells["fps"]) if cells["fps"] else fps,
        layout=cells["layout"].lower() or layout,
        member=cells["member"] or None,
    )
    text, gloss = clean(cells["text"]), clean(cells["gloss"])
    check_text(cells["path"], text, gloss)
    return Clip(
        id=unicodedata.normalize("NFC", cells["id"] or span_id(posix(cells["path"]), source)),
        source=source,
        text=text,
        gloss=gloss,
        signer=clean(cells["signer"]) or None,
        split=_split(cells["split"]),
        line=row.line,
    )


def check_text(name: str, text: str, gloss: str) -> None:
    if not text:
        raise ValueError(f"{name} has no text")
    if _SPREADSHEET_ERROR.fullmatch(text) or _SPREADSHEET_ERROR.fullmatch(gloss):
        raise ValueError(f"{name} has a spreadsheet's error for its text or gloss; type it again")
    if control := _CONTROL_CHARACTER.search(name + text + gloss):
        raise ValueError(f"the row of {name!r} holds the control character {control[0]!r}")
    if max(len(text), len(gloss)) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"{name} has a text or gloss of over {MAX_TEXT_CHARACTERS:,} characters")


def parse_span(start: str, end: str) -> tuple[float | None, float | None]:
    start_s, end_s = (parse_seconds(time) if time else None for time in (start, end))
    return checked_span(start_s, end_s)


def checked_span(start_s: float | None, end_s: float | None) -> tuple[float | None, float | None]:
    if end_s is not None and end_s <= (start_s or 0):
        raise ValueError(f"the clip ends at {end_s:g} s, not after its start at {start_s or 0:g} s")
    return start_s, end_s


def split_in_name(table: Path) -> SplitName | None:
    """The split that a publisher's table holds, such as dev for how2sign_realigned_val.csv."""
    words = reversed(re.findall("[a-z]+", table.stem.lower()))
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def _split(text: str) -> SplitName | None:
    if text and text.lower() not in SPLIT_NAMES:
        raise ValueError(f"the split {text!r} is not train, dev or test")
    return SPLIT_NAMES.get(text.lower())


def _fps(text: str) -> float:
    try:
        fps = float(text.replace(",", "."))
    except ValueError:
        fps = math.nan
    if not MIN_FPS <= fps <= MAX_FPS:
        raise ValueError(f"the frame rate {text!r} is not a number from {MIN_FPS} to {MAX_FPS}")
    return fps


def span_id(name: str, source: Source) -> str:
    """An id for the part of the file `name` that `source` covers."""
    if source.member:
        name += f"/{source.member}"
    if source.start_s or source.end_s:
        name += f"@{source.start_s or 0:.3f}-" + (f"{source.end_s:.3f}" if source.end_s else "")
    return name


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


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise UsageError(f"The name of the table must end in .csv, .tsv or .jsonl, unlike {path}.")


def write_corpus(path: str | Path, clips: Iterable[Clip]) -> None:
    """Write a table with paths relative to it, leaving out the columns that no clip fills."""
    path = Path(path)
    check_table_name(path)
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
