"""What a corpus holds, what is wrong with it and what to expect of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from signloom.corpus import footage
from signloom.corpus.clip import Clip, Problem
from signloom.corpus.split import DEFAULT_FEWEST_DEV, Split, SplitOptions, choose_split, signers_of
from signloom.corpus.split_summary import Overlap, caveats, overlaps
from signloom.corpus.survey import HandRates, Media, Survey, survey
from signloom.corpus.table import read_corpus
from signloom.media.info import ASSUMED_FPS
from signloom.progress import counted, percent
from signloom.text.normalise import sentence_key
from signloom.text.words import text_statistics, words_of

FEW_SENTENCES = 1000
FEW_HANDS = 0.5
LONG_CLIP_S = 60
FAST_WORDS_A_SECOND = 10
MAX_WORDS_A_SECOND = 25
"""Real corpora are timed loosely, so a fast row only gets a note. Above this, it is a problem."""
_SHOWN_LINES = 3
_NOTHING = Split([], [], [], "No row describes a clip.")


@dataclass(frozen=True)
class Figures:
    """Of a whole corpus or of one part."""

    clips: int
    signers: int
    hours: float | None
    """Of the clips whose media gives a length; None if none does."""
    unique_sentences: int
    vocabulary: int
    singletons: int
    gloss_vocabulary: int


@dataclass(frozen=True)
class Repeat:
    """Rows that show the same footage."""

    lines: list[int]
    sentences: int
    """More than one means a clip with several translations."""


@dataclass(frozen=True)
class Inspection(Figures):
    splits: dict[str, int]
    """The number of clips in train, dev and test."""
    split_reason: str
    by_split: dict[str, Figures]
    by_signer: dict[str, dict[str, int]]
    """Each signer's number of clips in train, dev and test."""
    overlaps: list[Overlap]
    repeats: list[Repeat]
    kinds: dict[str, int]
    """The number of clips of each, the commonest first. Likewise the next two."""
    resolutions: dict[str, int]
    frame_rates: dict[str, int]
    feature_dimensions: int | None
    hands: HandRates | None
    problems: list[Problem]
    expectations: list[str]


def inspect(
    corpus: str | Path,
    *,
    test_signers: Sequence[str] | None = None,
    dev_signers: Sequence[str] | None = None,
    no_holdout: bool = False,
    layout: str | None = None,
    fps: float | None = None,
) -> Inspection:
    """Describe a table and its media. A row whose media is missing is both a clip and a problem."""
    options = SplitOptions.of(test_signers, dev_signers, no_holdout)
    table = read_corpus(corpus, layout, fps)
    clips = table.clips
    can_split = clips or not table.problems
    split = choose_split(table, options, DEFAULT_FEWEST_DEV) if can_split else _NOTHING
    found, repeats = survey(clips), _repeats(clips)
    media = found.media.values()
    sizes = Counter(f"{m.info.width}x{m.info.height}" for m in media if m.info.width)
    rates = Counter("unstated" if m.is_rate_assumed else f"{round(m.info.fps, 2):g}" for m in media)
    too_short = _too_short(clips, found.media, MAX_WORDS_A_SECOND)
    problems = [*table.problems, *found.problems, *too_short]
    expectations = [
        *caveats(split),
        *_on_repeats(repeats),
        *(_on_glosses(split) if table.glosses_only else _on_text(split)),
        *_on_media(clips, found),
    ]
    return Inspection(
        **vars(_figures(clips, found.media)),
        splits={name: len(part) for name, part in split.parts.items()},
        split_reason=split.reason,
        by_split={name: _figures(part, found.media) for name, part in split.parts.items()},
        by_signer=_by_signer(split, signers_of(clips)),
        overlaps=overlaps(split),
        repeats=repeats,
        kinds=dict(Counter(each.kind for each in media).most_common()),
        resolutions=dict(sizes.most_common()),
        frame_rates=dict(rates.most_common()),
        feature_dimensions=found.feature_dimensions,
        hands=found.hands,
        problems=sorted(problems, key=lambda problem: problem.line),
        expectations=expectations if clips else [],
    )


def _figures(clips: list[Clip], media: dict[str, Media]) -> Figures:
    text = text_statistics(clip.text for clip in clips)
    durations_s = [media[clip.id].info.duration_s or 0 for clip in clips if clip.id in media]
    return Figures(
        clips=len(clips),
        signers=len(signers_of(clips)),
        hours=sum(durations_s) / 3600 or None,
        unique_sentences=len({sentence_key(clip.label) for clip in clips}),
        vocabulary=text.vocabulary,
        singletons=text.singletons,
        gloss_vocabulary=len({gloss for clip in clips for gloss in clip.gloss.split()}),
    )


