"""From a table of clips to a model folder with an honest score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signloom.augment.base import View
from signloom.augment.edit.folder import EditFolder
from signloom.corpus.clip import Problem
from signloom.corpus.extra import with_extra
from signloom.corpus.split import Split, SplitOptions, choose_split
from signloom.corpus.split_summary import describe
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.evaluation.evaluate import clips_of, evaluate_clips
from signloom.evaluation.result import Evaluation
from signloom.files import write_text
from signloom.models import folder as model_folder
from signloom.models.model import Model
from signloom.models.split_record import HELD_OUT_TWIN, SplitRecord
from signloom.settings import Overrides
from signloom.training import fine_tuning, run_folder
from signloom.training.distributed import ProcessGroup
from signloom.training.model_card import model_card
from signloom.training.recipe import Recipe, built_in_recipes, load_recipe
from signloom.training.run import Run
from signloom.translation.translator import Translator


@dataclass(frozen=True)
class Training:
    folder: Path
    split: Split
    test: Evaluation | None
    """None where nothing was held out, and in every process but the first."""
    problems: list[Problem]
    """The rows of the table that were left out."""
    before: Evaluation | None = None
    """How the `from_model` scored on the same test clips."""


def train(
    corpus: str | Path,
    output: str | Path,
    *,
    recipe: str | Path | None = None,
    overrides: Overrides = (),
    test_signers: Sequence[str] | None = None,
    dev_signers: Sequence[str] | None = None,
    no_holdout: bool = False,
    paraphrases: str | Path | None = None,
    edits: str | Path | None = None,
    from_model: str | Path | None = None,
    extra: Sequence[str | Path] = (),
    refit: bool = False,
    minutes: float | None = None,
    seed: int = 0,
    layout: str | None = None,
    fps: float | None = None,
    sign_language: str | None = None,
    about: str | None = None,
    overwrite: bool = False,
) -> Training:
    """Split, extract, train and score. Called again with the same arguments, it resumes."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be more than 0, not {minutes}.")
    if not 0 <= seed < 2**32:
        raise UsageError(f"--seed must be from 0 to {2**32 - 1}, not {seed}.")
    if refit and no_holdout:
        raise UsageError("--no-holdout trains on every clip already, so leave out --refit.")
    base, paraphrases, edits = (Path(p) if p else None for p in (from_model, paraphrases, edits))
    folder, name = Path(output), "/".join(Path(corpus).resolve().parts[-2:])
    replaced = {folder.resolve() / name for name in ("", HELD_OUT_TWIN, *model_folder.FILES)}
    for given in filter(None, (base, recipe if overwrite else None)):
        if Path(given).exists() and Path(given).resolve() in replaced:
            raise UsageError(f"{given} is an input, and is never replaced. Choose another output.")
    built_in = built_in_recipes() if overwrite else run_folder.built_in_recipes(folder)
    table = read_corpus(corpus, layout, fps)
    if base and table.clips:  # `choose_split` says why a table has none.
        stored = None if overwrite or recipe else run_folder.stored_recipe(folder, overrides)
        chosen = stored or fine_tuning.recipe_after(base, recipe, overrides, built_in, table.clips)
    else:
        chosen = load_recipe(recipe or "default", overrides, built_in=built_in, clips=table.clips)
    chosen = fit_recipe(chosen, paraphrases, edits)
    options = SplitOptions.of(test_signers, dev_signers, no_holdout)
    split = choose_split(table, options, chosen.fewest_dev_clips)
    if base:
        as_lesson = chosen.fine_tuning.lesson and options == SplitOptions()
        lesson = fine_tuning.lesson_split(table.clips) if as_lesson else None
        split = fine_tuning.split_after(base, lesson or split)
        refit = refit or bool(lesson and split.test)
    split = with_extra(split, extra, layout, fps) if extra else split
    group, problems = ProcessGroup(chosen.mixed_precision), table.problems + split.extra.problems
    for line in _describe(split, base) + [f"Left out, {problem}" for problem in problems]:
        group.say(line)
    if base:
        group.say(fine_tuning.describe_choice(chosen.fine_tuning))

    run = Run(name, split, chosen, group, seed, minutes, base, paraphrases, edits)
    run = replace(run, built_in=built_in, sign_language=sign_language, about=about)
    result = (_refit if refit else train_and_score)(run, folder, overwrite)
    if group.is_first:
        model_folder.describe(folder, sign_language, about)
    if run.continued and result.test:
        clips = [row.clip for row in result.test.rows]
        before = evaluate_clips(Translator(run.continued), run.record, clips, "test")
        group.say(fine_tuning.gain(before, result.test))
        result = replace(result, before=before)
    return replace(result, problems=problems + result.problems)


