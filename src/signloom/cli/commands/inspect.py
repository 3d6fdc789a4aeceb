import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from itertools import islice
from typing import TYPE_CHECKING

from typer import Exit

from signloom.cli import options
from signloom.cli.output import aligned, print_json, show
from signloom.progress import counted, one_line

if TYPE_CHECKING:
    from signloom.corpus.clip import Problem
    from signloom.corpus.inspection import Inspection

MAX_KINDS_SHOWN = 4
MAX_ALIKE_SHOWN = 10
_PARTICULARS = re.compile(r"^.*?(: | has )|'[^']*'|\d+")
"""The file, values and numbers in a problem's message."""


def command(
    corpus: options.CorpusPath,
    test_signers: options.TestSigners = None,
    dev_signers: options.DevSigners = None,
    no_holdout: options.NoHoldout = False,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    json: options.Json = False,
) -> None:
    """Show what a corpus holds, how it splits and which rows have problems."""
    from signloom.corpus.inspection import inspect

    found = inspect(
        corpus,
        test_signers=test_signers,
        dev_signers=dev_signers,
        no_holdout=no_holdout,
        layout=layout,
        fps=fps,
    )
    if json:
        print_json(asdict(found))
    else:
        show(_report(found))
    raise Exit(1 if found.problems else 0)


def _report(found: Inspection) -> str:
    """Problems come first, so that thousands of them do not push the rest off the screen."""
    from signloom.corpus.inspection import Figures

    columns = {"all": found, **found.by_split}
    figures = [
        [field.name.replace("_", " "), *(getattr(part, field.name) for part in columns.values())]
        for field in fields(Figures)
    ]
    signers = [[signer, *counts.values()] for signer, counts in found.by_signer.items()]
    sections = [
        _problems(found.problems),
        _table(["", *columns], figures),
        _table(["signer", *found.splits], signers) if signers else [],
        [
            *_media(found),
            f"Problems: {len(found.problems):,}" + (", listed above" if found.problems else ""),
        ],
        [found.split_reason, *found.expectations],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _table(header: list[str], rows: Sequence[Sequence[object]]) -> list[str]:
    lines = [header, *([_cell(value) for value in row] for row in rows)]
    return aligned([[name, *(f"{cell:>8}" for cell in cells)] for name, *cells in lines])


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value or "-")


def _kinds(clip_counts: dict[str, int]) -> str:
    kinds = [f"{kind} ({counted(clips, 'clip')})" for kind, clips in clip_counts.items()]
    if len(kinds) > MAX_KINDS_SHOWN:
        kinds[MAX_KINDS_SHOWN:] = [f"and {len(kinds) - MAX_KINDS_SHOWN:,} more"]
    return ", ".join(kinds) or "unknown"


def _media(found: Inspection) -> Iterator[str]:
    yield f"Media: {_kinds(found.kinds)}"
    yield f"Frame rate: {_kinds(found.frame_rates)}"
    if found.resolutions:
        yield f"Resolution: {_kinds(found.resolutions)}"
    if found.feature_dimensions:
        yield f"Features a frame: {found.feature_dimensions:,}"
    if hands := found.hands:
        shares = f"left {hands.left:.0%}, right {hands.right:.0%}, either {hands.either:.0%}"
        yield f"Hands found: {shares} of the sampled frames of {counted(hands.clips, 'clip')}"


def _problems(problems: list[Problem]) -> list[str]:
    """Rows with one cause, such as a missing folder, take a line or a few."""
    by_cause: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        cause = _PARTICULARS.sub("", problem.message)
        by_cause[cause][problem.message].append(problem.line)
    lines = []
    for messages in by_cause.values():
        for message, (first, *others) in islice(messages.items(), MAX_ALIKE_SHOWN):
            more = f" and {len(others):,} more" if others else ""
            lines.append(f"line {first}{more}: {one_line(message)}")
        if rest := sum(map(len, list(messages.values())[MAX_ALIKE_SHOWN:])):
            lines.append(f"... and {counted(rest, 'row')} like these; --json lists every one.")
    return lines
