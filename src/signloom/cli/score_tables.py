"""Scores, comparisons and a judge's opinion as plain text on standard output."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from signloom.cli.output import print_table, show_row
from signloom.evaluation.metrics import METRICS
from signloom.evaluation.scores import Scores
from signloom.evaluation.significance import Comparison, verdict

if TYPE_CHECKING:
    from signloom.evaluation.judge import Judgement, Opinion, Preference


def print_scores(title: str, scores: Scores) -> None:
    rows = [
        [name, f"{getattr(scores, metric):6.2f}", _range(*scores.intervals[metric])]
        for metric, name in METRICS.items()
    ]
    show_row(title)
    print_table([["", " score", "95% interval"], *rows])


def print_score_rows(heading: str, scores: Mapping[str, Scores]) -> None:
    """One row for each signer or other part of a test set, with the interval of BLEU-4."""
    rows = [
        [
            label,
            *(f"{getattr(each, metric):6.2f}" for metric in METRICS),
            _range(*each.intervals["bleu4"]),
        ]
        for label, each in scores.items()
    ]
    print_table([[heading, *METRICS.values(), "BLEU-4, 95% interval"], *rows])


def print_signature(scores: Scores) -> None:
    print("\n".join(scores.signature.split()))


def print_comparison(baseline: str, comparison: Mapping[str, Comparison]) -> None:
    rows = [
        [
            METRICS[metric],
            f"{each.difference:+6.2f}",
            _range(each.low, each.high, "+.2f"),
            f"{each.p_value:.3f}",
            verdict(each.difference, each.within_noise),
        ]
        for metric, each in comparison.items()
    ]
    show_row(f"Against {baseline}")
    print_table([["", "change", "95% interval", "p", ""], *rows])


def print_judgement(judgement: Judgement) -> None:
    lines = {
        "fidelity": ("fidelity, 0 to 10", ".2f"),
        "language_quality": ("language quality, 0 to 10", ".2f"),
        "fluent_but_wrong": ("fluent but wrong", ".1%"),
    }
    _print_opinion("Marks", judgement, lines)


def print_preference(preference: Preference) -> None:
    """`first` is taken for the baseline."""
    lines = {
        "second": ("this one is better", ".1%"),
        "first": ("the baseline is better", ".1%"),
        "tie": ("tie", ".1%"),
    }
    _print_opinion("Preference", preference, lines)
    if preference.first is not None and preference.second is not None:
        overall = verdict(preference.second - preference.first, preference.within_noise)
        print(f"Overall: {overall}. Ties from order alone: {preference.changed_with_order}")


def _print_opinion(title: str, opinion: Opinion, lines: dict[str, tuple[str, str]]) -> None:
    print(f"{title} by {opinion.judge}: {opinion.judged} judged, {opinion.failed} failed")
    if opinion.judged:
        print_table(
            [
                [
                    label,
                    format(getattr(opinion, name), form),
                    _range(*opinion.intervals[name], form),
                ]
                for name, (label, form) in lines.items()
            ]
        )


def _range(low: float, high: float, form: str = ".2f") -> str:
    return f"{low:{form}} to {high:{form}}"
