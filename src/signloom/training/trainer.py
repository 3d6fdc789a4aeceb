"""The steps of one stage. A step depends only on the weights, the optimiser and its number.

It never waits for the device: what it logs stays there until a dev check reads it.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import psutil  # type: ignore[import-untyped]
import torch
from torch import Tensor

from signloom import ranks
from signloom.errors import SignloomError
from signloom.inputs.dataset import Dataset
from signloom.models.device import own_device
from signloom.models.model import Model
from signloom.training import optimiser
from signloom.training.batches import Batch, Examples
from signloom.training.distributed import ProcessGroup
from signloom.training.losses import Objective, Terms
from signloom.training.recipe import Recipe
from signloom.training.rehearsal import Rehearsal

MOST_LOADERS = 4
LEARNING_COPIES = 3
"""Of each weight that learns: its gradient and Adam's two moments."""


class Trainer:
    def __init__(
        self,
        model: Model,
        recipe: Recipe,
        name: str,
        train: Dataset,
        group: ProcessGroup,
        seed: int,
        base_label_counts: Tensor | None,
    ) -> None:
        """`base_label_counts` describe the `--from` model's sentences, which rehearsal imitates."""
        self.model, self.name, self.group = model, name, group
        self.stage = stage = recipe.stages[name]
        self._seed, self._augmentation = (seed, list(recipe.stages).index(name)), recipe.augment
        self._teaches_side = model.settings.input.learns_side and "encoder" in stage.job.trains
        self.examples = Examples(train, model, stage, self._seed)
        _reseed(*self._seed)
        self.objective = Objective(model, recipe, stage, group.autocast).to(group.device)
        optimiser.start_training(model, stage)
        self._rehearsal = None
        if stage.rehearsal:
            clip_frames = float(self.examples.lengths.mean())
            self._rehearsal = Rehearsal(model, base_label_counts, clip_frames)
        self.optimisers = optimiser.make_optimisers(model, self.objective, stage, group.half_type)
        weights = *model.parameters(), *self.objective.parameters()
        self.parameters = [p for p in weights if p.requires_grad]
        self.scaler = torch.GradScaler(group.device.type, enabled=group.half_type == torch.float16)
        self._norms = torch.zeros((), device=group.device)

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            if state.get(name):  # A run that moves to an older GPU has no loss scale yet.
                part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        optimisers = {type(each).__name__: each for each in self.optimisers}
        others = {"scaler": self.scaler, "recombiner": self.examples.recombiner}
        others |= {"rehearsal": self._rehearsal} if self._rehearsal else {}
        return optimisers | others | dict(self.objective.named_children())

    def load(self, step: int) -> list[Batch]:
        """This process's share of a step's clips, in passes that fit in memory."""
        own = self.group.share(self.examples.of_step(step))
        batches = [self.examples.batch(some, step) for some in self.examples.passes(own)]
        pin = self.group.device.type == "cuda"
        return [batch.map(Tensor.pin_memory) if pin else batch for batch in batches]

    def batches(self, first: int, steps: int) -> Iterator[list[Batch]]:
        """Those of each step from `first` on. Now and then it stops to align the signs afresh."""
        recombiner, stage = self.examples.recombiner, self.stage
        reads_signs = "encoder" in stage.job.trains and recombiner.has_work
        updates = stage.recombination.alignment_steps(steps) if reads_signs else []
        for start, stop in pairwise(sorted({first, steps, *(n for n in updates if n > first)})):
            if start in updates:
                self.model.eval()
                recombiner.update(self.group, label_others=start != updates[0])
                optimiser.start_training(self.model, stage)
            yield from self.load_ahead(range(start, stop))

    def load_ahead(self, steps: range) -> Iterator[list[Batch]]:
        """On an accelerator, idle cores read the coming steps.

        Threads do, as reading releases the GIL. A DataLoader's processes would copy every batch
        of video through shared memory.
        """
        if self.group.device.type == "cpu":
            yield from map(self.load, steps)
            return
        loaders = min(ranks.cores(), MOST_LOADERS)
        with ThreadPoolExecutor(loaders, initializer=own_device) as pool:
            yield from pool.map(self.load, steps, buffersize=loaders)

    def gradients(self, step: int, batches: list[Batch]) -> Terms:
        """Set the gradient of the mean loss over the step's clips, on every process.

        The networks take the steps in turn, so that each meets batches of its own.
        """
        device, member = self.group.device, step % len(self.model.networks)
        _reseed(*self._seed, step, self.group.rank)
        for parameter in self.parameters:
            parameter.grad = None
        clips = len(self.examples.of_step(step))
        scale = self.scaler.scale(torch.full((), 1 / clips, device=device))
        totals: Terms = {}
        for batch in batches:
            try:
                batch = batch.to(device).augmented(self._augmentation, self.stage.word_dropout)
                batch = batch.with_wrong_sides() if self._teaches_side else batch
                terms = self.objective.backward(self.model.networks[member], batch, scale)
            except torch.OutOfMemoryError:
                way_out = _smaller_pass(self.name, len(batch.records))
                raise SignloomError(
                    f"The device ran out of memory in the stage {self.name}. {way_out}"
                ) from None
            totals = add_terms(totals, terms)
        if self._rehearsal and (drift := self._rehearsal(member)) is not None:
            (self.stage.rehearsal * scale * clips / self.group.size * drift).backward()
        self.group.sum_gradients(self.parameters)
        return totals

    def step(self, step: int, steps: int, batches: list[Batch]) -> Terms:
        """Take step number `step` of `steps`. The result is summed over this process's clips."""
        terms = self.gradients(step, batches)
        for each in self.optimisers:
            self.scaler.unscale_(each)
        norm = torch.nn.utils.clip_grad_norm_(
            self.parameters, self.stage.gradient_norm or torch.inf
        )
        # Only float16 waits here: if its loss scale was too high, `update` lowers it.
        if not self.scaler.is_enabled() or norm.isfinite() or self.scaler.get_scale() <= 1:
            self._norms += norm
            for each in self.optimisers:
                optimiser.set_rates(each, self.stage, step, steps)
                self.scaler.step(each)
        self.scaler.update()
        return terms

    def wait(self) -> None:
        """Wait for the steps so far, and stop if they have diverged."""
        if not self._norms.isfinite():
            raise SignloomError(
                f"Training diverged in the stage {self.name}. Start again with --overwrite and a "
                "lower rate (--set learning_rate=...) or --set mixed_precision=false."
            )

    def time_step(self, budget_s: float) -> float:
        """The seconds that a step of the mean size takes. It trains the model a little."""
        examples, loads_ahead = self.examples, self.group.device.type != "cpu"
        steps = range(examples.steps_an_epoch)
        frames = np.array([examples.lengths[examples.of_step(step)].sum() for step in steps])
        seconds_a_frame, deadline = [], time.perf_counter() + budget_s
        for step in np.abs(frames - frames.mean()).argsort().tolist():
            self.step(step, 1_000_000, self.load(step))  # Not timed, as new shapes start slowly.
            batches = self.load(step)
            self.wait()
            started = time.perf_counter()
            self.step(step, 1_000_000, batches if loads_ahead else self.load(step))
            self.wait()
            seconds_a_frame.append((time.perf_counter() - started) / frames[step])
            if self.group.from_first(time.perf_counter() > deadline):
                break
        return self.group.from_first(float(np.median(seconds_a_frame) * frames.mean()))


