"""The sheets of an xlsx workbook, as the text that their cells show."""

import datetime
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from signloom.errors import SignloomError
from signloom.text.reading import check_size, read_bytes
from signloom.text.separated import Lines

MAX_ROWS = 1_000_000
"""About as many as a sheet can have. Tables of every format share this limit."""


def read_sheets(path: Path) -> Iterator[tuple[str, Lines]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(_checked_workbook(path))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows = sheet.to_python(skip_empty_area=False)
            for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:  # Such as one signer beside many clips.
                    row[column : column + 1] = rows[top][column : column + 1]
            yield name, [(line, list(map(cell_text, row))) for line, row in enumerate(rows, 1)]
    except (zipfile.BadZipFile, zlib.error, CalamineError) as error:
        raise SignloomError(
            f"{path} cannot be opened as a workbook ({error}). Save it as xlsx or CSV, "
            "without a password."
        ) from None


def _checked_workbook(path: Path) -> io.BytesIO:
    """A copy within the limits, with errors such as #REF! as text: calamine reads them as empty."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as old, zipfile.ZipFile(copy, "w") as new:
        check_size(path, sum(entry.file_size for entry in old.infolist()))
        for name in old.namelist():
            content = old.read(name)
            if name.startswith("xl/worksheets/"):
                _check_area(path, content)
                content = re.sub(rb'(<c [^<>]*t=")e"', rb'\1str"', content)
            new.writestr(name, content)
    copy.seek(0)
    return copy


def _check_area(path: Path, sheet: bytes) -> None:
    """Calamine allocates every cell up to the farthest filled one."""
    rows = columns = 0
    for cell in re.finditer(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', sheet):
        rows, columns = max(rows, int(cell[2])), max(columns, 26 ** (len(cell[1]) - 1))
        if rows * columns > MAX_ROWS:
            raise SignloomError(
                f"{path} has a filled cell as far out as {(cell[1] + cell[2]).decode()}, which "
                "makes the sheet too large. Clear it, or save the table as CSV."
            )


def cell_text(value: object) -> str:
    """A typed value as a spreadsheet shows it. A list, as of glosses, has spaces between."""
    match value:
        case None:
            return ""
        case bytes():  # Some programs save Parquet's text as binary.
            return value.decode(errors="backslashreplace").strip()
        case list():
            return " ".join(map(cell_text, value))
        case dict():
            return json.dumps(value, ensure_ascii=False, default=cell_text)
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case datetime.timedelta():
            return str(value.total_seconds())
    return str(value).strip()
