"""The results in Markdown: each row as it is measured, then growth, then the goals."""

from collections import defaultdict

_sizes = defaultdict(list)
_goals = []


def start():
    _heading("Case", "Input", "Interface", "Seconds", "CPU seconds", "Peak MB")


def row(case, size, interface, cost):
    """A case's second row for an interface must be for ten times the input of its first."""
    _sizes[case, interface].append(cost)
    figures = zip(cost, (".3f", ".2f", ".0f"), strict=True)
    _line(case, size, interface, *("" if x is None else format(x, form) for x, form in figures))
    return cost


def goal(name, figure, aim):
    _goals.append((name, figure, aim))


def finish():
    if pairs := {key: costs for key, costs in _sizes.items() if len(costs) == 2}:
        growth = "Time (goal: 9.5×)", "CPU time", "Memory (goal: 1.25×)"
        _heading("Ten times the input", "Interface", *growth)
        for key, (small, large) in pairs.items():
            _line(*key, *(f"{b / a:.2f}×" if a else "" for a, b in zip(small, large, strict=True)))
    if _goals:
        _heading("Measure", "Figure", "Goal")
        for cells in _goals:
            _line(*cells)


def _heading(*titles):
    print()
    _line(*titles)
    print("|---" * len(titles) + "|")


def _line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