def add_terms(totals: Terms, terms: Terms) -> Terms:
    return totals | {n: totals[n] + value if n in totals else value for n, value in terms.items()}


def check_memory(model: Model, recipe: Recipe, train: Dataset, group: ProcessGroup) -> None:
    """Refuse a run if a low estimate for any stage's longest clips exceeds what is free."""
    free, longest = _free_bytes(group.device), sorted(train.clips.lengths, reverse=True)
    for name, stage in recipe.stages.items():
        optimiser.start_training(model, stage)
        weights = LEARNING_COPIES * sum(p.nbytes for p in model.parameters() if p.requires_grad)
        clips = -(-stage.clips_a_step(len(longest)) // group.size)
        clips = min(stage.clips_at_once or clips, clips)
        frames = sum(longest[:clips]) if "encoder" in stage.job.trains else 0
        needed = weights + frames * model.networks[0].encoder.least_bytes_a_frame(stage.views)
        if needed > free and stage.steps != 0:
            way_out = _smaller_pass(name, clips) if weights < free else "Choose a smaller decoder."
            raise SignloomError(
                f"The stage {name} needs at least {needed / 1e9:.1f} GB beside the model, and "
                f"{group.device} has {free / 1e9:.1f} GB free. {way_out}"
            )
    model.eval()


def _smaller_pass(name: str, clips: int) -> str:
    if clips == 1:
        return "Cut the longest clips, or lower input.fps or input.size, in a new folder."
    return f"Give --set stages.{name}.clips_at_once={clips // 2}, which keeps the batch size."


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + idle
    return int(psutil.virtual_memory().available)


def _reseed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
