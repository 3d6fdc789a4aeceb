"""What a corpus holds, what is wrong with it and what to expect of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from signloom.corpus.clip import Clip, Problem
from signloom.corpus.split import Split, SplitOptions, choose_split, signers_of
from signloom.corpus.split_summary import Overlap, caveats, overlaps
from signloom.corpus.survey import HandRates, hand_rates, probe
from signloom.corpus.table import read_corpus
from signloom.media.info import MediaInfo
from signloom.progress import counted, percent
from signloom.text.words import text_statistics

FEW_SENTENCES = 1000
FEW_HANDS = 0.5
LONG_CLIP_S = 60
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
class Inspection(Figures):
    splits: dict[str, int]
    """The number of clips in train, dev and test."""
    split_reason: str
    by_split: dict[str, Figures]
    by_signer: dict[str, dict[str, int]]
    """Each signer's number of clips in train, dev and test."""
    overlaps: list[Overlap]
    resolutions: dict[str, int]
    """The number of clips of each, the commonest first. Likewise `frame_rates`."""
    frame_rates: dict[str, int]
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
    split = choose_split(table, options) if clips or not table.problems else _NOTHING
    infos, unreadable = probe(clips)
    hands = hand_rates([clip for clip in clips if clip.id in infos])
    sizes = Counter(f"{info.width}x{info.height}" for info in infos.values() if info.width)
    rates = Counter(f"{round(info.fps, 2):g}" for info in infos.values())
    expectations = [*caveats(split), *_on_text(split), *_on_media(clips, infos, hands)]
    return Inspection(
        **vars(_figures(clips, infos)),
        splits={name: len(part) for name, part in split.parts.items()},
        split_reason=split.reason,
        by_split={name: _figures(part, infos) for name, part in split.parts.items()},
        by_signer=_by_signer(split, signers_of(clips)),
        overlaps=overlaps(split),
        resolutions=dict(sizes.most_common()),
        frame_rates=dict(rates.most_common()),
        hands=hands,
        problems=sorted(table.problems + unreadable, key=lambda problem: problem.line),
        expectations=expectations if clips else [],
    )


def _figures(clips: list[Clip], infos: dict[str, MediaInfo]) -> Figures:
    text = text_statistics(clip.text for clip in clips)
    durations_s = [infos[clip.id].duration_s or 0 for clip in clips if clip.id in infos]
    return Figures(
        clips=len(clips),
        signers=len(signers_of(clips)),
        hours=sum(durations_s) / 3600 or None,
        unique_sentences=text.unique_sentences,
        vocabulary=text.vocabulary,
        singletons=text.singletons,
        gloss_vocabulary=text_statistics(clip.gloss for clip in clips).vocabulary,
    )


def _by_signer(split: Split, signers: list[str]) -> dict[str, dict[str, int]]:
    counts = {name: Counter(clip.signer for clip in part) for name, part in split.parts.items()}
    return {signer: {name: counts[name][signer] for name in counts} for signer in signers}


def _on_text(split: Split) -> Iterator[str]:
    if not split.train:
        return
    text = text_statistics(clip.text for clip in split.train)
    known = {word for clip in split.train for word in clip.text.split()}
    if words := [word for clip in split.test for word in clip.text.split()]:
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


def _on_media(
    clips: list[Clip], infos: dict[str, MediaInfo], hands: HandRates | None
) -> Iterator[str]:
    if hands and hands.either < FEW_HANDS:
        yield f"A hand is found in only {hands.either:.0%} of frames; look at `signloom preview`."
    if long := sum((info.duration_s or 0) > LONG_CLIP_S for info in infos.values()):
        yield f"Cut what lasts over {LONG_CLIP_S} s ({counted(long, 'clip')}) into sentences."
    if unreadable := len(clips) - len(infos):
        yield f"The media of {counted(unreadable, 'clip')} is missing or cannot be read."
