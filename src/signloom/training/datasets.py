"""A split as the datasets that a run trains on and is checked on."""

from dataclasses import replace
from pathlib import Path

from signloom.augment.paraphrase.file import Paraphrases, paraphrases_for
from signloom.corpus.clip import Clip, Extra
from signloom.corpus.split import Split
from signloom.errors import SignloomError
from signloom.inputs.dataset import MOST_CHARACTERS, Dataset
from signloom.inputs.signs import InputKind
from signloom.models.model import Model
from signloom.progress import counted
from signloom.text.normalise import sentence_key
from signloom.training.distributed import ProcessGroup


def as_taught(split: Split, recognises: bool, uses_glosses: bool) -> Split:
    """A recogniser's text is its glosses, and `--extra` rows that can teach nothing are dropped."""

    def with_targets(clips: list[Clip]) -> list[Clip]:
        return [replace(c, text=c.gloss or c.text) for c in clips] if recognises else clips

    labelled = with_targets(split.extra.labelled)
    if not uses_glosses:
        labelled = [replace(clip, gloss="") for clip in labelled if clip.text]
    sentences = [
        replace(each, text=each.gloss) if recognises else each
        for each in split.extra.sentences
        if uses_glosses and max(len(each.text), len(each.gloss)) <= MOST_CHARACTERS
    ]
    extra = replace(split.extra, labelled=labelled, sentences=sentences)
    return replace(split, train=with_targets(split.train), dev=with_targets(split.dev), extra=extra)


def open_split(
    split: Split, kind: InputKind, base: Model | None, group: ProcessGroup
) -> tuple[Dataset, Dataset]:
    """The training and dev clips. A `base` that training continues reads them in its own way."""
    if group.size > 1:  # Each process extracts its share into the common cache.
        own = group.share(split.train + split.dev + split.test)
        kind.open([clip.source for clip in own], lasting=True)
        group.wait()
    extra = split.extra
    sources, more = ([clip.source for clip in own] for own in (split.train, extra.labelled))
    if base:
        clips = base.settings.input.open(sources + more, lasting=True)
    else:
        clips = kind.open_training(sources, more)
    train = Dataset(
        split.train + extra.labelled, clips, sentences=extra.sentences, extra_records=len(more)
    )
    if extra.unlabelled:
        train = replace(train, unlabelled=Dataset.open(extra.unlabelled, clips.kind, lasting=True))
    dev = Dataset.open(split.dev, clips.kind, lasting=True)
    for each in filter(None, (train, train.unlabelled, dev)):
        each.leave_out_overlong()
        signers = [record.signer for record in each.records]
        clips.kind.lead_alike(each.clips, signers, base.right_lead if base else None)
    if not train.corpus.usable:
        raise SignloomError(f"No training clip can be used. First, {train.problems[0]}")
    return train, dev


def training_paraphrases(file: Path, split: Split) -> Paraphrases:
    """Those of the training sentences, less any that happen to be a held-out sentence."""
    found = paraphrases_for(file, [clip.text for clip in split.train])
    held_out = {sentence_key(clip.text) for clip in split.dev + split.test}
    kept = {
        text: [each for each in own if sentence_key(each) not in held_out]
        for text, own in found.by_sentence.items()
    }
    kept = {text: own for text, own in kept.items() if own}
    if not kept:
        raise SignloomError(
            f"{file} has no paraphrase of any training sentence. "
            "Make one for this corpus with `signloom paraphrase`."
        )
    return Paraphrases(kept, found.author)


def describe_extra(extra: Extra, train: Dataset, used: dict[str, int]) -> list[str]:
    """How many rows of each kind were learnt from. `used` is the recombiner's count."""
    labelled = len(train.usable) - len(train.corpus.usable)
    kinds = (
        (used.get("unlabelled", 0), extra.unlabelled, "unlabelled clip", "a sure reading"),
        (labelled, extra.labelled, "labelled clip", "text, or glosses in the corpus too"),
        (used.get("sentences", 0), extra.sentences, "sentence", "a take of each sign, as poses"),
    )
    return [
        f"Of --extra, it used {count:,} of {counted(len(rows), noun)}."
        + (f" Each needs {needs}." if count < len(rows) else "")
        for count, rows, noun, needs in kinds
        if rows
    ]
