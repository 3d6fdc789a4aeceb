"""A table of the report, and its forms as CSV, Markdown and LaTeX. Every cell stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

from signloom.text.tables import csv_text

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # They would join the row's \\.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
LONGEST_UNWRAPPED = 40


@dataclass(frozen=True)
class Number:
    value: float
    form: str = ".2f"
    spread: float | None = None
    """The standard deviation over seeds."""

    @classmethod
    def over_seeds(cls, values: Sequence[float]) -> Self:
        return cls(fmean(values), spread=stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return format(self.value, self.form) + (
            "" if self.spread is None else f" ± {self.spread:.2f}"
        )


type Cell = str | Number | None
type Row = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    rows: list[Row]

    @property
    def header(self) -> list[str]:
        """A column with nothing in it is left out."""
        columns = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in columns if any(c is not None for c in self._column(column))]

    @property
    def texts(self) -> list[list[str]]:
        header = self.header
        return [["–" if row.get(c) is None else str(row[c]) for c in header] for row in self.rows]

    @property
    def numeric_columns(self) -> set[str]:
        return {name for row in self.rows for name, cell in row.items() if isinstance(cell, Number)}

    def csv(self) -> str:
        """Numbers stay numbers, so a spread gets a column of its own."""
        columns: dict[str, list[object]] = {}
        for name in self.header:
            cells = self._column(name)
            columns[name] = [round(c.value, 4) if isinstance(c, Number) else c for c in cells]
            spreads = [cell.spread if isinstance(cell, Number) else None for cell in cells]
            if any(spread is not None for spread in spreads):
                columns[f"{name} SD"] = [spread and round(spread, 4) for spread in spreads]
        return csv_text(list(columns), list(zip(*columns.values(), strict=True)))

    def markdown(self) -> str:
        header, *rows = ([*map(markdown_text, row)] for row in [self.header, *self.texts])
        rule = ["---:" if column in self.numeric_columns else "---" for column in self.header]
        lines = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
        return f"## {markdown_text(self.title)}\n\n{lines}\n{markdown_text(self.note)}\n"

    def latex(self) -> str:
        """It needs the packages booktabs and adjustbox."""
        header, *rows = (
            " & ".join(map(_latex, row)) + r" \\" for row in [self.header, *self.texts]
        )
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.title)}. {_latex(self.note)}}}",
            r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.8\textheight}",
            rf"\begin{{tabular}}{{{''.join(map(self._latex_column, self.header))}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            *(r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"

    def _latex_column(self, column: str) -> str:
        if column in self.numeric_columns:
            return "r"
        longest = max(len(str(cell)) for cell in self._column(column))
        return "p{5cm}" if longest > LONGEST_UNWRAPPED else "l"

    def _column(self, column: str) -> list[Cell]:
        return [row.get(column) for row in self.rows]


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]|:(?=\S)", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
