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
from signloom.models.split_record import SplitRecord
from signloom.studies.design import Design, dotted
from signloom.studies.folds import Fold, Folds, corpus_name
from signloom.studies.results import RunKey
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import Recipe, load_recipe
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

    def plan(self, only: Sequence[str], fold_names: Sequence[str]) -> tuple[list[Trial], list[str]]:
        """The runs to do, and notes for the report."""
        self._check_call(only)
        chosen, trials, notes = self.folds.named(fold_names), [], []
        for table in self.design.tables.values():
            self.folds.named(table.folds or fold_names)
        for name, condition in self.design.conditions.items():
            own = self.folds.named(condition.folds) if condition.folds else chosen
            own = [fold for fold in own if fold in chosen or not fold_names]
            if only and name not in only:
                continue
            if condition.optional and not only and (missing := self._missing(name, own)):
                notes.append(f"The condition {name} is left out, as it needs {missing}.")
                continue
            trials += [self.trial(name, fold, seed) for fold in own for seed in self.design.seeds]
            if clash := [key for key in self._own_settings(name) if key in self.overrides]:
                notes.append(f"--set replaces {', '.join(clash)} of the condition {name}.")
        if not trials:
            raise UsageError(" ".join(["No condition has a run on these folds.", *notes]))
        # Seed by seed, so that a study that is cut short has whole comparisons.
        trials.sort(key=lambda trial: self.design.seeds.index(trial.run.seed))
        return trials, notes

    def trial(self, name: str, fold: Fold, seed: int) -> Trial:
        if missing := self._missing(name, [fold]):
            raise UsageError(
                f"The condition {name} needs {missing}. Give it, or choose others with --only."
            )
        condition = self.design.conditions[name]
        paraphrases = self.paraphrases if condition.paraphrases else None
        edits = self.edits if condition.edits else None
        try:
            recipe = fit_recipe(self._recipe(name, fold), paraphrases, edits)
        except UsageError as error:
            raise UsageError(f"The condition {name} cannot run. {error}") from None
        split, record = self._split(fold, self._extra_tables(name, fold))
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
            shared_record=record,
        )
        folder = self.folder / "runs" / name / _file_name(fold.name) / f"seed-{seed}"
        return Trial(name, fold, run, folder)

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

    def _missing(self, name: str, folds: list[Fold]) -> str | None:
        condition = self.design.conditions[name]
        if condition.paraphrases and not self.paraphrases:
            return "--paraphrases FILE, which `signloom paraphrase` writes"
        if condition.edits and not self.edits:
            return "--edits DIR, which `signloom edit` writes"
        tables = (table for fold in folds for table in self._extra_tables(name, fold))
        return next((f"the extra table {table}" for table in tables if not table.exists()), None)

    def _extra_tables(self, name: str, fold: Fold) -> tuple[Path, ...]:
        corpus, tables = fold.corpus.path, self.design.conditions[name].extra
        return tuple(corpus.parent / table.replace("{table}", corpus.stem) for table in tables)

    def _split(
        self, fold: Fold, tables: tuple[Path, ...]
    ) -> tuple[Split, Callable[[], SplitRecord]]:
        if (fold, tables) not in self._splits:
            split = with_extra(fold.split, tables, self.layout, self.fps) if tables else fold.split
            self._splits[fold, tables] = split, cache(partial(SplitRecord.of, split))
        return self._splits[fold, tables]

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


def _file_name(name: str) -> str:
    """A signer can be called anything."""
    safe = re.sub(r"[^\w-]", "_", name)[:40]
    return safe if safe == name else f"{safe}-{digest(name)[:8]}"
