"""One run: a recipe on a split, from the files to a finished model folder."""

import math
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Any

import torch

from signloom.augment.base import CPU
from signloom.augment.edit.folder import EditFolder
from signloom.augment.paraphrase.file import Paraphrases
from signloom.corpus.clip import Clip, Problem, Sentence
from signloom.corpus.split import Split, signers_of
from signloom.errors import SignloomError, UsageError
from signloom.files import digest, file_hash, write_json, write_text
from signloom.inputs.dataset import Dataset
from signloom.models import folder as model_folder
from signloom.models.model import Model
from signloom.models.split_record import SplitRecord
from signloom.progress import counted
from signloom.training import initial_model, optimiser, run_folder, schedule
from signloom.training.datasets import as_taught, describe_extra, open_split, training_paraphrases
from signloom.training.distributed import ProcessGroup
from signloom.training.loop import TrainingLoop
from signloom.training.recipe import Recipe, Table, built_in_recipes, recipe_text
from signloom.training.trainer import Trainer, check_memory
from signloom.translation.calibration import calibrate
from signloom.translation.confidence import Calibration

EXAMPLES_KEPT = 5
TIMED_CLIPS, TIMING_S = 64, 0.5


@dataclass(frozen=True)
class Run:
    corpus_name: str
    split: Split
    recipe: Recipe
    group: ProcessGroup
    seed: int = 0
    minutes: float | None = None
    base: Path | None = None
    paraphrase_file: Path | None = None
    edits: Path | None = None
    stage_cache: Path | None = None
    """Where runs that begin with the same stages share their results."""
    built_in: Table = field(default_factory=built_in_recipes)
    """The built-in recipes that `recipe` was read with."""
    sign_language: str | None = None
    about: str | None = None

    @property
    def continued(self) -> Path | None:
        """The base, unless it is of another corpus and only gives the encoder a start."""
        return self.base if self.recipe.fine_tuning.continues else None

    @cached_property
    def record(self) -> SplitRecord:
        """A fine-tuned model has also met all that its base was trained on."""
        record = SplitRecord.of(self.split)
        inherited = SplitRecord.load(self.base).trained_on if self.base else []
        return replace(record, entries=record.entries + inherited)

    @cached_property
    def paraphrases(self) -> Paraphrases:
        if self.paraphrase_file is None:
            return Paraphrases({}, None)
        return training_paraphrases(self.paraphrase_file, self.split)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that decides the result."""
        split, extra = self.split, self.split.extra
        rows: list[Clip | Sentence] = [*split.train, *split.dev, *extra.labelled, *extra.sentences]
        texts = [(row.text, row.gloss) for row in rows]
        return {
            "recipe": self.recipe.identity(),
            "corpus or split": digest([repr(entry) for entry in self.record.entries], texts),
            "paraphrases": digest(self.paraphrases.by_sentence),
            "edits": self.edits and EditFolder(self.edits).identity(self.split.train),
            "--from": self.base and file_hash(self.base / model_folder.WEIGHTS),
            "--minutes": self.minutes,
            "--seed": self.seed,
        }

    @cached_property
    def recognises(self) -> bool:
        """Whether the model writes glosses, as it does if there is no text to learn."""
        if self.continued:
            return model_folder.load_settings(self.continued).output == "glosses"
        return not any(clip.text for clip in self.split.train)

    @cached_property
    def uses_glosses(self) -> bool:
        """Whether the encoder's labels are glosses. Where the sentence's words could serve instead,
        half the clips must have them, since a clip without labels teaches the encoder less.
        """
        recipe, clips = self.recipe, self.split.train
        glossed = sum(bool(clip.gloss) for clip in clips)
        needing = [
            name
            for name, stage in recipe.stages.items()
            if stage.steps != 0 and (stage.job.needs_glosses or stage.choose_by == "wer")
        ]
        if needing and not (recipe.glosses and glossed):
            raise UsageError(
                f"The stage {needing[0]} needs glosses. Add a gloss column to the table, "
                f"or leave the stage out with --set stages.{needing[0]}.steps=0."
            )
        had_glosses = bool(self.continued and model_folder.has_glosses(self.continued))
        if recipe.fine_tuning.lesson and not needing:  # Its frozen layers know the old labels.
            return had_glosses
        enough = 2 * glossed >= len(clips) if recipe.words_as_labels else glossed
        return recipe.glosses and bool(enough or needing or had_glosses)

    def claim(self, folder: Path, identity: Table, overwrite: bool) -> AbstractContextManager[None]:
        return (
            run_folder.claim(folder, identity, overwrite) if self.group.is_first else nullcontext()
        )

    def train_into(
        self, folder: Path, identity: Table, members: int | None = None
    ) -> list[Problem]:
        """Train or resume in a claimed folder, and return the clips that were left out.

        `members` takes the place of the number that the recipe would choose.
        """
        group = self.group
        finished = group.from_first((folder / model_folder.MANIFEST).exists())
        train, dev = self.datasets(views=not finished)
        opened = train, dev, train.unlabelled
        problems = [problem for each in opened if each for problem in each.problems]
        for remark in train.notes + [f"Left out, {problem}" for problem in problems]:
            group.say(remark)
        if finished:
            group.say(f"{folder} is already trained.")
            return problems
        if planned := group.from_first(run_folder.stored_schedule(folder)):
            group.say(f"Resuming the run in {folder}, with the recipe that is stored there.")
        else:
            planned = self.plan(train)
            planned = replace(planned, members=members or planned.members)
        model = self.model(train, planned.members)
        if group.is_first:
            run_folder.start(folder, identity, self.built_in, planned)
        glossed = sum(bool(train.records[index].gloss) for index in train.usable)
        if self.recipe.glosses and 0 < glossed < len(train.usable):
            use = "are used" if model.glosses else "are too few to use"
            group.say(f"The glosses of {glossed} of {len(train.usable)} clips {use}.")
        group.say(f"Training on {counted(len(train.usable), 'clip')} ({group.device}): {planned}.")
        trainer_for = partial(self.trainer, model, train)
        loop = TrainingLoop(model, self.recipe, train, dev, group, folder, trainer_for)
        state = loop.run(planned.steps, self.shared_stages(planned), self._after_first_stage)
        for line in describe_extra(self.split.extra, train, state.extra_used):
            group.say(line)
        if group.is_first:
            self.record.save(folder)
            write_text(folder / model_folder.RECIPE, recipe_text(self.recipe))
            curves_file = {"format": model_folder.CURVES_FORMAT, "checks": state.curves}
            write_json(folder / model_folder.CURVES, curves_file)
            calibrate(folder, model, train.corpus, dev, self.continued)
            model_folder.save(model, self._provenance(train), folder)
            (folder / model_folder.CHECKPOINT).unlink()
        group.wait()
        return problems

    def _after_first_stage(self, model: Model) -> None:
        if self.base and self.recipe.fine_tuning.keeps:
            initial_model.return_towards(model, self.base, self.recipe.fine_tuning.keeps)

    def datasets(self, views: bool = True) -> tuple[Dataset, Dataset]:
        """The training clips and the dev clips, opened."""
        split, recipe = self.split, self.recipe
        if not split.train:
            raise UsageError(f"There are no training clips. {split.reason}")
        if not (self.recognises or self.uses_glosses or any(clip.text for clip in split.train)):
            raise UsageError("The --from model knows no glosses, so its table needs a text column.")
        taught = as_taught(split, self.recognises, self.uses_glosses)
        base = model_folder.load(self.continued, self.group.device) if self.continued else None
        train, dev = open_split(taught, recipe.input, base, self.group)
        train = replace(train, paraphrases=self.paraphrases.by_sentence)
        if views and recipe.has_views:
            view_clips = recipe.view.equip(train.clips, train.records, self.edits)
            train = replace(train, view_clips=view_clips)
        return train, dev

    def plan(self, train: Dataset) -> schedule.Schedule:
        clips = {name: len(stage.clips_in(train)) for name, stage in self.recipe.stages.items()}
        for name, stage in self.recipe.stages.items():
            if stage.steps != 0 and not clips[name]:
                raise SignloomError(f"The stage {name} needs glosses, and no usable clip has any.")
        if self.minutes is None:
            return schedule.plan(self.recipe, clips)
        timed = self.model(train)  # It is thrown away, as the timing decides how many to build.

        def step_s(name: str, budget_s: float) -> float:
            return self.trainer(timed, train, name).time_step(budget_s)

        return schedule.plan_for_minutes(self.recipe, clips, self.minutes, step_s)

    def estimate_seconds(self) -> dict[str | Path, float]:
        """From a few timed steps. A shared stage is keyed by its file, any other by its name."""
        clips = self.split.train
        sample = Split(clips[:: math.ceil(len(clips) / TIMED_CLIPS)], [], [], "")
        counts = {n: sum(map(s.job.teaches, clips)) for n, s in self.recipe.stages.items()}
        planned = schedule.plan(self.recipe, counts)
        train, _ = replace(self, split=sample).datasets()
        model, shared, seconds = self.model(train), self.shared_stages(planned), {}
        for name, steps in planned.steps.items():
            if steps and self.recipe.stages[name].clips_in(train):
                trainer = self.trainer(model, train, name)
                larger = trainer.stage.clips_a_step(counts[name]) / len(trainer.examples.of_step(0))
                seconds[shared.get(name, name)] = steps * larger * trainer.time_step(TIMING_S)
        return seconds

    def trainer(self, model: Model, train: Dataset, stage: str) -> Trainer:
        counts = Calibration.load(self.continued).label_counts if self.continued else None
        return Trainer(model, self.recipe, stage, train, self.group, self.seed, counts)

    def model(self, train: Dataset, members: int = 1) -> Model:
        """The model to start from, on the device."""
        torch.manual_seed(self.seed)
        recipe, glosses = self.recipe, self.uses_glosses
        base = model_folder.load(self.base, CPU) if self.base else None
        if base and self.continued:
            model = initial_model.continued_model(recipe, train, base, glosses)
        else:
            model = initial_model.new_model(recipe, train, members, self.recognises, glosses)
            if base:
                initial_model.take_weights(model, base, "encoder.")
            initial_model.prime(model, train)
        for stage in recipe.stages.values():
            optimiser.check_parts(model, stage)
        check_memory(model.to(self.group.device), recipe, train, self.group)
        if base and recipe.fine_tuning.lesson and bool(base.glosses) == glosses:
            initial_model.freeze_known_words(model, base)
        return model

    def shared_stages(self, planned: schedule.Schedule) -> dict[str, Path]:
        """For each stage but the last, a file named after all that decides its result."""
        if self.stage_cache is None:
            return {}
        recipe = self.identity["recipe"] | {"members": planned.members}
        stages, of_views = recipe.pop("stages"), [recipe.pop("view"), recipe.pop("objective")]
        key = digest(self.identity | {"recipe": recipe, "edits": None}, self.group.size)
        shared = {}
        for name in list(stages)[:-1]:
            views = [of_views, self.identity["edits"]] if stages[name]["views"] else None
            key = digest(key, name, stages[name], planned.steps[name], views)
            shared[name] = self.stage_cache / f"{key}.pt"
        return shared

    def _provenance(self, train: Dataset) -> model_folder.Provenance:
        fps = train.clips.kind.fps
        records, own = [train.records[index] for index in train.usable], train.corpus.usable
        durations_s = [train.clips.lengths[index] / fps for index in train.usable]
        commonest = Counter(train.records[index].label for index in own).most_common(EXAMPLES_KEPT)
        provenance = model_folder.Provenance(
            corpus=self.corpus_name,
            clips=len(records),
            hours=sum(durations_s) / 3600,
            longest_clip_s=max(durations_s),
            typical_clip_s=median(durations_s[: len(own)]),
            signers=tuple(signers_of(records)),
            examples=tuple(text for text, _ in commonest),
            paraphraser=self.paraphrases.author,
            sign_language=self.sign_language,
            about=self.about,
        )
        if not self.base:
            return provenance
        return provenance.after(model_folder.load_provenance(self.base), bool(self.continued))
