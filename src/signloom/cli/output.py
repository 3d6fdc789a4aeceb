"""Results on standard output. Names and sentences in them cannot steer the terminal."""

import json
from collections.abc import Sequence

from signloom.progress import CONTROLS, one_line, printable


def show(text: object = "") -> None:
    print(printable(text), flush=True)


def show_row(*cells: object) -> None:
    """Exactly one line, with tabs between the cells."""
    print(*map(one_line, cells), sep="\t", flush=True)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table. No cell is cut short or read as markup, however narrow the terminal."""
    from rich.cells import cell_len, set_cell_size

    rows = [[*map(one_line, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() for row in rows]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    show("\n".join(aligned(rows)))


def print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=1)
    print(CONTROLS.sub(lambda c: c[0] if c[0] == "\n" else f"\\u{ord(c[0]):04x}", text))
