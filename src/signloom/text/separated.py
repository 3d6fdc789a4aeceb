"""Lines of text as cells, telling a table's quotes and separators from those of its sentences."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from signloom.errors import SignloomError

type Lines = list[tuple[int, list[str]]]
"""Each row's line number and cells."""

_HOW_TO_QUOTE = (
    'Put double quotes around the whole cell and write each quote inside it twice: "a ""b"" c".'
)


def split_lines(path: Path, lines: list[str], skipped: int, separator: str) -> Lines:
    """Quotes wrap cells in CSV. Between tabs or pipes they may as well be part of the sentence."""
    if separator in ",;":
        quoted = _parse_quoted(path, lines, skipped, separator)
        if not _is_all_quoted(lines[0], separator):
            _check_no_rows_swallowed(path, quoted, separator, f"{separator} " in lines[0])
        return quoted
    bare = [
        (number, line.rstrip("\r\n").split(separator))
        for number, line in enumerate(lines, skipped + 1)
    ]
    if not any('"' in line for line in lines):
        return bare
    try:
        quoted = _parse_quoted(path, lines, skipped, separator)
    except SignloomError:
        return bare
    return quoted if _program_wrote_quotes(lines, quoted, separator) else bare


def cut_sentences(lines: list[str], rows: Lines, separator: str) -> Iterator[int]:
    """The lines in which an unquoted separator cut a sentence, and pushed the later cells along.

    `lines` are the whole file's and `rows` start with the header. Where rows leave their last
    columns out, such a row still fits under the header. It is reported if two of these hold: it
    has more cells than most rows, its last cell ends another row one column earlier, or a space
    follows only some of its separators.
    """
    (header_line, _), *rows = rows
    if separator not in ",;" or not rows:
        return
    widths = Counter(len(cells) for _, cells in rows)
    usual_width = max(sorted(widths), key=widths.__getitem__)
    last_cells = defaultdict(set)
    filled = [(line, _without_empty_tail(cells)) for line, cells in rows]
    for _, cells in filled:
        last_cells[len(cells)].update(cells[-1:])
    spaced = f"{separator} "
    header_is_spaced = spaced in lines[header_line - 1]
    for (line, cells), (_, all_cells) in zip(filled, rows, strict=True):
        is_wide = len(all_cells) > usual_width
        is_pushed = bool(cells) and cells[-1] in last_cells[len(cells) - 1]
        if is_wide or is_pushed:
            bare = re.sub(r'"[^"]*"?', "", lines[line - 1]).rstrip()
            reads_as_prose = not header_is_spaced and 0 < bare.count(spaced) < bare.count(separator)
            if is_wide + is_pushed + reads_as_prose >= 2:
                yield line


def _without_empty_tail(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    return cells


def _parse_quoted(path: Path, lines: list[str], skipped: int, separator: str) -> Lines:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    parsed, line = [], skipped + 1
    try:
        for cells in reader:
            parsed.append((line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise SignloomError(
            f"{path}, line {line}: cannot tell where a cell ends ({error}). {_HOW_TO_QUOTE}"
        ) from None
    return parsed


def _check_no_rows_swallowed(path: Path, rows: Lines, separator: str, is_spaced: bool) -> None:
    """Two stray quotes make one cell of the rows between them, separators and all."""
    per_row = max(1, min((len(cells) for _, cells in rows if len(cells) > 1), default=0) - 1)
    for line, cells in rows:
        for cell in cells:
            if "\n" not in cell and "\r" not in cell:
                continue
            # A sentence's own commas are followed by white space, or end its line.
            marks = cell.count(separator) - (not is_spaced) * cell.count(f"{separator} ")
            if per_row == 1:
                marks -= len(re.findall(rf"{separator}[\r\n]", cell))
            if marks >= per_row * len(re.findall(r"[\r\n]+", cell)):
                raise SignloomError(
                    f"{path}, line {line}: a quote opens here and closes in a later row, which "
                    f"would make one cell of several rows. {_HOW_TO_QUOTE}"
                )


def _is_all_quoted(line: str, separator: str) -> bool:
    return all(cell.startswith('"') for cell in line.split(separator))


def _program_wrote_quotes(lines: list[str], quoted: Lines, separator: str) -> bool:
    """Whether the quotes are those that a CSV writer adds, rather than a person's punctuation."""
    if _is_all_quoted(lines[0], separator):
        return True
    text = "".join(lines)
    cells = [cell for _, row in quoted for cell in row]
    if any(separator in cell and "\n" in cell for cell in cells):
        return False  # Two stray quotes, with whole rows between them.
    pieces = re.split(f"[{separator}\r\n]", text)
    if any('"' in piece.strip('"').replace('""', "") for piece in pieces):
        return False
    if any(mark in cell for cell in cells for mark in ('"', "\n", separator)):
        return any(piece.startswith('"') for piece in pieces)
    # Excel quotes the cells that hold a comma, even between tabs.
    return all(piece.startswith('"') == ("," in piece) for piece in pieces)
