"""One run: a recipe on a split, from the files to a finished model folder."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import torch

from signloom.augment.edit.folder import EditFolder
from signloom.augment.paraphrase.file import Paraphrases, paraphrases_for
from signloom.corpus.clip import Problem
from signloom.corpus.split import Split, signers_of
from signloom.errors import SignloomError, UsageError
from signloom.files import digest, write_json, write_text
from signloom.inputs.material import Material
from signloom.media.identity import file_hash
from signloom.models import folder as model_folder
from signloom.models.model import Model, ModelSettings
from signloom.models.split_record import SplitRecord
from signloom.training import checkpoint, optimiser, run_folder, start
from signloom.training.machines import Machines
from signloom.training.memory import check_memory
from signloom.training.recipe import Recipe
from signloom.training.recipe_file import recipe_text
from signloom.training.schedule import Schedule, members_for, plan_steps
from signloom.training.trainer import Trainer
from signloom.translation.calibration import calibrate

RECIPE = "recipe.toml"
CURVES = "curves.json"
CURVES_FORMAT = 1
EXAMPLES_KEPT = 5


@dataclass(frozen=True)
class Run:
    corpus_name: str
    split: Split
    recipe: Recipe
    machines: Machines
    seed: int = 0
    minutes: float | None = None
    base: Path | None = None
    paraphrase_file: Path | None = None
    edits: Path | None = None
    stage_cache: Path | None = None
    """Where runs that begin with the same stages share their results."""

    @cached_property
    def record(self) -> SplitRecord:
        """A fine-tuned model has also met all that its base was trained on."""
        record = SplitRecord.of(self.split)
        inherited = SplitRecord.load(self.base).trained_on if self.base else []
        return replace(record, entries=record.entries + inherited)

    @cached_property
    def paraphrases(self) -> Paraphrases:
        """Those of the training sentences, less any that happen to be a held-out sentence."""
        if self.paraphrase_file is None:
            return Paraphrases({}, None)
        found = paraphrases_for(self.paraphrase_file, [clip.text for clip in self.split.train])
        held_out = {_letters(clip.text) for clip in self.split.dev + self.split.test}
        kept = {
            text: rest
            for text, each in found.by_sentence.items()
            if (rest := [paraphrase for paraphrase in each if _letters(paraphrase) not in held_out])
        }
        if not kept:
            raise SignloomError(
                f"{self.paraphrase_file} has no paraphrase of any training sentence. "
                "Make one for this corpus with `signloom paraphrase`."
            )
        return Paraphrases(kept, found.author)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that decides the result."""
        texts = [(clip.text, clip.gloss) for clip in self.split.train + self.split.dev]
        return {
            "recipe": self.recipe.identity(),
            "corpus or split": digest([repr(entry) for entry in self.record.entries], texts),
            "paraphrases": digest(self.paraphrases.by_sentence),
            "edits": self.edits and EditFolder(self.edits).identity(self.split.train),
            "--from": self.base and file_hash(self.base / model_folder.WEIGHTS),
            "--minutes": self.minutes,
            "--seed": self.seed,
        }

    def into(self, folder: Path) -> list[Problem]:
        """Train or resume, unless the folder is finished. Returns the clips that were left out."""
        with run_folder.claim(folder, self.identity) if self.machines.is_first else nullcontext():
            return self.into_claimed(folder, self.identity)

    def into_claimed(
        self, folder: Path, identity: dict[str, Any], members: int | None = None
    ) -> list[Problem]:
        """`members` takes the place of the number that the recipe would choose."""
        machines = self.machines
        if machines.from_first((folder / model_folder.MANIFEST).exists()):
            machines.say(f"{folder} is already trained.")
            return []
        trainer = self.trainer(folder)
        problems = trainer.train.problems + trainer.dev.problems
        for remark in trainer.train.notes + [f"Left out, {problem}" for problem in problems]:
            machines.say(remark)
        clips = len(trainer.train.usable)
        schedule = machines.from_first(run_folder.stored_schedule(folder))
        if schedule is None:
            steps = plan_steps(trainer, self.minutes)
            schedule = Schedule(steps, members or members_for(self.recipe, steps, clips))
        if schedule.members != trainer.model.settings.members:
            settings = trainer.model.settings.model_copy(update={"members": schedule.members})
            trainer.model = self._model(settings, trainer.train)
        if machines.is_first:
            run_folder.start(folder, identity, schedule)
        machines.say(f"Training on {clips} clips ({machines.device}): {schedule}.")
        curves = trainer.run(schedule.steps, self.shared_stages(schedule)).curves
        if machines.is_first:
            self._finish(folder, trainer, curves)
        machines.wait()
        return problems

    def trainer(self, folder: Path) -> Trainer:
        """Open the clips and build the model. Nothing is written to the folder yet."""
        if not self.split.train:
            raise UsageError(f"There are no training clips. {self.split.reason}")
        settings = self._settings()
        train = Material.open(self.split.train, settings.input)
        dev = Material.open(self.split.dev, settings.input)
        if not train.usable:
            raise SignloomError(f"No training clip can be used. First, {train.problems[0]}")
        train = replace(train, paraphrases=self.paraphrases.by_sentence)
        model = self._model(settings, train)
        glossed = sum(bool(train.records[index].gloss) for index in train.usable)
        if self.recipe.glosses and 0 < glossed < len(train.usable):
            use = "are used" if model.glosses else "are too few to use"
            self.machines.say(f"The glosses of {glossed} of {len(train.usable)} clips {use}.")
        if self.recipe.has_views:  # Last, since finding keypoints for a mask can take hours.
            clips = self.recipe.view.equip(train.clips, train.records, self.edits)
            train = replace(train, clips=clips, bare_clips=train.clips)
        return Trainer(model, self.recipe, train, dev, self.machines, self.seed, folder)

    def _settings(self) -> ModelSettings:
        settings = self.recipe.model_settings()
        if self.machines.count > 1:  # Each process extracts its share into the common cache.
            clips = self.split.train + self.split.dev + self.split.test
            settings.input.open(self.machines.share([clip.source for clip in clips]))
            self.machines.wait()
        if self.base:
            return model_folder.load_settings(self.base)
        fitted = settings.input.fitted([clip.source for clip in self.split.train])
        return settings.model_copy(update={"input": fitted})

    def _model(self, settings: ModelSettings, train: Material) -> Model:
        torch.manual_seed(self.seed)
        if self.base:
            model = start.continued_model(self.recipe, self.base, train)
        else:
            model = start.new_model(self.recipe, settings, train)
        for stage in self.recipe.stages.values():
            optimiser.check_parts(model.network, stage)
        model.network.to(self.machines.device)
        check_memory(model, self.recipe, train, self.machines)
        return model

    def shared_stages(self, schedule: Schedule) -> dict[str, Path]:
        """For each stage but the last, a file named after all that decides its result."""
        if self.stage_cache is None:
            return {}
        recipe = self.identity["recipe"] | {"members": schedule.members}
        stages, of_views = recipe.pop("stages"), [recipe.pop("view"), recipe.pop("objective")]
        key = digest(self.identity | {"recipe": recipe, "edits": None}, self.machines.count)
        shared = {}
        for name in list(stages)[:-1]:
            views = [of_views, self.identity["edits"]] if stages[name]["views"] else None
            key = digest(key, name, stages[name], schedule.steps[name], views)
            shared[name] = self.stage_cache / f"{key}.pt"
        return shared

    def _finish(self, folder: Path, trainer: Trainer, curves: list[dict[str, Any]]) -> None:
        self.record.save(folder)
        write_text(folder / RECIPE, recipe_text(self.recipe))
        write_json(folder / CURVES, {"format": CURVES_FORMAT, "checks": curves})
        calibrate(folder, trainer.model, trainer.train, trainer.dev)
        model_folder.save(trainer.model, self._provenance(trainer), folder)
        (folder / checkpoint.NAME).unlink()

    def _provenance(self, trainer: Trainer) -> model_folder.Provenance:
        train, fps = trainer.train, trainer.model.settings.input.fps
        records = [train.records[index] for index in train.usable]
        durations_s = [train.clips.lengths[index] / fps for index in train.usable]
        commonest = Counter(clip.text for clip in records).most_common(EXAMPLES_KEPT)
        provenance = model_folder.Provenance(
            corpus=self.corpus_name,
            clips=len(records),
            hours=sum(durations_s) / 3600,
            longest_clip_s=max(durations_s),
            typical_clip_s=median(durations_s),
            signers=tuple(signers_of(records)),
            examples=tuple(text for text, _ in commonest),
            paraphraser=self.paraphrases.author,
        )
        return (
            provenance.after(model_folder.load_provenance(self.base)) if self.base else provenance
        )


def _letters(text: str) -> str:
    """Loose on purpose: a paraphrase that differs only in punctuation still leaks a sentence."""
    return "".join(filter(str.isalnum, text.casefold()))
