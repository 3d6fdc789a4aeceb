"""The runs of a study. All that can be checked is checked here, before the first of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from signloom.corpus.extra import with_extra
from signloom.corpus.split import Split
from signloom.errors import UsageError
from signloom.files import digest
from signloom.models.folder import RUN
from signloom.models.split_record import SplitRecord
from signloom.studies.design import Design, dotted
from signloom.studies.folds import Fold, Folds, corpus_name
from signloom.studies.results import RunKey
from signloom.training import run_folder
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import Recipe, Table, load_recipe
from signloom.training.run import Run
from signloom.training.train import fit_recipe


@dataclass(frozen=True, kw_only=True)
class FoldRun(Run):
    shared_record: Callable[[], SplitRecord]
    """Recording a split hashes every clip, so the runs on one split do that once."""

    @cached_property
    def record(self) -> SplitRecord:
        return self.shared_record()


@dataclass(frozen=True, eq=False)
class Trial:
    """One condition on one fold with one seed."""

    condition: str
    fold: Fold
    run: FoldRun
    folder: Path

    @property
    def key(self) -> RunKey:
        return self.condition, self.fold.name, self.run.seed

    def __str__(self) -> str:
        return "{}, {}, seed {}".format(*self.key)


@dataclass(frozen=True)
class Planner:
    design: Design
    folds: Folds
    folder: Path
    overrides: dict[str, Any]
    paraphrases: Path | None = None
    edits: Path | None = None
    layout: str | None = None
    fps: float | None = None
    _splits: dict[object, tuple[Split, Callable[[], SplitRecord]]] = field(default_factory=dict)
    _recipes: dict[tuple[str, Fold], Recipe] = field(default_factory=dict)

    @cached_property
    def built_in(self) -> Table:
        """The built-in recipes as the study's first run knew them, so that all its runs compare."""
        begun = min(self.folder.glob(f"runs/*/*/seed-*/{RUN}"), default=self.folder / RUN)
        return run_folder.built_in_recipes(begun.parent)

    def plan(self, only: Sequence[str], fold_names: Sequence[str]) -> tuple[list[Trial], list[str]]:
        """The runs to do, and notes for the report."""
        self._check_options(only)
        chosen, trials, notes = self.folds.named(fold_names), [], []
        for name, condition in self.design.conditions.items():
            own = self.folds.named(condition.folds) if condition.folds else chosen
            own = [fold for fold in own if fold in chosen or not fold_names]
            if only and name not in only:
                continue
            try:
                trials += [self.trial(name, f, seed) for f in own for seed in self.design.seeds]
            except UsageError as error:
                if only or not condition.optional:
                    raise UsageError(f"The condition {name} cannot run. {error}") from None
                notes.append(f"The condition {name} is left out. {error}")
                continue
            settings = {key for fold in own for key in self._own_settings(name, fold)}
            if clash := [key for key in self.overrides if key in settings]:
                notes.append(f"--set replaces {', '.join(clash)} of the condition {name}.")
        if not trials:
            raise UsageError(" ".join(["No condition has a run on these folds.", *notes]))
        # Seed by seed, so that a study that is cut short has whole comparisons.
        trials.sort(key=lambda trial: self.design.seeds.index(trial.run.seed))
        return trials, notes

    def trial(self, name: str, fold: Fold, seed: int) -> Trial:
        condition, corpus = self.design.conditions[name], fold.corpus.path
        extra = tuple(corpus.parent / t.replace("{table}", corpus.stem) for t in condition.extra)
        if condition.paraphrases and not self.paraphrases:
            raise UsageError("It needs --paraphrases FILE, which `signloom paraphrase` writes.")
        if condition.edits and not self.edits:
            raise UsageError("It needs --edits DIR, which `signloom edit` writes.")
        if missing := [table for table in extra if not table.exists()]:
            raise UsageError(f"It needs the extra table {missing[0]}.")
        paraphrases = self.paraphrases if condition.paraphrases else None
        edits = self.edits if condition.edits else None
        if (name, fold) not in self._recipes:  # Reading one opens a sample of the clips.
            self._recipes[name, fold] = fit_recipe(self._recipe(name, fold), paraphrases, edits)
        recipe = self._recipes[name, fold]
        split, record = self._split(fold, recipe.fewest_dev_clips, extra)
        run = FoldRun(
            corpus_name(fold.corpus),
            split,
            recipe,
            ProcessGroup(recipe.mixed_precision, alone=True),
            seed=seed,
            minutes=self.design.minutes,
            paraphrase_file=paraphrases,
            edits=edits,
            stage_cache=self.folder / "stages",
            built_in=self.built_in,
            shared_record=record,
        )
        folder = self.folder / "runs" / name / _safe_folder_name(fold.name) / f"seed-{seed}"
        return Trial(name, fold, run, folder)

    def _check_options(self, only: Sequence[str]) -> None:
        conditions = self.design.conditions
        if unknown := [name for name in only if name not in conditions]:
            raise UsageError(
                f"The study has no condition {unknown[0]}. Choose from: {', '.join(conditions)}."
            )
        for kind, path in {"paraphrases": self.paraphrases, "edits": self.edits}.items():
            if path and not any(getattr(each, kind) for each in conditions.values()):
                raise UsageError(f"--{kind} has no use: no condition says `{kind} = true`.")
            if path and not path.exists():
                raise UsageError(f"--{kind} names {path}, which does not exist.")

    def _split(
        self, fold: Fold, fewest_dev: int, tables: tuple[Path, ...]
    ) -> tuple[Split, Callable[[], SplitRecord]]:
        if (key := (fold, fewest_dev, tables)) not in self._splits:
            split = fold.split(fewest_dev)
            split = with_extra(split, tables, self.layout, self.fps) if tables else split
            self._splits[key] = split, cache(partial(SplitRecord.of, split))
        return self._splits[key]

    def _recipe(self, name: str, fold: Fold) -> Recipe:
        layers = self.design.set, fold.overrides, self._own_settings(name, fold), self.overrides
        overrides: dict[str, Any] = {}
        for key, value in (pair for layer in layers for pair in dotted(layer)):
            overrides.pop(key, None)  # They apply in order, so the winner moves to the end.
            overrides[key] = value
        return self._load(name, fold, overrides)

    def _load(self, name: str, fold: Fold, overrides: dict[str, Any]) -> Recipe:
        recipe = self.design.conditions[name].recipe
        return load_recipe(recipe, overrides, built_in=self.built_in, clips=fold.corpus.clips)

    def _own_settings(self, name: str, fold: Fold) -> dict[str, Any]:
        """A key such as "augment.*" stands for every real number in that table of the recipe."""
        condition, settings = self.design.conditions[name], dict[str, Any]()
        for key, value in dotted(condition.set):
            keys = [key]
            if key.endswith(".*"):
                known = dotted(self._load(name, fold, {}).model_dump())
                keys = [k for k, v in known if k.startswith(key[:-1]) and isinstance(v, float)]
            settings |= dict.fromkeys(keys or [key], value)
        return settings


def estimate_minutes(trials: list[Trial]) -> dict[Trial, float]:
    """Training time on this device. A stage that several runs share counts for the first."""
    stages: dict[str, dict[str, float]] = {}
    minutes, counted = {}, set[tuple[str, int, str]]()
    for trial in trials:
        if trial.run.minutes:
            minutes[trial] = trial.run.minutes
            continue
        if trial.condition not in stages:
            stages[trial.condition] = _stage_seconds(trial)
        keys = {(*trial.key[1:], stage) for stage in stages[trial.condition]} - counted
        minutes[trial] = sum(stages[trial.condition][stage] for *_, stage in keys) / 60
        counted |= keys
    return minutes


def _stage_seconds(trial: Trial) -> dict[str, float]:
    """Each stage's time, under a key that two conditions have only if they share the stage."""
    return {
        str((trial.condition, key) if isinstance(key, str) else key): seconds
        for key, seconds in trial.run.estimate_seconds().items()
    }


def _safe_folder_name(name: str) -> str:
    """A fold may be named after a signer, and so hold any character."""
    safe = re.sub(r"[^\w-]", "_", name)[:40]
    return safe if safe == name else f"{safe}-{digest(name)[:8]}"
