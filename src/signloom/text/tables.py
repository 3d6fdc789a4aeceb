"""Tables as people save them (CSV, TSV, JSON Lines, xlsx, Parquet), as rows of named cells."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from signloom.errors import SignloomError, UsageError
from signloom.files import atomic, write_text
from signloom.text.reading import check_size, read_bytes, read_text
from signloom.text.separated import Lines, cut_sentences, split_lines
from signloom.text.workbook import MAX_ROWS, cell_text, read_sheets

SEPARATORS = "\t,;|"
MAX_TITLE_LINES = 50
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
JSON_SUFFIXES = (".jsonl", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt"),
    *(*JSON_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES),
)
WRITTEN_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")

# A spreadsheet runs such a cell as a formula unless an apostrophe leads it. Cells that have
# apostrophes there already get one more, so that reading can always take one off.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_QUOTE_IT = "put double quotes around a cell that holds the separator"

type Required = Sequence[str | tuple[str, ...]]
"""The columns that a header must name, in lower case. Of a tuple, any one will do."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By column name, without the white space around them."""
    fault: str = ""
    """Why the cells cannot be trusted, if they cannot."""

    def checked(self) -> dict[str, str]:
        if self.fault:
            raise ValueError(self.fault)
        return self.cells


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]
    """Each column's name (in lower case, with _ for spaces), and its heading as it was typed."""
    rows: list[Row]

    def with_columns(
        self, added: Mapping[str, Mapping[int, object]]
    ) -> tuple[list[str], list[list[object]]]:
        """The header and rows for `write_table`, with more columns, whose cells are by line.

        The table's own columns all stay, so a new one whose name is taken gets a number.
        """
        header = list(self.columns.values())
        for name in added:
            numbered = (name, *(f"{name}_{n}" for n in range(2, len(self.columns) + 2)))
            header.append(next(each for each in numbered if each not in self.columns))
        return header, [
            [
                *(row.cells.get(name, "") for name in self.columns),
                *(cells.get(row.line) for cells in added.values()),
            ]
            for row in self.rows
        ]


def read_table(path: str | Path, required: Required) -> Table:
    """What lies below the first line that names the `required` columns."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise SignloomError(
            f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV."
        )
    if suffix in WORKBOOK_SUFFIXES:
        return _name_cells(path, _workbook_lines(path, required))
    if suffix in PARQUET_SUFFIXES:
        return _parquet_table(path, required)
    return table_in_text(path, read_text(path), required)


def read_rows(path: str | Path, required: Required) -> list[Row]:
    return read_table(path, required).rows


def table_in_text(path: Path, text: str, required: Required) -> Table:
    lines = physical_lines(path, text)
    if text.lstrip().startswith(("{", "[{")) or path.suffix.lower() in JSON_SUFFIXES:
        return _json_table(path, lines, required)
    if not (found := find_header(lines, required)):
        raise _no_header(path, required, next((line.strip() for line in lines if line.strip()), ""))
    index, separator = found
    if separator == "\t" and separator not in lines[index] and path.suffix.lower() == ".csv":
        separator = ","  # A single column has no separator to find, but CSV's quotes apply.
    split = split_lines(path, lines[index:], index, separator)
    return _name_cells(path, split, set(cut_sentences(lines, split, separator)))


def read_unnamed_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows of a text table that has no header."""
    lines = physical_lines(path, read_text(path))
    separator = max(
        reversed(SEPARATORS),
        key=lambda mark: sum(line.count(mark) >= len(columns) - 1 for line in lines),
    )
    split = split_lines(path, lines, 0, separator) if lines else []
    # Without a header there is no telling which cell a short row lacks.
    short = {line for line, cells in split if len(cells) < len(columns)}
    fault = f"the row does not have the cells {'|'.join(columns)}"
    rows = _name_cells(path, [(0, list(columns)), *split]).rows
    return [row._replace(fault=fault) if row.line in short else row for row in rows]


def physical_lines(path: Path, text: str) -> list[str]:
    _check_length(path, max(text.count("\n"), text.count("\r")) - 1)
    return io.StringIO(text, newline="").readlines()


