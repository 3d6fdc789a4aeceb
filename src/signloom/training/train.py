"""From a table of clips to a model folder with an honest score."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from signloom.augment.edit.folder import EditFolder
from signloom.corpus.clip import Problem
from signloom.corpus.split import Split, SplitOptions, choose_split
from signloom.corpus.split_summary import describe
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.evaluation.evaluate import clips_of, evaluate_clips
from signloom.evaluation.result import Evaluation
from signloom.files import write_text
from signloom.models import folder as model_folder
from signloom.models.model import Model
from signloom.models.split_record import HELD_OUT_TWIN
from signloom.training import fine_tuning, run_folder
from signloom.training.card import model_card
from signloom.training.machines import Machines
from signloom.training.recipe import Recipe
from signloom.training.recipe_file import Overrides, load_recipe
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
    refit: bool = False,
    minutes: float | None = None,
    seed: int = 0,
    layout: str | None = None,
    fps: float | None = None,
) -> Training:
    """Split, extract, train and score. Called again with the same arguments, it resumes."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be more than 0, not {minutes}.")
    if not 0 <= seed < 2**32:
        raise UsageError(f"--seed must be from 0 to {2**32 - 1}, not {seed}.")
    if refit and no_holdout:
        raise UsageError("--no-holdout trains on every clip already, so leave out --refit.")
    base, paraphrases, edits = (Path(p) if p else None for p in (from_model, paraphrases, edits))
    if base:
        chosen = fine_tuning.recipe_after(base, recipe, overrides)
    else:
        chosen = load_recipe(recipe or "default", overrides)
    chosen = fit_recipe(chosen, paraphrases, edits)
    table = read_corpus(corpus, layout, fps)
    split = choose_split(table, SplitOptions.of(test_signers, dev_signers, no_holdout))
    split = fine_tuning.split_after(base, split) if base else split
    machines = Machines(chosen.mixed_precision)
    for line in _describe(split, base) + [f"Left out, {problem}" for problem in table.problems]:
        machines.say(line)

    folder, name = Path(output), "/".join(Path(corpus).resolve().parts[-2:])
    run = Run(name, split, chosen, machines, seed, minutes, base, paraphrases, edits)
    result = _refit(run, folder) if refit else train_and_score(run, folder)
    return replace(result, problems=table.problems + result.problems)


def fit_recipe(recipe: Recipe, paraphrases: Path | None, edits: Path | None) -> Recipe:
    """The recipe with a stage for the paraphrases, having checked that each file has its use."""
    if recipe.has_paraphrases and paraphrases is None:
        raise UsageError("This recipe needs --paraphrases FILE. `signloom paraphrase` makes one.")
    if edits and not (recipe.has_views and recipe.input.kind == "pixels"):
        raise UsageError("--edits is for a recipe with views of pixels, such as sdda.")
    if recipe.has_views and recipe.view.kind == "pixels":
        recipe.view.check_edits(edits)
    return recipe.with_paraphrase_stage() if paraphrases else recipe


def train_and_score(run: Run, folder: Path) -> Training:
    problems = run.into(folder)
    if not run.machines.is_first:
        return Training(folder, run.split, None, problems)
    translator, test = Translator(folder), None
    if clips := clips_of("test", run.split.test, run.record):
        test = evaluate_clips(translator, run.record, clips, "test")
        for problem in test.problems:
            run.machines.say(f"Not scored, {problem}")
    _write_card(folder, translator.model, _describe(run.split, run.base), test)
    return Training(folder, run.split, test, problems + (test.problems if test else []))


def _describe(split: Split, base: Path | None) -> list[str]:
    return fine_tuning.describe_after(base, split) if base else describe(split)


def _refit(run: Run, folder: Path) -> Training:
    """Score a twin that is trained on the split, then train the model to keep on every clip."""
    run = replace(run, minutes=run.minutes and run.minutes / 2)
    clips = [clip for part in run.split.parts.values() for clip in part]
    reason = "The model was refitted on every clip."
    if run.edits:  # Say now, not after the twin has trained, if the held-out clips have none.
        EditFolder(run.edits).videos(clips, run.recipe.input.fps)
    final = replace(run, split=Split(clips, [], [], reason))
    identity = final.identity | {"held out": run.identity["corpus or split"]}
    first = run.machines.is_first
    with run_folder.claim(folder, identity) if first else nullcontext():
        if first:
            run_folder.start(folder, identity, run_folder.stored_schedule(folder))
        scored = train_and_score(run, folder / HELD_OUT_TWIN)
        run.machines.say("Refitting on every clip.")
        twin = model_folder.load_settings(folder / HELD_OUT_TWIN)
        final.into_claimed(folder, identity, twin.members)
    if first:
        about = f"The scores are those of its twin in {HELD_OUT_TWIN}/, which had this split."
        split = [reason, about, *_describe(run.split, run.base)]
        _write_card(folder, model_folder.load(folder), split, scored.test)
    return replace(scored, folder=folder)


def _write_card(folder: Path, model: Model, split: list[str], test: Evaluation | None) -> None:
    if not (folder / "README.md").exists():  # One that exists may hold the user's own additions.
        provenance = model_folder.load_provenance(folder)
        write_text(folder / "README.md", model_card(model, provenance, split, test))
