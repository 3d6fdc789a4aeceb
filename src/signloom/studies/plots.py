"""The report's pictures."""

import io
import textwrap
import warnings
from collections import Counter
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from signloom.evaluation.metrics import METRICS
from signloom.progress import counted
from signloom.studies import parts
from signloom.studies.findings import Findings

COLOURS = (  # A grey for the baseline, then colours from Paul Tol's schemes.
    *("#8a94a0", "#66ccee", "#ccbb44", "#4477aa", "#228833", "#ee6677"),
    *("#aa3377", "#332288", "#ee7733", "#44aa99", "#882255", "#999933"),
)
Group = tuple[str, list[str], parts.Part]
"""The label, folds and clips of some bars that stand together."""
INK = "#22282f"
MOST_SIGNERS = 10
MOST_LABELLED_BARS = 42
STYLE: Any = {
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "svg.fonttype": "none",
    "svg.hashsalt": "signloom",
    "font.size": 10,
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#aab2bb",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 7,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
}
CURVE_TITLES = {
    "train_translation": "Training loss (translation)",
    "dev_chrf": "Dev chrF",
    "dev_bleu4": "Dev BLEU-4",
    "dev_loss": "Dev loss",
    "dev_wer": "Dev gloss WER",
}


@matplotlib.rc_context(STYLE)
def by_signer(findings: Findings, data: str) -> Figure:
    """`data` names the corpus, as the picture will be seen without its report."""
    groups, conditions = _signer_groups(findings), findings.conditions
    figure = Figure((10, 4.6))
    axes, width = figure.subplots(), min(0.84 / len(conditions), 0.5)
    for place, (_, folds, part) in enumerate(groups):
        for index, condition in enumerate(conditions):
            values = findings.headline(findings.statistics.scores(condition, folds, part))
            if not values:
                continue
            x = place + (index - (len(conditions) - 1) / 2) * width
            axes.bar(x, fmean(values), 0.92 * width, color=_colour(findings, condition))
            if len(values) > 1:
                axes.plot([x] * len(values), values, "o", color=INK, markersize=2.5, alpha=0.7)
            if (bars := len(groups) * len(conditions)) <= MOST_LABELLED_BARS:
                axes.annotate(
                    f"{fmean(values):.{1 if bars <= 24 else 0}f}",
                    (x, max(values)),
                    xytext=(0, 4),
                    textcoords="offset points",
                    ha="center",
                    fontsize=9 if bars <= 24 else 8,
                )
    if groups[0][2] is parts.seen_signer:
        axes.axvspan(-0.5, 0.5, color="#f1f3f6", zorder=0)
    axes.set_xticks(range(len(groups)), [label for label, *_ in groups])
    axes.set(xlim=(-0.5, len(groups) - 0.5), ylim=(0, 1.06 * max(axes.get_ylim()[1], 1)))
    seeds = len({seed for *_, seed in findings.statistics.outcomes})
    about = f"Bars are means, and dots are the {seeds} seeds." if seeds > 1 else "One seed."
    axes.set_title(f"{data}. {about}", loc="left", fontsize=9.5, color="#5b6570")
    title = f"{METRICS[findings.design.metric]} by signer"
    axes.annotate(
        title, (0, 1), (0, 24), "axes fraction", "offset points", fontsize=13, fontweight="bold"
    )
    _legend(figure, findings)
    return figure


def _signer_groups(findings: Findings) -> list[Group]:
    statistics, folds = findings.statistics, findings.statistics.folds
    groups: list[Group] = []
    sizes = Counter(
        (fold, clip.signer, clip.seen_signer)
        for fold in folds
        for clip in statistics.clips[fold]
        if parts.tested(clip)
    )
    has_both = all(statistics.count(folds, p) for p in (parts.seen_signer, parts.unseen_signer))
    if has_both:
        clips = statistics.count(folds, parts.seen_signer)
        groups.append((f"Signers in training\n{clips} new clips", folds, parts.seen_signer))
    if sum(seen is False for *_, seen in sizes) > 1:
        clips = statistics.count(folds, parts.unseen_signer)
        groups.append((f"All unseen\n{clips} clips", folds, parts.unseen_signer))
    largest = dict(sizes.most_common(MOST_SIGNERS))
    for fold, signer, seen in (key for key in sizes if key in largest):
        repeated = sum(other == signer for _, other, _ in sizes) > 1
        name = (signer or "No signer named") + f" ({fold})" * repeated
        standing = {True: "seen, ", False: "unseen, ", None: ""}[seen]
        lines = [*textwrap.wrap(name, 110 // (len(largest) + 2), max_lines=2, placeholder="…")]
        size = standing + counted(sizes[fold, signer, seen], "clip")
        lines += size.split(", ") if len(largest) > 5 else [size]
        groups.append(("\n".join(lines), [fold], parts.tested_on(signer)))
    return groups


@matplotlib.rc_context(STYLE)
def learning_curves(findings: Findings) -> Figure:
    outcomes = findings.statistics.outcomes.values()
    recorded = {name for outcome in outcomes for check in outcome.curves for name in check}
    names = [name for name in CURVE_TITLES if name in recorded] or ["train_translation"]
    figure = Figure((10, 3.8))
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        for outcome in outcomes:
            checks = [check for check in outcome.curves if name in check]
            axes.plot(
                [check["step"] for check in checks],
                [check[name] for check in checks],
                ".-",
                color=_colour(findings, outcome.condition),
                linewidth=1.2,
                markersize=3,
                alpha=0.8,
            )
        axes.set_title(CURVE_TITLES[name], loc="left", fontsize=10)
        axes.set_xlabel("Step")
    _legend(figure, findings)
    return figure


@matplotlib.rc_context(STYLE)
def picture(figure: Figure, form: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # The browser draws an SVG's text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=form, dpi=160, metadata={"Date": None})
    return buffer.getvalue()


def _colour(findings: Findings, condition: str) -> str:
    if len(findings.design.conditions) == 1:
        return COLOURS[3]
    return COLOURS[list(findings.design.conditions).index(condition) % len(COLOURS)]


def _legend(figure: Figure, findings: Findings) -> None:
    names = findings.conditions
    handles = [Patch(color=_colour(findings, name)) for name in names]
    labels = [findings.design.label(name) for name in names]
    columns = len(names) if sum(map(len, labels)) + 5 * len(names) <= 115 else 3
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, handlelength=1)