def fit_recipe(recipe: Recipe, paraphrases: Path | None, edits: Path | None) -> Recipe:
    """The recipe with a stage for the paraphrases, having checked that each file has its use."""
    if all(stage.steps == 0 for stage in recipe.stages.values()):
        raise UsageError("Every stage has steps=0, so there is nothing to train.")
    if recipe.has_paraphrases and paraphrases is None:
        raise UsageError("This recipe needs --paraphrases FILE. `signloom paraphrase` makes one.")
    (recipe.view if recipe.has_views else View()).check_edits(edits)
    return recipe.with_paraphrase_stage() if paraphrases else recipe


def train_and_score(run: Run, folder: Path, overwrite: bool = False) -> Training:
    with run.claim(folder, run.identity, overwrite):
        problems = run.train_into(folder, run.identity)
    if not run.group.is_first:
        return Training(folder, run.split, None, problems)
    translator, test = Translator(folder), None
    if clips := clips_of("test", run.split.test, run.record):
        test = evaluate_clips(translator, run.record, clips, "test")
        for problem in test.problems:
            run.group.say(f"Not scored, {problem}")
    _write_results(run, folder, translator.model, _describe(run.split, run.base), test)
    return Training(folder, run.split, test, problems + (test.problems if test else []))


def _describe(split: Split, base: Path | None) -> list[str]:
    return describe(split, SplitRecord.load(base).signers if base else ())


def _refit(run: Run, folder: Path, overwrite: bool) -> Training:
    """Score a twin that is trained on the split, then train the model to keep on every clip."""
    run = replace(run, minutes=run.minutes and run.minutes / 2)
    clips = [clip for part in run.split.parts.values() for clip in part]
    reason = "The model was refitted on every clip."
    if run.edits:  # Say now, not after the twin has trained, if the held-out clips have none.
        EditFolder(run.edits).videos(clips, run.recipe.input.fps)
    final = replace(run, split=replace(run.split, train=clips, dev=[], test=[], reason=reason))
    identity = final.identity | {"held out": run.identity["corpus or split"]}
    with run.claim(folder, identity, overwrite):
        if run.group.is_first:
            run_folder.start(folder, identity, run.built_in, run_folder.stored_schedule(folder))
        scored = train_and_score(run, folder / HELD_OUT_TWIN, overwrite)
        run.group.say("Refitting on every clip.")
        final.train_into(
            folder, identity, model_folder.load_settings(folder / HELD_OUT_TWIN).members
        )
    if run.group.is_first:
        about = f"The scores are those of its twin in {HELD_OUT_TWIN}/, which had this split."
        split = [reason, about, *_describe(run.split, run.base)]
        _write_results(run, folder, model_folder.load(folder), split, scored.test)
    return replace(scored, folder=folder)


def _write_results(
    run: Run, folder: Path, model: Model, split: list[str], test: Evaluation | None
) -> None:
    """Files that exist may hold the user's own changes."""
    if not (folder / model_folder.SCORES).exists() and (scores := _scores(run, test)):
        model_folder.save_scores(folder, scores)
    card = folder / model_folder.CARD
    if not card.exists():
        write_text(card, model_card(model, model_folder.load_provenance(folder), split, test))


def _scores(run: Run, test: Evaluation | None) -> model_folder.TestScores | None:
    """A lesson's few clips say little of other people, and leave the base's score standing."""
    if run.base and run.recipe.fine_tuning.lesson:
        before = model_folder.load_scores(run.base)
        if before and before.new_signers and (not test or test.clips < before.clips):
            return before
    if not test:
        return None
    new = len(test.signers) if all(row.seen_signer is False for row in test.rows) else 0
    return model_folder.TestScores(exact=test.exact, clips=test.clips, new_signers=new)