def find_header(lines: list[str], required: Required) -> tuple[int, str] | None:
    """The index of the header among the lines, and its separator."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            if _has(_names(line.replace('"', "").split(separator)), required):
                return index, separator
    return None


def _names(cells: Iterable[str]) -> list[str]:
    return ["_".join(cell.lower().split()) for cell in cells]


def _has(names: Collection[str], required: Required) -> bool:
    return all(any(name in names for name in _choices(each)) for each in required)


def _choices(column: str | tuple[str, ...]) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _listed(required: Required) -> str:
    return ", ".join(_choices(column)[0] for column in required)


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise SignloomError(f"{path} has {rows:,} rows; the limit is {MAX_ROWS:,}. Split it.")


def _no_header(path: Path, required: Required, first_line: str) -> SignloomError:
    found = f"It starts with {first_line[:120]!r}" if first_line else "It is empty"
    return SignloomError(
        f"{path} has no header row that names the columns {_listed(required)}. {found}."
    )


def _name_cells(path: Path, lines: Lines, cut: Collection[int] = ()) -> Table:
    """`lines` start with the header. Those in `cut` have a sentence spread over several cells."""
    headings = [_unprotect(cell.strip()) for cell in lines[0][1]]
    header = _names(lines[0][1])
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SignloomError(f"{path} has two columns named {twice[0]!r}. Rename one of them.")
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    filled = [(line, cells) for line, cells in lines[1:] if "".join(cells).strip()]
    # Some programs end every row but the header with a separator.
    width = max(len(header), min((len(cells) for _, cells in filled), default=0))
    rows = []
    for line, cells in filled:
        if _names(cells[:1]) == header[:1] and _names(cells) == header and header[1:]:
            continue  # Tables that were joined end to end.
        values = [_unprotect(cell.strip()) for cell in cells] + [""] * (len(header) - len(cells))
        fault = ""
        if len(cells) > width or any(values[len(header) :]):
            fault = f"the row has {len(cells)} cells and the header {len(header)}; {_QUOTE_IT}"
        elif line in cut:
            fault = (
                f"the row fills more cells than others, as if a sentence were cut in two; "
                f"{_QUOTE_IT}, or give every row all {len(header)} cells"
            )
        rows.append(Row(line, dict(zip(names, values, strict=False)), fault))
    return Table(dict(zip(names, headings, strict=True)), rows)


def _json_table(path: Path, lines: list[str], required: Required) -> Table:
    columns: dict[str, str] = {}
    rows = []
    blank = {name: "" for name in required if isinstance(name, str)}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as they were typed.
            record = json.loads(line, parse_int=str, parse_float=str)
            names = _names(record.keys())
            cells = dict(zip(names, map(cell_text, record.values()), strict=True))
            "".join([*cells, *cells.values()]).encode()  # JSON can spell half a character.
        except ValueError, AttributeError, RecursionError:
            rows.append(Row(number, blank, "the line is not a JSON object"))
        else:
            rows.append(Row(number, blank | cells, _nesting(names, record.values(), required)))
            columns |= zip(names, record, strict=True)
    if not _has(columns, required):
        raise SignloomError(
            f"{path} has no line that is a JSON object with the keys {_listed(required)}. "
            "Write one object on each line."
        )
    return Table(columns, rows)


def _nesting(names: Iterable[str], values: Iterable[object], required: Required) -> str:
    """A row's fault, if its text or a required cell is an object. Other columns may hold any."""
    read = {"text", *(name for column in required for name in _choices(column))}
    for name, value in zip(names, values, strict=True):
        items = value if isinstance(value, list) else [value]
        # Parquet gives a map as a list of pairs.
        if name in read and any(isinstance(item, dict | tuple) for item in items):
            return f"the {name} is a nested object; give it as plain text"
    return ""


def _workbook_lines(path: Path, required: Required) -> Lines:
    sheets = dict(read_sheets(path))
    tables = {}
    for name, lines in sheets.items():
        for index, (_, cells) in enumerate(lines[:MAX_TITLE_LINES]):
            if _has(_names(cells), required):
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


def _parquet_table(path: Path, required: Required) -> Table:
    """Lines are numbered as in a spreadsheet, where the first row is line 2."""
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(read_bytes(path)))
        header, stored = file.schema_arrow.names, file.metadata
        if not _has(_names(header), required):
            raise _no_header(path, required, ", ".join(header))
        _check_length(path, stored.num_rows)
        groups = map(stored.row_group, range(stored.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        records = list(zip(*(column.to_pylist() for column in file.read().columns), strict=True))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise SignloomError(f"{path} cannot be read as Parquet ({error}).") from None
    # No spreadsheet opens this format, so a leading apostrophe is the cell's own.
    cells = ([_protect(cell_text(value)) for value in record] for record in records)
    table = _name_cells(path, list(enumerate([header, *cells], 1)))
    faults = [_nesting(table.columns, record, required) for record in records]
    return Table(table.columns, [row._replace(fault=faults[row.line - 2]) for row in table.rows])


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise UsageError(
            f"The name of the table must end in {', '.join(WRITTEN_SUFFIXES)}, unlike {path}."
        )


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write atomically, in the format that the name ends in, or else CSV. None is an empty cell."""
    path, rows = Path(path), list(rows)
    match path.suffix.lower():
        case ".jsonl":
            records = (dict(zip(header, row, strict=True)) for row in rows)
            write_text(path, "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records))
        case ".parquet":
            import pyarrow
            from pyarrow import parquet

            columns = [[row[index] for row in rows] for index in range(len(header))]
            with atomic(path) as partial:
                parquet.write_table(pyarrow.table(columns, names=list(header)), partial)
        case suffix:
            write_text(path, csv_text(header, rows, tabs=suffix == ".tsv"))


def csv_text(header: Sequence[str], rows: Sequence[Sequence[object]], tabs: bool = False) -> str:
    """CSV in which a spreadsheet takes no cell for a formula."""
    # A quoted header shows for certain that the quotes below are not a person's punctuation.
    quote_all = tabs or any(isinstance(cell, str) and "\n" in cell for row in rows for cell in row)
    text = io.StringIO(newline="")
    writer = csv.writer(
        text,
        delimiter="\t" if tabs else ",",
        quoting=csv.QUOTE_NONNUMERIC if quote_all else csv.QUOTE_MINIMAL,
    )
    writer.writerows(map(_protect, row) for row in (header, *rows))
    return text.getvalue()


def _protect[Cell](cell: Cell) -> Cell | str:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