def _repeats(clips: list[Clip]) -> list[Repeat]:
    return [
        Repeat([clip.line for clip in group], len({sentence_key(clip.label) for clip in group}))
        for group in footage.grouped(clips)
        if group[1:]
    ]


def _too_short(clips: list[Clip], media: dict[str, Media], most_words: int) -> Iterator[Problem]:
    """The clips with over `most_words` a second. Each counts as half a second at least."""
    for clip in clips:
        each = media.get(clip.id)
        # Features are often several frames apart, so without a rate their length is unknown.
        if not each or (each.kind == "features" and each.is_rate_assumed):
            continue
        words, duration_s = len(words_of(clip.text) or clip.gloss.split()), each.info.duration_s
        if duration_s and words > most_words * max(duration_s, 0.5):
            yield Problem(
                clip.line,
                f"{clip.source.path}: {duration_s:.2g} s is too short for {words} words. "
                "Check its span and frame rate.",
            )


def _by_signer(split: Split, signers: list[str]) -> dict[str, dict[str, int]]:
    counts = {name: Counter(clip.signer for clip in part) for name, part in split.parts.items()}
    return {signer: {name: counts[name][signer] for name in counts} for signer in signers}


def _on_repeats(repeats: list[Repeat]) -> Iterator[str]:
    for has_several, what in ((False, "is repeated"), (True, "has several translations")):
        if found := [repeat for repeat in repeats if (repeat.sentences > 1) == has_several]:
            examples = "; ".join(
                ", ".join(map(str, repeat.lines[:_SHOWN_LINES])) for repeat in found[:_SHOWN_LINES]
            )
            yield (
                f"The same footage {what} in {counted(len(found), 'case')}, such as on lines "
                f"{examples}. Such rows stay in one part of the split."
            )


def _on_glosses(split: Split) -> Iterator[str]:
    yield "The table has glosses and no text, so a model will recognise glosses."
    known = {gloss for clip in split.train for gloss in clip.gloss.split()}
    if known and (tested := [gloss for clip in split.test for gloss in clip.gloss.split()]):
        unknown = sum(gloss not in known for gloss in tested)
        yield f"{percent(unknown, len(tested))} of the glosses in test never occur in training."


def _on_text(split: Split) -> Iterator[str]:
    if not split.train:
        return
    text = text_statistics(clip.text for clip in split.train)
    known = {word for clip in split.train for word in words_of(clip.text)}
    if words := [word for clip in split.test for word in words_of(clip.text)]:
        unknown = sum(word not in known for word in words)
        yield f"{percent(unknown, len(words))} of the words in test never occur in training."
    yield f"{percent(text.singletons, text.vocabulary)} of the training vocabulary occurs once."
    if text.unique_sentences < FEW_SENTENCES:
        yield (
            f"With {counted(text.unique_sentences, 'distinct sentence')} to learn from, expect a "
            "model to repeat those more than to compose new ones."
        )
    glossed = sum(bool(clip.gloss) for clip in split.train)
    if glossed < len(split.train):
        yield f"{percent(glossed, len(split.train))} of the training clips have glosses."


def _on_media(clips: list[Clip], found: Survey) -> Iterator[str]:
    media = found.media.values()
    if found.nobody_in_videos:
        yield "Nobody was found in the videos, so only a recipe for pixels can learn from them."
    if crowded := found.crowded:
        more = f" and {len(crowded) - 1:,} more" if len(crowded) > 1 else ""
        yield f"Line {min(crowded)}{more}: {crowded[min(crowded)]}"
    if (hands := found.hands) and hands.either < FEW_HANDS:
        yield (
            f"A hand is found in only {hands.either:.0%} of the sampled frames of "
            f"{counted(hands.clips, 'clip')}; look at `signloom preview`."
        )
    if len(kinds := {each.kind for each in media}) > 1 and "features" in kinds:
        yield "One model cannot read both features and other clips. Put them in separate tables."
    if assumed := sum(each.is_rate_assumed for each in media):
        yield (
            f"No frame rate is stated for {counted(assumed, 'clip')}, so {ASSUMED_FPS:g} fps is "
            "assumed, for the hours too. Set it with an fps column or --fps."
        )
    if fast := list(_too_short(clips, found.media, FAST_WORDS_A_SECOND)):
        yield (
            f"Over {FAST_WORDS_A_SECOND} words a second is faster than signing. Check the span and "
            f"frame rate of {counted(len(fast), 'clip')}, the first on line {fast[0].line}."
        )
    if long := sum((each.info.duration_s or 0) > LONG_CLIP_S for each in media):
        yield f"Cut what lasts over {LONG_CLIP_S} s ({counted(long, 'clip')}) into sentences."
    if found.sampled < len(media):
        yield f"Only {found.sampled:,} of {len(media):,} clips were checked beyond their header."
    if unreadable := len(clips) - len(media):
        yield f"The media of {counted(unreadable, 'clip')} is missing or cannot be read."
