"""Which clips train a model, which tune it and which test it.

The choice depends on the clips and the options alone, so every command arrives at the same one.
Rows that show the same footage are always in the same part.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from signloom.corpus import footage
from signloom.corpus.clip import PARTS, Clip, Corpus, Extra, SplitName
from signloom.errors import SignloomError, UsageError
from signloom.files import digest
from signloom.progress import counted
from signloom.text.normalise import clean

SIGNERS_FOR_TEST = 3
SIGNERS_FOR_DEV = 6
"""From this many signers on, one more can be spared for dev."""
HELD_OUT_SHARE = 0.1
MIN_CLIPS_TO_DRAW = 20
MAX_DRAWN_CLIPS = 500
DEFAULT_FEWEST_DEV = 30
"""The default recipe's `fewest_dev_clips`, for commands that take no recipe."""

type _Parts = dict[str, SplitName]
"""By the clip's id."""


@dataclass(frozen=True)
class SplitOptions:
    test_signers: tuple[str, ...] = ()
    dev_signers: tuple[str, ...] = ()
    no_holdout: bool = False

    def __post_init__(self) -> None:
        if self.no_holdout and (self.test_signers or self.dev_signers):
            raise UsageError("--no-holdout trains on every signer; drop it or the named signers.")
        if both := sorted(set(self.test_signers) & set(self.dev_signers)):
            raise UsageError(f"{', '.join(both)} cannot be both a test signer and a dev signer.")

    @classmethod
    def of(
        cls,
        test_signers: Sequence[str] | None = None,
        dev_signers: Sequence[str] | None = None,
        no_holdout: bool = False,
    ) -> Self:
        return cls(_names(test_signers), _names(dev_signers), no_holdout)


def _names(signers: Sequence[str] | None) -> tuple[str, ...]:
    listed = [signers] if isinstance(signers, str) else signers or ()
    return tuple(sorted({clean(str(signer)) for signer in listed}))


@dataclass(frozen=True)
class Split:
    train: list[Clip]
    dev: list[Clip]
    test: list[Clip]
    reason: str
    """How the split was chosen, in a sentence or two."""
    extra: Extra = field(default_factory=Extra)

    @property
    def parts(self) -> dict[SplitName, list[Clip]]:
        return {"train": self.train, "dev": self.dev, "test": self.test}


def choose_split(corpus: Corpus, options: SplitOptions, fewest_dev: int = 0) -> Split:
    """From the options, else from the split column, else by signer, else at random.

    Each part keeps the order of the table. No dev is drawn that has under `fewest_dev` clips.
    """
    clips = corpus.clips
    if not clips:
        cause = f" The first problem is on {corpus.problems[0]}." if corpus.problems else ""
        raise SignloomError(f"{corpus.path} holds no usable clip.{cause}")
    if options.no_holdout:
        return Split(list(clips), [], [], "Every clip is used for training, as asked.")
    named = options.test_signers or options.dev_signers
    if named:
        _check_signers(corpus, options)
    groups = footage.grouped(clips)
    parts: _Parts
    if named:
        parts, reason = _by_signer(clips, options), "The split follows the signers that you named."
    elif any(clip.split for clip in clips):
        parts = {clip.id: clip.split or "train" for clip in clips}
        reason = "The split is that of the table's split column."
        if blank := sum(clip.split is None for clip in clips):
            reason += f" Training also takes the {counted(blank, 'clip')} with no split."
    elif len(signers_of(clips)) >= SIGNERS_FOR_TEST:
        parts = _by_signer(clips, _spare_signers(clips))
        reason = "The table has no split, so the test clips are those of one held-out signer."
    elif drawn := _draw(groups):
        parts = {clip.id: "test" if clip.id in drawn else "train" for clip in clips}
        reason = "The table has no split and fewer than three signers, so test is drawn at random."
    else:
        return Split(list(clips), [], [], "There are too few clips to hold any out.")
    reason += _keep_together(groups, parts)
    if "dev" not in parts.values():
        drawn = _draw([group for group in groups if parts[group[0].id] == "train"])
        if drawn and len(drawn) >= fewest_dev:
            parts |= dict.fromkeys(drawn, "dev")
            reason += " Dev is drawn at random from the training clips."
    train, dev, test = ([clip for clip in clips if parts[clip.id] == name] for name in PARTS)
    return Split(train, dev, test, reason)


def signers_of(clips: Iterable[Clip]) -> list[str]:
    return sorted({clip.signer for clip in clips if clip.signer})


def _check_signers(corpus: Corpus, options: SplitOptions) -> None:
    known, named = signers_of(corpus.clips), {*options.test_signers, *options.dev_signers}
    if unknown := sorted(named - set(known)):
        choice = f"Its signers are {', '.join(known)}" if known else "It names no signers"
        raise UsageError(f"{corpus.path} has no signer {', '.join(unknown)}. {choice}.")
    if all(clip.signer in named for clip in corpus.clips):
        raise UsageError(f"Holding out {', '.join(known)} leaves no clip to train on.")


def _spare_signers(clips: list[Clip]) -> SplitOptions:
    """The signers nearest to a tenth of the corpus: enough clips to score, few enough to spare."""
    counts = Counter(clip.signer for clip in clips if clip.signer)
    wanted = HELD_OUT_SHARE * len(clips)
    ranked = sorted(counts, key=lambda signer: (abs(math.log(counts[signer] / wanted)), signer))
    return SplitOptions((ranked[0],), (ranked[1],) if len(ranked) >= SIGNERS_FOR_DEV else ())


def _by_signer(clips: list[Clip], options: SplitOptions) -> _Parts:
    held_out: dict[str | None, SplitName] = {
        **dict.fromkeys(options.dev_signers, "dev"),
        **dict.fromkeys(options.test_signers, "test"),
    }
    return {clip.id: held_out.get(clip.signer, "train") for clip in clips}


def _keep_together(groups: list[list[Clip]], parts: _Parts) -> str:
    """Move each group to its earliest part, as learnt footage cannot test, and say what moved."""
    moved = defaultdict(list)
    for group in groups:
        first = min((parts[clip.id] for clip in group), key=PARTS.index)
        for clip in group:
            if parts[clip.id] != first:
                moved[parts[clip.id], first].append(clip.line)
                parts[clip.id] = first
    return "".join(
        f" {new.capitalize()} also takes {counted(len(lines), f'{old} clip')} whose footage it has "
        f"already, the first on line {min(lines)}."
        for (old, new), lines in sorted(moved.items())
    )


def _draw(groups: list[list[Clip]]) -> set[str]:
    """The clips' ids in a tenth of the groups. None is drawn that has over a tenth of the clips."""
    if len(groups) < MIN_CLIPS_TO_DRAW:
        return set()
    most_clips = HELD_OUT_SHARE * sum(map(len, groups))
    small = [group for group in groups if len(group) <= most_clips]
    small.sort(key=lambda group: min(digest(clip.id) for clip in group))
    count = min(round(HELD_OUT_SHARE * len(groups)), MAX_DRAWN_CLIPS)
    return {clip.id for group in small[:count] for clip in group}
