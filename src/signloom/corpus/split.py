"""Which clips train a model, which tune it and which test it.

The choice depends on the clips and the options alone, so every command arrives at the same one.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from signloom.corpus.clip import Clip, Corpus, SplitName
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

    @property
    def parts(self) -> dict[SplitName, list[Clip]]:
        return {"train": self.train, "dev": self.dev, "test": self.test}


def choose_split(corpus: Corpus, options: SplitOptions) -> Split:
    """From the options, else from the split column, else by signer, else at random.

    Each part keeps the order of the table.
    """
    clips = corpus.clips
    if not clips:
        cause = f" The first problem is on {corpus.problems[0]}." if corpus.problems else ""
        raise SignloomError(f"{corpus.path} holds no usable clip.{cause}")
    if options.no_holdout:
        return Split(list(clips), [], [], "Every clip is used for training, as asked.")
    if options.test_signers or options.dev_signers:
        _check_signers(corpus, options)
        return _by_signer(clips, options, "The split follows the signers that you named.")
    if any(clip.split for clip in clips):
        return _by_column(clips)
    if len(signers_of(clips)) >= SIGNERS_FOR_TEST:
        reason = "The table has no split, so the test clips are those of one held-out signer."
        return _by_signer(clips, _spare_signers(clips), reason)
    return _at_random(clips)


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


def _by_signer(clips: list[Clip], options: SplitOptions, reason: str) -> Split:
    test = [clip for clip in clips if clip.signer in options.test_signers]
    dev = [clip for clip in clips if clip.signer in options.dev_signers]
    held_out = {*options.test_signers, *options.dev_signers}
    train = [clip for clip in clips if clip.signer not in held_out]
    return _with_dev(Split(train, dev, test, reason))


def _by_column(clips: list[Clip]) -> Split:
    reason = "The split is that of the table's split column."
    if blank := sum(clip.split is None for clip in clips):
        reason += f" Training also takes the {counted(blank, 'clip')} with no split."
    train, dev, test = (
        [clip for clip in clips if (clip.split or "train") == name]
        for name in ("train", "dev", "test")
    )
    return _with_dev(Split(train, dev, test, reason))


def _at_random(clips: list[Clip]) -> Split:
    train, test = _draw(clips)
    if not test:
        return Split(train, [], [], "There are too few clips to hold any out.")
    reason = "The table has no split and fewer than three signers, so test is drawn at random."
    return _with_dev(Split(train, [], test, reason))


def _with_dev(split: Split) -> Split:
    if split.dev:
        return split
    train, dev = _draw(split.train)
    drawn = " Dev is drawn at random from the training clips." if dev else ""
    return Split(train, dev, split.test, split.reason + drawn)


def _draw(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """What is left and what is drawn. Rows that share their footage stay on one side."""
    shuffled = sorted(clips, key=lambda clip: digest(clip.id))
    sources = list(dict.fromkeys(clip.source for clip in shuffled))
    if len(sources) < MIN_CLIPS_TO_DRAW:
        return list(clips), []
    drawn = set(sources[: min(round(HELD_OUT_SHARE * len(sources)), MAX_DRAWN_CLIPS)])
    return (
        [clip for clip in clips if clip.source not in drawn],
        [clip for clip in clips if clip.source in drawn],
    )
