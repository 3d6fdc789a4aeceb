"""Results on standard output. Names and sentences in them cannot steer the terminal."""

import json

from signloom.progress import CONTROLS, one_line, printable


def show(text: object = "") -> None:
    print(printable(text), flush=True)


def show_row(*cells: object) -> None:
    """Exactly one line, with tabs between the cells."""
    print(*map(one_line, cells), sep="\t", flush=True)


def print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=1)
    print(CONTROLS.sub(lambda c: c[0] if c[0] == "\n" else f"\\u{ord(c[0]):04x}", text))
