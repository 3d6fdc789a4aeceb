"""The runs of a study. All that can be checked is checked here, before the first of them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from signloom.corpus.clip import Corpus
from signloom.errors import UsageError
from signloom.files import digest
from signloom.models.split_record import SplitRecord
from signloom.studies.design import Design, dotted
from signloom.studies.folds import Fold, Folds
from signloom.training.machines import Machines
from signloom.training.recipe import Recipe
from signloom.training.recipe_file import load_recipe
from signloom.training.run import Run
from signloom.training.train import fit_recipe


@dataclass(frozen=True, kw_only=True)
class FoldRun(Run):
    """Recording a split reads every clip's bytes, so the runs of a fold do that once."""

    fold: Fold

    @cached_property
    def record(self) -> SplitRecord:
        return self.fold.record


@dataclass(frozen=True, eq=False)
class Trial:
    """One condition on one fold with one seed."""

    condition: str
    run: FoldRun
    folder: Path

    @property
    def key(self) -> tuple[str, str, int]:
        return self.condition, self.run.fold.name, self.run.seed

    def __str__(self) -> str:
        return "{}, {}, seed {}".format(*self.key)


@dataclass(frozen=True)
class Plan:
    trials: list[Trial]
    others: list[Trial]
    """Of the conditions that --only left out. The report takes in those that are finished."""
    notes: list[str]

    def check_files(self) -> None:
        """Refuse paraphrases and edits that do not fit a fold. A run's identity reads both."""
        runs = [trial.run for trial in self.trials]
        for run in {(run.fold, run.paraphrase_file, run.edits): run for run in runs}.values():
            _ = run.identity


@dataclass(frozen=True)
class Planner:
    design: Design
    corpus: Corpus
    folder: Path
    overrides: dict[str, Any]
    paraphrases: Path | None
    edits: Path | None

    def plan(self, only: Sequence[str], fold_names: Sequence[str]) -> Plan:
        self._check_call(only)
        folds, trials, others, notes = Folds(self.design, self.corpus), [], [], []
        chosen = folds.named(fold_names)
        for table in self.design.tables.values():
            folds.named(table.folds or fold_names)
        for name, condition in self.design.conditions.items():
            own = folds.named(condition.folds) if condition.folds else chosen
            own = [fold for fold in own if fold in chosen or not fold_names]
            if only and name not in only:
                with suppress(UsageError):
                    others += self._trials(name, own)
            elif condition.optional and not only and (missing := self._missing(name)):
                notes.append(f"The condition {name} is left out, as it needs {missing}.")
            else:
                trials += self._trials(name, own)
                if clash := [key for key in self._own_settings(name) if key in self.overrides]:
                    notes.append(f"--set replaces {', '.join(clash)} of the condition {name}.")
        if not trials:
            raise UsageError(" ".join(["No condition has a run on these folds.", *notes]))
        # Seed by seed, so that a study that is cut short has whole comparisons.
        trials.sort(key=lambda trial: self.design.seeds.index(trial.run.seed))
        return Plan(trials, others, notes)

    def _check_call(self, only: Sequence[str]) -> None:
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

    def _missing(self, name: str) -> str | None:
        condition = self.design.conditions[name]
        if condition.paraphrases and not self.paraphrases:
            return "--paraphrases FILE, which `signloom paraphrase` writes"
        if condition.edits and not self.edits:
            return "--edits DIR, which `signloom edit` writes"
        return None

    def _trials(self, name: str, folds: list[Fold]) -> list[Trial]:
        if folds and (missing := self._missing(name)):
            raise UsageError(
                f"The condition {name} needs {missing}. Give it, or choose others with --only."
            )
        condition, trials = self.design.conditions[name], []
        paraphrases = self.paraphrases if condition.paraphrases else None
        edits = self.edits if condition.edits else None
        for fold in folds:
            try:
                recipe = fit_recipe(self._recipe(name, fold), paraphrases, edits)
            except UsageError as error:
                raise UsageError(f"The condition {name} cannot run. {error}") from None
            for seed in self.design.seeds:
                run = FoldRun(
                    corpus_name(self.corpus),
                    fold.split,
                    recipe,
                    Machines(recipe.mixed_precision, alone=True),
                    seed,
                    self.design.minutes,
                    paraphrase_file=paraphrases,
                    edits=edits,
                    stage_cache=self.folder / "stages",
                    fold=fold,
                )
                folder = self.folder / "runs" / name / _file_name(fold.name) / f"seed-{seed}"
                trials.append(Trial(name, run, folder))
        return trials

    def _recipe(self, name: str, fold: Fold) -> Recipe:
        recipe = self.design.conditions[name].recipe
        layers = self.design.set, fold.overrides, self._own_settings(name), self.overrides
        overrides: dict[str, Any] = {}
        for key, value in (pair for layer in layers for pair in dotted(layer)):
            overrides.pop(key, None)  # They apply in order, so the winner moves to the end.
            overrides[key] = value
        return load_recipe(recipe, overrides)

    def _own_settings(self, name: str) -> dict[str, Any]:
        """A key such as "augment.*" stands for every real number in that table of the recipe."""
        condition, settings = self.design.conditions[name], dict[str, Any]()
        for key, value in dotted(condition.set):
            keys = [key]
            if key.endswith(".*"):
                known = dotted(load_recipe(condition.recipe).model_dump())
                keys = [k for k, v in known if k.startswith(key[:-1]) and isinstance(v, float)]
            settings |= dict.fromkeys(keys or [key], value)
        return settings


def corpus_name(corpus: Corpus) -> str:
    return "/".join(Path(os.path.normpath(corpus.path)).parts[-2:])


def _file_name(name: str) -> str:
    """A signer can be called anything."""
    safe = re.sub(r"[^\w-]", "_", name)[:40]
    return safe if safe == name else f"{safe}-{digest(name)[:8]}"
