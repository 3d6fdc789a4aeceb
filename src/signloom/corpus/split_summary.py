"""What the parts of a split share, and what its scores can therefore show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from signloom.corpus.clip import PARTS, Clip, Extra, Sentence, SplitName
from signloom.corpus.split import Split, signers_of
from signloom.progress import counted, percent
from signloom.text.normalise import sentence_key

MAX_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Overlap:
    """What the clips of one part share with an earlier part."""

    part: SplitName
    other: SplitName
    signers: list[str]
    same_sentence: int
    """The clips of `part` whose sentence is also in `other`."""
    same_footage: int = 0
    """Always 0, as a split keeps the same footage together. It is a key of `inspect --json`."""


def overlaps(split: Split, seen_before: Collection[str] = ()) -> list[Overlap]:
    """Training counts with its extra rows, and with the signers `seen_before`."""
    earlier: dict[SplitName, tuple[list[str], Sequence[Clip | Sentence]]] = {
        "train": (
            _trained_signers(split, seen_before),
            [*split.train, *split.extra.labelled, *split.extra.sentences],
        ),
        "dev": (signers_of(split.dev), split.dev),
    }
    found = []
    for other, (signers, rows) in earlier.items():
        sentences = {sentence_key(row.label) for row in rows}
        for part in PARTS[PARTS.index(other) + 1 :]:
            if (clips := split.parts[part]) and rows:
                same_sentence = sum(sentence_key(clip.label) in sentences for clip in clips)
                found.append(Overlap(part, other, _among(clips, signers), same_sentence))
    return found


def _trained_signers(split: Split, seen_before: Collection[str]) -> list[str]:
    return [*signers_of(split.train + split.extra.clips), *seen_before]


def _among(clips: list[Clip], signers: list[str]) -> list[str]:
    """Those who sign these clips and are among `signers`, in any letter case."""
    known = {signer.casefold() for signer in signers}
    return [signer for signer in signers_of(clips) if signer.casefold() in known]


def describe(split: Split, seen_before: Collection[str] = ()) -> list[str]:
    """Plain sentences on what was chosen, and on what its scores can show.

    `seen_before` are the signers of a base model, who count as being in training.
    """
    sizes = [_size(name, clips) for name, clips in split.parts.items()]
    return [split.reason, *sizes, *_on_extra(split.extra), *caveats(split, seen_before)]


def _size(name: str, clips: list[Clip]) -> str:
    signers = signers_of(clips)
    by = f" by {_listed(signers)}" if signers else ""
    return f"{name.capitalize()} has {counted(len(clips), 'clip')}{by}."


def _on_extra(extra: Extra) -> list[str]:
    if extra == Extra():
        return []
    lines = [
        f"The extra tables add {counted(len(extra.unlabelled), 'unlabelled clip')}, "
        f"{counted(len(extra.labelled), 'labelled clip')} and "
        f"{counted(len(extra.sentences), 'sentence')} without a clip."
    ]
    if extra.held_out:
        lines.append(f"Left out as dev or test footage: {counted(extra.held_out, 'extra clip')}.")
    return lines


def _listed(signers: list[str]) -> str:
    return counted(len(signers), "signer") if len(signers) > MAX_NAMES_SHOWN else ", ".join(signers)


def caveats(split: Split, seen_before: Collection[str] = ()) -> list[str]:
    """What a reader of this split's scores should know."""
    if not split.train:
        return ["No clip is marked for training, so this table can only be used to evaluate."]
    shared = (line for each in overlaps(split, seen_before) for line in _on_overlap(split, each))
    return [_on_unseen_signers(split, seen_before), *shared]


def _on_unseen_signers(split: Split, seen_before: Collection[str]) -> str:
    tested, trained = signers_of(split.test), _trained_signers(split, seen_before)
    seen = _among(split.test, trained)
    unknown = "so nothing is known about unseen signers."
    if not split.test:
        return f"There are no test clips, {unknown}"
    if not tested or not trained:
        return f"The table does not say who signs, {unknown}"
    if seen == tested:
        return f"Every test signer is also in training, {unknown}"
    if seen:
        return f"Test shares {_listed(seen)} with training, so its score flatters new signers."
    if nameless := sum(clip.signer is None for clip in split.train + split.extra.clips):
        return (
            f"No test signer is named in training, but the {counted(nameless, 'training clip')} "
            "without a signer may show one."
        )
    return "No test signer is in training, so the test score is for unseen signers."


def _on_overlap(split: Split, overlap: Overlap) -> list[str]:
    part, other = overlap.part, overlap.other.replace("train", "training")
    sentences = []
    if overlap.signers and other == "dev":
        sentences.append(
            f"Dev and test share {counted(len(overlap.signers), 'signer')} "
            f"({_listed(overlap.signers)}), so what is tuned on dev also favours test."
        )
    elif overlap.signers and part == "dev":
        sentences.append(f"Dev and training share {counted(len(overlap.signers), 'signer')}.")
    if other == "training":
        share = percent(overlap.same_sentence, len(split.parts[part]))
        sentences.append(f"{share} of {part} sentences are also in training.")
    return sentences
