"""A model on a split of a corpus."""

from dataclasses import replace
from pathlib import Path

from signloom.corpus.clip import Clip
from signloom.corpus.split import signers_of
from signloom.corpus.table import read_corpus
from signloom.errors import NoSigningError, SignloomError, UsageError
from signloom.evaluation.judge import judge_named, judge_translations
from signloom.evaluation.metrics import check_tokenizer, gloss_wer
from signloom.evaluation.result import Evaluation, ScoredClip, check_output, glosses_of
from signloom.evaluation.scores import gloss_wer_interval, score_sentences
from signloom.inputs.material import Material
from signloom.models import folder as model_folder
from signloom.models.model import Model
from signloom.models.split_record import HELD_OUT_TWIN, SplitRecord, sentence_key
from signloom.progress import progress

SPLITS = ("train", "dev", "test", "all")


def evaluate(
    model: str | Path,
    corpus: str | Path,
    *,
    split: str = "test",
    output: str | Path | None = None,
    tokenize: str | None = None,
    judge: str | None = None,
    base_url: str | None = None,
    layout: str | None = None,
    fps: float | None = None,
) -> Evaluation:
    """Translate and score one split.

    A clip keeps the split that it had in training. A clip that is new to the model goes by the
    table's split column, or else counts as test.
    """
    if split not in SPLITS:
        raise UsageError(f"--split is one of {', '.join(SPLITS)}, not {split!r}.")
    check_tokenizer(tokenize)
    llm = judge_named(judge, base_url)
    if output is not None:
        check_output(Path(output))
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
    loaded = model_folder.load(folder)
    material = Material.open(clips, loaded.settings.input)
    result = evaluate_material(loaded, record, material, split, tokenize)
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


def evaluate_material(
    model: Model, record: SplitRecord, material: Material, split: str, tokenize: str | None = None
) -> Evaluation:
    rows, cut_off = _translate(model, record, material)
    scored = {row.clip.line for row in rows}
    problems = [problem for problem in material.problems if problem.line not in scored]
    if not rows:
        raise SignloomError(f"None of the {split} clips can be read. First, {problems[0]}")
    overall = score_sentences(*_sentences(rows), tokenize)
    signers = {
        signer: score_sentences(
            *_sentences([row for row in rows if row.clip.signer == signer]), overall.tokenize
        )
        for signer in signers_of(row.clip for row in rows)
    }
    glosses = glosses_of(rows)
    intervals = overall.intervals | ({"gloss_wer": gloss_wer_interval(*glosses)} if glosses else {})
    notes = material.notes + _notes(rows, cut_off)
    if unread := [problem for problem in material.problems if problem.line in scored]:
        notes.append(f"The first clip with no sentence is on {unread[0]}")
    if split == "all" and "train" in record.splits_of(material.records):
        notes.append("The model was trained on some of these clips.")
    return Evaluation(
        **vars(replace(overall, intervals=intervals)),
        split=split,
        rows=rows,
        signers=signers,
        gloss_wer=gloss_wer(*glosses) if glosses else None,
        problems=problems,
        notes=notes,
    )


def clips_of(split: str, clips: list[Clip], record: SplitRecord) -> list[Clip]:
    known = zip(clips, record.splits_of(clips), strict=True)
    return [clip for clip, part in known if split in ("all", part or clip.split or "test")]


def _translate(
    model: Model, record: SplitRecord, material: Material
) -> tuple[list[ScoredClip], int]:
    """The rows in the table's order, and how many sentences were cut off."""
    errors, cut_off = material.clips.errors, 0
    outputs: dict[int, tuple[str, str | None]] = {
        index: ("", "" if model.glosses else None)
        for index, error in errors.items()
        if isinstance(error, NoSigningError)
    }
    with progress("Translating", len(material.usable)) as advance:
        for index, reading in model.read_clips(material.clips):
            outputs[index] = reading.sentences[0], reading.gloss
            cut_off += not reading.hypotheses[0].finished
            advance()
    signers = {entry.signer.casefold() for entry in record.trained_on if entry.signer}
    sentences = {entry.sentence for entry in record.trained_on}
    rows = []
    for index in sorted(outputs):
        clip = material.records[index]
        seen_signer = clip.signer.casefold() in signers if clip.signer else None
        seen_sentence = sentence_key(clip.text) in sentences
        rows.append(ScoredClip(clip, *outputs[index], seen_signer, seen_sentence))
    return rows, cut_off


def _sentences(rows: list[ScoredClip]) -> tuple[list[str], list[list[str]]]:
    return [row.hypothesis for row in rows], [[row.clip.text for row in rows]]


def _notes(rows: list[ScoredClip], cut_off: int) -> list[str]:
    counts = {
        "are by a signer whom the model never saw": sum(row.seen_signer is False for row in rows),
        "are by a signer in training": sum(row.seen_signer is True for row in rows),
        "name no signer, so they show nothing about unseen signers": sum(
            row.seen_signer is None for row in rows
        ),
        "have a sentence that also occurs in training": sum(row.seen_sentence for row in rows),
        "got no sentence, which counts as wrong": sum(not row.hypothesis for row in rows),
        "got a sentence that was cut off at the length limit": cut_off,
    }
    return [f"{n} of {len(rows)} clips {fact}." for fact, n in counts.items() if n]
