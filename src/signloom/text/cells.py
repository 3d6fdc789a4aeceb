"""CSV in which a spreadsheet takes no cell for a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from signloom.files import atomic

# A spreadsheet runs such a cell as a formula unless an apostrophe leads it. Cells that have
# apostrophes there already get one more, so that reading can always take one off.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write atomically, in UTF-8; with tabs if the name ends in .tsv. None is an empty cell."""
    path = Path(path)
    tabs = path.suffix.lower() == ".tsv"
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        # Between tabs, only a quoted header shows for certain that quotes are not punctuation.
        writer = (
            csv.writer(file, "excel-tab", quoting=csv.QUOTE_NONNUMERIC)
            if tabs
            else csv.writer(file)
        )
        writer.writerow(map(_protect, header))
        writer.writerows(map(_protect, row) for row in rows)


def _protect(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
