"""An inspection as plain text."""

from collections.abc import Sequence
from dataclasses import fields

from signloom.corpus.inspection import Figures, Inspection
from signloom.corpus.survey import HandRates
from signloom.progress import counted

MAX_KINDS_SHOWN = 4


def render(found: Inspection) -> str:
    """Problems come first, so that thousands of them do not push the rest off the screen."""
    columns = {"all": found, **found.by_split}
    figures = [
        [field.name.replace("_", " "), *(getattr(part, field.name) for part in columns.values())]
        for field in fields(Figures)
    ]
    signers = [[signer, *counts.values()] for signer, counts in found.by_signer.items()]
    sections = [
        [str(problem) for problem in found.problems],
        _table(["", *columns], figures),
        _table(["signer", *found.splits], signers) if signers else [],
        [
            f"Resolution: {_kinds(found.resolutions)}",
            f"Frame rate: {_kinds(found.frame_rates)}",
            f"Hands found: {_hands(found.hands, found.clips)}",
            f"Problems: {len(found.problems):,}" + (", listed above" if found.problems else ""),
        ],
        [found.split_reason, *found.expectations],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _table(header: list[str], rows: Sequence[Sequence[object]]) -> list[str]:
    lines = [header, *([_cell(value) for value in row] for row in rows)]
    width = max(len(line[0]) for line in lines)
    return [name.ljust(width) + "".join(f"{cell:>10}" for cell in cells) for name, *cells in lines]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value or "-")


def _kinds(clip_counts: dict[str, int]) -> str:
    kinds = [f"{kind} ({counted(clips, 'clip')})" for kind, clips in clip_counts.items()]
    if len(kinds) > MAX_KINDS_SHOWN:
        kinds[MAX_KINDS_SHOWN:] = [f"and {len(kinds) - MAX_KINDS_SHOWN:,} more"]
    return ", ".join(kinds) or "unknown"


def _hands(hands: HandRates | None, clips: int) -> str:
    if hands is None:
        return "unknown until `signloom extract` or `signloom train` has extracted poses"
    sample = f" (a sample of {counted(hands.clips, 'clip')})" if hands.clips < clips else ""
    shares = f"left {hands.left:.0%}, right {hands.right:.0%}, either {hands.either:.0%}"
    return f"{shares} of frames{sample}"
