"""Lines of text as cells, telling the quotes that wrap a cell from those of a sentence."""

import csv
import re
from pathlib import Path

from signloom.errors import SignloomError

Lines = list[tuple[int, list[str]]]
"""Each row's line number and cells."""


def split_lines(path: Path, lines: list[str], skipped: int, separator: str) -> Lines:
    """Quotes wrap cells in CSV. Between tabs or pipes they may as well be part of the sentence."""
    if separator in ",;":
        return _parse_quoted(path, lines, skipped, separator)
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


def _parse_quoted(path: Path, lines: list[str], skipped: int, separator: str) -> Lines:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    parsed, line = [], skipped + 1
    try:
        for cells in reader:
            parsed.append((line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise SignloomError(
            f"{path}, line {line}: cannot tell where a cell ends ({error}). Put double quotes "
            'around the whole cell and write each quote inside it twice: "a ""b"" c".'
        ) from None
    return parsed


def _program_wrote_quotes(lines: list[str], quoted: Lines, separator: str) -> bool:
    """Whether the quotes are those that a CSV writer adds, rather than a person's punctuation."""
    if all(cell.startswith('"') for cell in lines[0].split(separator)):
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
