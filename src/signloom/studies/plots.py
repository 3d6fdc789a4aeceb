"""The report's pictures."""

import io
import textwrap
import warnings
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from signloom.evaluation.metrics import METRICS
from signloom.progress import counted
from signloom.studies.results import Results, Subset, seen_signer, tested, tested_on, unseen_signer

COLOURS = (  # A grey for the baseline, then colours from Paul Tol's schemes.
    *("#8a94a0", "#66ccee", "#ccbb44", "#4477aa", "#228833", "#ee6677"),
    *("#aa3377", "#332288", "#ee7733", "#44aa99", "#882255", "#999933"),
)
INK = "#22282f"
MOST_SIGNERS = 10
MOST_LABELLED_BARS = 42
STYLE: Any = {
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "svg.hashsalt": "signloom",
    "svg.fonttype": "none",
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


@dataclass(frozen=True)
class BarGroup:
    name: str
    about: str
    scores: dict[str, list[float]]
    """For each condition that was run on these clips, the study's metric with each seed."""


def signer_groups(results: Results) -> list[BarGroup]:
    """The seen signers, all the unseen ones, and then the test signers with the most clips."""

    def group(name: str, standing: str, folds: list[str], subset: Subset) -> BarGroup:
        scores = {c: results.headline(results.scores(c, folds, subset)) for c in results.conditions}
        about = standing + counted(results.count(folds, subset), "clip")
        return BarGroup(name, about, {c: values for c, values in scores.items() if values})

    folds, groups = results.folds, []
    sizes = Counter(
        (fold, clip.signer, clip.seen_signer)
        for fold in folds
        for clip in results.clips[fold]
        if tested(clip)
    )
    if results.count(folds, seen_signer) and results.count(folds, unseen_signer):
        groups.append(group("Signers in training", "", folds, seen_signer))
    if sum(seen is False for *_, seen in sizes) > 1:
        groups.append(group("All unseen", "", folds, unseen_signer))
    largest = dict(sizes.most_common(MOST_SIGNERS))
    for fold, signer, seen in (key for key in sizes if key in largest):
        repeated = sum(other == signer for _, other, _ in sizes) > 1
        name = (signer or "No signer named") + (f" ({fold})" if repeated else "")
        standing = {True: "seen, ", False: "unseen, ", None: ""}[seen]
        groups.append(group(name, standing, [fold], tested_on(signer)))
    return [each for each in groups if each.scores]


def colours(results: Results) -> dict[str, str]:
    """A condition keeps its colour while others are still unfinished."""
    names = list(results.design.conditions)
    palette = COLOURS if len(names) > 1 else COLOURS[3:]
    return {name: palette[names.index(name) % len(palette)] for name in results.conditions}


@matplotlib.rc_context(STYLE)
def by_signer(results: Results, data: str) -> bytes:
    """A PNG. `data` names the corpus, as the picture will be seen without its report."""
    groups, conditions, colour = signer_groups(results), results.conditions, colours(results)
    figure = Figure((10, 4.6))
    axes, width = figure.subplots(), min(0.84 / len(conditions), 0.5)
    for place, group in enumerate(groups):
        for condition, values in group.scores.items():
            x = place + (conditions.index(condition) - (len(conditions) - 1) / 2) * width
            axes.bar(x, fmean(values), 0.92 * width, color=colour[condition])
            if len(values) > 1:
                axes.plot([x] * len(values), values, "o", color=INK, markersize=2.5, alpha=0.7)
            if (bars := len(groups) * len(conditions)) <= MOST_LABELLED_BARS:
                mean = f"{fmean(values):.{1 if bars <= 24 else 0}f}"
                axes.annotate(
                    mean, (x, max(values)), (0, 4), "data", "offset points", ha="center", fontsize=8
                )
    axes.set_xticks(range(len(groups)), [_tick(group, len(groups)) for group in groups])
    axes.set(xlim=(-0.5, len(groups) - 0.5), ylim=(0, 1.06 * max(axes.get_ylim()[1], 1)))
    seeds = len({seed for *_, seed in results.outcomes})
    about = f"Bars are means, and dots are the {seeds} seeds." if seeds > 1 else "One seed."
    axes.set_title(f"{data}. {about}", loc="left", fontsize=9.5, color="#5b6570")
    title = f"{METRICS[results.design.metric]} by signer"
    axes.annotate(
        title, (0, 1), (0, 24), "axes fraction", "offset points", fontsize=13, fontweight="bold"
    )
    labels = [results.design.label(name) for name in conditions]
    columns = len(labels) if sum(map(len, labels)) + 5 * len(labels) <= 115 else 3
    handles = [Patch(color=each) for each in colour.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, handlelength=1)
    return _saved(figure, "png")


def _tick(group: BarGroup, groups: int) -> str:
    lines = textwrap.wrap(group.name, max(110 // groups, 8), max_lines=3, placeholder="…")
    return "\n".join(lines + (group.about.split(", ") if groups > 6 else [group.about]))


@matplotlib.rc_context(STYLE)
def learning_curves(results: Results) -> dict[str, bytes]:
    """An SVG for each title. They are small, so that they can stand side by side or stack."""
    outcomes, colour, pictures = results.outcomes.values(), colours(results), {}
    recorded = {name for outcome in outcomes for check in outcome.curves for name in check}
    for name in [name for name in CURVE_TITLES if name in recorded]:
        figure = Figure((4.2, 2.8))
        axes = figure.subplots()
        for outcome in outcomes:
            checks = [check for check in outcome.curves if name in check]
            steps, values = [check["step"] for check in checks], [check[name] for check in checks]
            axes.plot(steps, values, ".-", color=colour[outcome.condition], lw=1.2, ms=3, alpha=0.8)
        axes.set_xlabel("Step")
        pictures[CURVE_TITLES[name]] = _saved(figure, "svg")
    return pictures


def _saved(figure: Figure, form: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # A name may be in a script that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            buffer, format=form, dpi=160, transparent=form == "svg", metadata={"Date": None}
        )
    return buffer.getvalue()
