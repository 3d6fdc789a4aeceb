"""One step of one stage. A step depends only on the weights, the optimiser and its number."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signloom import ranks
from signloom.errors import SignloomError
from signloom.inputs.material import Material
from signloom.models.model import Model
from signloom.training import optimiser
from signloom.training.examples import Batch, Examples
from signloom.training.machines import Machines
from signloom.training.memory import explaining_exhaustion
from signloom.training.objective import Objective, Terms
from signloom.training.recipe import Recipe

MOST_LOADERS = 6


class Stepper:
    def __init__(
        self,
        model: Model,
        recipe: Recipe,
        name: str,
        material: Material,
        machines: Machines,
        seed: int,
    ) -> None:
        self.stage = stage = recipe.stages[name]
        self._name = name
        self._seed = seed, list(recipe.stages).index(name)
        self._changes, self._machines = recipe.augment, machines
        self.examples = Examples(material, model, stage, self._seed)
        _reseed(*self._seed)
        self.objective = Objective(
            model.network, stage, recipe.objective, recipe.view, machines.autocast
        ).to(machines.device)
        optimiser.start_training(model.network, stage)
        self.optimisers = optimiser.make_optimisers(self.objective, stage, machines.half_type)
        self.parameters = [p for p in self.objective.parameters() if p.requires_grad]
        self.scaler = torch.GradScaler(
            machines.device.type, enabled=machines.half_type == torch.float16
        )

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            if state.get(name):  # A run that moves to an older GPU has no loss scale yet.
                part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        parts: dict[str, Any] = {type(each).__name__: each for each in self.optimisers}
        parts["scaler"] = self.scaler
        if self.objective.discriminator is not None:
            parts["discriminator"] = self.objective.discriminator
        return parts

    def load(self, step: int) -> list[Batch]:
        """This process's share of a step's clips, in pieces that fit in memory."""
        own = self._machines.share(self.examples.of_step(step))
        pieces = self.examples.pieces(own)
        return [self.examples.batch(piece, step, self._changes) for piece in pieces]

    def load_ahead(self, steps: Iterable[int]) -> Iterator[tuple[int, list[Batch]]]:
        """On an accelerator, idle cores prepare the coming steps."""
        if self._machines.device.type == "cpu":
            yield from ((step, self.load(step)) for step in steps)
            return
        loaders = min(ranks.cores(), MOST_LOADERS)
        with ThreadPoolExecutor(loaders) as pool:
            coming: deque[tuple[int, Future[list[Batch]]]] = deque()
            for step in steps:
                coming.append((step, pool.submit(self.load, step)))
                if len(coming) > loaders:
                    ready, batches = coming.popleft()
                    yield ready, batches.result()
            yield from ((step, batches.result()) for step, batches in coming)

    def gradients(self, step: int, batches: list[Batch]) -> Terms:
        """Set the gradient of the mean loss over the step's clips, on every process."""
        machines = self._machines
        _reseed(*self._seed, step, machines.rank)
        self.objective.zero_grad()
        clips = len(self.examples.of_step(step))
        scale = self.scaler.scale(torch.ones((), device=machines.device) / clips)
        totals: dict[str, Tensor] = {}
        for batch in batches:
            with (
                explaining_exhaustion(self._name, len(batch.targets)),
                self.objective.network.learning(step),
            ):
                terms = self.objective.backward(batch.to(machines.device), scale)
            for name, value in terms.items():
                totals[name] = totals.get(name, 0) + value
        machines.sum_gradients(self.parameters)
        return {**totals, "clips": torch.tensor(sum(len(batch.targets) for batch in batches))}

    def step(self, step: int, steps: int, batches: list[Batch]) -> Terms:
        """Take step number `step` of `steps`. The result is summed over this process's clips."""
        terms = self.gradients(step, batches)
        for each in self.optimisers:
            self.scaler.unscale_(each)
        limit = self.stage.gradient_norm or torch.inf
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, limit)
        if not norm.isfinite() and self.scaler.get_scale() <= 1:  # It is 1 outside float16.
            raise SignloomError(
                f"Training diverged at step {step + 1}. Start again in another folder with a "
                "lower rate (--set learning_rate=...) or with --set mixed_precision=false."
            )
        if norm.isfinite():  # Else the loss scale was too high, and `update` lowers it.
            for each in self.optimisers:
                optimiser.set_rates(each, self.stage, step, steps)
                self.scaler.step(each)
        self.scaler.update()
        return terms


def _reseed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
