"""A model on a split of a corpus."""

from dataclasses import replace
from pathlib import Path

from signloom import outputs
from signloom.corpus.clip import Clip, Problem
from signloom.corpus.split import signers_of
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.evaluation.judge import judge_named, judge_translations
from signloom.evaluation.metrics import check_tokenizer, gloss_wer, word_error_rate
from signloom.evaluation.result import FILES, Evaluation, ScoredClip, glosses_of
from signloom.evaluation.scores import gloss_wer_interval, score_sentences
from signloom.models import folder as model_folder
from signloom.models.split_record import HELD_OUT_TWIN, SplitRecord
from signloom.settings import Overrides
from signloom.translation.confidence import CUT_OFF
from signloom.translation.phrases import Phrases
from signloom.translation.result import Translation
from signloom.translation.translator import Translator

SPLITS = ("train", "dev", "test", "all")


def evaluate(
    model: str | Path,
    corpus: str | Path,
    *,
    split: str = "test",
    output: str | Path | None = None,
    phrases: Phrases = None,
    overrides: Overrides = (),
    tokenize: str | None = None,
    judge: str | None = None,
    base_url: str | None = None,
    layout: str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score what `translate` gives for one split.

    A clip keeps the split that it had in training. A clip that is new to the model goes by the
    table's split column, or else counts as test.
    """
    if split not in SPLITS:
        raise UsageError(f"--split is one of {', '.join(SPLITS)}, not {split!r}.")
    check_tokenizer(tokenize)
    llm = judge_named(judge, base_url)
    if output is not None:
        read = [Path(path) for path in (corpus, phrases) if isinstance(path, str | Path)]
        outputs.check([Path(output) / name for name in FILES], overwrite, read)
    folder, table, notes = Path(model), read_corpus(corpus, layout, fps), []
    provenance = model_folder.load_provenance(folder)
    record = SplitRecord.load(folder)
    clips = clips_of(split, table.clips, record)
    if not clips and (folder / HELD_OUT_TWIN).is_dir():
        folder /= HELD_OUT_TWIN
        record = SplitRecord.load(folder)
        clips = clips_of(split, table.clips, record)
        notes.append(f"The model was refitted on every clip, so its twin in {folder} was scored.")
    if not clips:
        raise UsageError(
            f"{corpus} has no {split} clips for this model. {record.reason} "
            "Give a table of other clips, or choose another --split."
        )
    translator = Translator(folder, phrases=phrases, overrides=overrides)
    result = evaluate_clips(translator, record, clips, split, tokenize)
    result = replace(result, problems=table.problems + result.problems, notes=notes + result.notes)
    if output is not None:  # Before the judge too, whose server may fail.
        result.save(Path(output))
    if llm:
        hypotheses, references = _sentences(result.rows)
        judgement = judge_translations(llm, hypotheses, references, provenance.paraphraser)
        result = replace(result, judgement=judgement)
        if output is not None:
            result.save(Path(output))
    return result


def evaluate_clips(
    translator: Translator,
    record: SplitRecord,
    clips: list[Clip],
    split: str,
    tokenize: str | None = None,
) -> Evaluation:
    model = translator.model
    recognition = model.settings.output == "glosses" or not any(clip.text for clip in clips)
    if recognition and not (model.glosses and any(clip.gloss for clip in clips)):
        raise UsageError(
            "This model gives glosses, and the table has none to score them against."
            if model.glosses
            else "The table has glosses and no text, and this model knows no glosses."
        )
    unlabelled = [clip for clip in clips if not (clip.gloss if recognition else clip.text)]
    problems = [Problem(clip.line, f"{clip.id}: it has no reference.") for clip in unlabelled]
    clips = [clip for clip in clips if (clip.gloss if recognition else clip.text)]
    sources = [clip.source for clip in clips]
    results = translator.translate_sources(sources, glosses=bool(model.glosses))
    pairs = list(zip(clips, results, strict=True))
    problems += [_problem(clip, result) for clip, result in pairs if not result.readable]
    pairs = [(clip, result) for clip, result in pairs if result.readable]
    rows = [_scored(*pair, record, bool(model.glosses), recognition) for pair in pairs]
    if not rows:
        raise SignloomError(f"None of the {split} clips can be read. First, {problems[0]}")
    hypotheses, references = _sentences(rows)
    overall = score_sentences(hypotheses, references, tokenize)
    signers = {
        signer: score_sentences(
            *_sentences([row for row in rows if row.clip.signer == signer]), overall.tokenize
        )
        for signer in signers_of(row.clip for row in rows)
    }
    glosses = glosses_of(rows)
    intervals = overall.intervals | ({"gloss_wer": gloss_wer_interval(*glosses)} if glosses else {})
    notes = _input_notes(pairs, translator.calibration.notes) + _counts(rows)
    if silent := [_problem(clip, result) for clip, result in pairs if not result.text]:
        notes.append(f"The first clip with no sentence is on {silent[0]}")
    if split == "all" and "train" in record.splits_of(clips):
        notes.append("The model was trained on some of these clips.")
    return Evaluation(
        **vars(replace(overall, intervals=intervals)),
        split=split,
        rows=rows,
        signers=signers,
        wer=(gloss_wer if recognition else word_error_rate)(hypotheses, references[0]),
        gloss_wer=gloss_wer(*glosses) if glosses else None,
        recognition=recognition,
        problems=problems,
        notes=notes,
    )


def clips_of(split: str, clips: list[Clip], record: SplitRecord) -> list[Clip]:
    known = zip(clips, record.splits_of(clips), strict=True)
    return [clip for clip, part in known if split in ("all", part or clip.split or "test")]


def _problem(clip: Clip, result: Translation) -> Problem:
    return Problem(clip.line, f"{clip.id}: {result.reason}")


def _scored(
    clip: Clip, result: Translation, record: SplitRecord, has_glosses: bool, recognition: bool
) -> ScoredClip:
    whole = result.as_cue()
    return ScoredClip(
        replace(clip, text=clip.gloss) if recognition else clip,
        whole.gloss if recognition else whole.text,
        whole.gloss if has_glosses else None,
        record.has_seen_signer(clip.signer) if clip.signer else None,
        record.has_seen_sentence(clip.label),
        whole.confidence,
        " ".join(dict.fromkeys(cue.reason for cue in result.cues if cue.reason)),
    )


def _sentences(rows: list[ScoredClip]) -> tuple[list[str], list[list[str]]]:
    return [row.hypothesis for row in rows], [[row.clip.text for row in rows]]


def _input_notes(pairs: list[tuple[Clip, Translation]], known: tuple[str, ...]) -> list[str]:
    """Each remark about the clips once, with the first clip that it concerns."""
    concerned: dict[str, list[str]] = {}
    for clip, result in pairs:
        for note in result.notes:
            concerned.setdefault(note, []).append(clip.id)
    return [
        f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {note}"
        for note, ids in concerned.items()
        if note not in known
    ]


def _counts(rows: list[ScoredClip]) -> list[str]:
    counts = {
        "are by a signer whom the model never saw": sum(row.seen_signer is False for row in rows),
        "are by a signer in training": sum(row.seen_signer is True for row in rows),
        "name no signer, so they show nothing about unseen signers": sum(
            row.seen_signer is None for row in rows
        ),
        "have a sentence that also occurs in training": sum(row.seen_sentence for row in rows),
        "got no sentence, which counts as wrong": sum(not row.hypothesis for row in rows),
        "got a sentence that was cut off at the length limit": sum(
            CUT_OFF in row.doubt for row in rows
        ),
        "got a sentence that is marked doubtful": sum(bool(row.doubt) for row in rows),
    }
    return [f"{n} of {len(rows)} clips {fact}." for fact, n in counts.items() if n]
