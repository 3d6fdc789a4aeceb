"""Tables as people save them (CSV, TSV, JSON Lines, xlsx), as rows of named cells."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from signloom.errors import SignloomError
from signloom.text.cells import unprotect
from signloom.text.reading import read_text
from signloom.text.separated import Lines, split_lines
from signloom.text.workbook import MAX_ROWS, read_sheets

SEPARATORS = "\t,;|"
MAX_TITLE_LINES = 50
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
JSON_SUFFIXES = (".jsonl", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By lower-case column name, without the white space around them."""
    fault: str = ""
    """Why the cells cannot be trusted, if they cannot."""

    def checked(self) -> dict[str, str]:
        if self.fault:
            raise ValueError(self.fault)
        return self.cells


def read_rows(path: str | Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all the `required` columns (in lower case)."""
    path = Path(path)
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise SignloomError(
            f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV."
        )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _name_cells(path, _workbook_lines(path, required))
    text = read_text(path)
    if text.lstrip().startswith(("{", "[{")) or path.suffix.lower() in JSON_SUFFIXES:
        return _json_rows(path, text, required)
    return _name_cells(path, _text_lines(path, text, required))


def read_unnamed_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows of a text table that has no header."""
    lines = _physical_lines(path, read_text(path))
    separator = max(
        reversed(SEPARATORS),
        key=lambda mark: sum(line.count(mark) >= len(columns) - 1 for line in lines),
    )
    split = split_lines(path, lines, 0, separator)
    # Without a header there is no telling which cell a short row lacks.
    short = {line for line, cells in split if len(cells) < len(columns)}
    fault = f"the row does not have the cells {'|'.join(columns)}"
    rows = _name_cells(path, [(0, list(columns)), *split])
    return [row._replace(fault=fault) if row.line in short else row for row in rows]


def _names(cells: Iterable[str]) -> list[str]:
    return ["_".join(cell.lower().split()) for cell in cells]


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise SignloomError(f"{path} has {rows:,} rows; the limit is {MAX_ROWS:,}. Split it.")


def _no_header(path: Path, required: Sequence[str], first_line: str) -> SignloomError:
    found = f"It starts with {first_line[:120]!r}" if first_line else "It is empty"
    return SignloomError(
        f"{path} has no header row that names the columns {', '.join(required)}. {found}."
    )


def _name_cells(path: Path, lines: Lines) -> list[Row]:
    """`lines` start with the header."""
    header = _names(lines[0][1])
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SignloomError(f"{path} has two columns named {twice[0]!r}. Rename one of them.")
    filled = [(line, cells) for line, cells in lines[1:] if "".join(cells).strip()]
    # Some programs end every row but the header with a separator.
    width = max(len(header), min((len(cells) for _, cells in filled), default=0))
    rows = []
    for line, cells in filled:
        if _names(cells[:1]) == header[:1] and _names(cells) == header:
            continue  # Tables that were joined end to end.
        values = [unprotect(cell.strip()) for cell in cells] + [""] * (len(header) - len(cells))
        fault = ""
        if len(cells) > width or any(values[len(header) :]):
            fault = (
                f"the row has {len(cells)} cells and the header {len(header)}; "
                "put double quotes around a cell that holds the separator"
            )
        rows.append(Row(line, dict(zip(header, values, strict=False)), fault))
    return rows


def _physical_lines(path: Path, text: str) -> list[str]:
    _check_length(path, max(text.count("\n"), text.count("\r")) - 1)
    return io.StringIO(text, newline="").readlines()


def _text_lines(path: Path, text: str, required: Sequence[str]) -> Lines:
    lines = _physical_lines(path, text)
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            if set(required) <= set(_names(line.replace('"', "").split(separator))):
                return split_lines(path, lines[index:], index, separator)
    raise _no_header(path, required, next((line.strip() for line in lines if line.strip()), ""))


def _json_rows(path: Path, text: str, required: Sequence[str]) -> list[Row]:
    lines = enumerate(_physical_lines(path, text), 1)
    rows = [_json_row(number, line) for number, line in lines if line.strip()]
    if not any(set(required) <= row.cells.keys() for row in rows):
        raise SignloomError(
            f"{path} has no line that is a JSON object with the keys {', '.join(required)}. "
            "Write one object on each line."
        )
    return rows


def _json_row(number: int, line: str) -> Row:
    try:
        # Numbers stay as they were typed.
        record = json.loads(line, parse_int=str, parse_float=str)
        cells = {key.strip().lower(): _json_text(value) for key, value in record.items()}
        "".join(cells.values()).encode()  # JSON can spell half a character, which no file can hold.
    except ValueError, AttributeError, RecursionError:
        return Row(number, {}, "the line is not a JSON object")
    return Row(number, cells)


def _json_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_json_text, value))
    return "" if value is None else str(value).strip()


def _workbook_lines(path: Path, required: Sequence[str]) -> Lines:
    sheets = dict(read_sheets(path))
    tables = {}
    for name, lines in sheets.items():
        for index, (_, cells) in enumerate(islice(lines, MAX_TITLE_LINES)):
            if set(required) <= set(_names(cells)):
                tables[name] = lines[index:]
                break
    if len(tables) > 1:
        raise SignloomError(
            f"{path} has such a table on several sheets ({', '.join(tables)}). Put all on one."
        )
    if not tables:
        first = next((", ".join(lines[0][1]) for lines in sheets.values() if lines), "")
        raise _no_header(path, required, first)
    return tables.popitem()[1]
