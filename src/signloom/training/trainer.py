"""The training loop: stages, dev checks, early stopping and checkpoints."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from signloom.inputs.material import Material
from signloom.models.model import Model
from signloom.progress import counted, progress, say
from signloom.training import checkpoint, optimiser
from signloom.training.checkpoint import Checkpoint
from signloom.training.dev_check import dev_score, measure
from signloom.training.examples import Examples
from signloom.training.machines import Machines
from signloom.training.recipe import Recipe
from signloom.training.stepper import Stepper

CLIPS_TO_CHOOSE_BY = 30
"""A dev score on fewer clips is too noisy to stop early on, or to prefer earlier weights."""
CHECKPOINT_EVERY_S = 120
TRAINING_BETWEEN_SAVES = 20
"""A large model trains at least this many times as long as its checkpoint takes to write."""


@dataclass
class Trainer:
    model: Model
    recipe: Recipe
    train: Material
    dev: Material
    machines: Machines
    seed: int
    folder: Path

    def stepper(self, name: str) -> Stepper:
        return Stepper(self.model, self.recipe, name, self.train, self.machines, self.seed)

    def run(self, steps: dict[str, int], shared: dict[str, Path]) -> Checkpoint:
        """Train from the folder's checkpoint, if it has one, to the end of the last stage.

        `shared` says, for some stages, where runs that agree up to their end keep the result.
        """
        state = self._resume(shared)
        if state.weights is not None:
            self.model.network.load_state_dict(state.weights)
        for index, name in list(enumerate(self.recipe.stages))[state.stage :]:
            if steps[name]:
                self._run_stage(name, steps[name], state)
            state = Checkpoint(index + 1, weights=self._weights(), curves=state.curves)
            if self.machines.is_first:
                state.save(self.folder / checkpoint.NAME)
                if name in shared:
                    state.save(shared[name])
        self.model.network.eval()
        return state

    def _resume(self, shared: dict[str, Path]) -> Checkpoint:
        candidates = [self.folder / checkpoint.NAME, *reversed(shared.values())]
        path = self.machines.from_first(next(filter(Path.exists, candidates), None))
        if path is None:
            return Checkpoint()
        state = Checkpoint.load(path)
        self.machines.say(f"Resuming at step {state.step} of stage {state.stage + 1}, from {path}.")
        return state

    def _run_stage(self, name: str, steps: int, state: Checkpoint) -> None:
        stepper = self.stepper(name)
        if state.stepper is not None:
            stepper.load_state(state.stepper)
        checks = set(np.linspace(0, steps, stepper.stage.checks + 1).round().tolist())
        terms: Counter[str] = Counter()
        due = time.monotonic() + CHECKPOINT_EVERY_S
        with progress(f"Training ({name})", steps, state.step) as advance:
            for step, batches in stepper.load_ahead(range(state.step, steps)):
                if state.checks_since_best >= stepper.stage.patience:
                    self.machines.say("Stopping early: the dev score no longer improves.")
                    break
                terms.update(stepper.step(step, steps, batches))
                state.step = step + 1
                advance()
                if state.step in checks:
                    self._check(name, stepper, state, terms)
                    terms.clear()
                if state.step in checks or time.monotonic() > due:
                    due = self._save(stepper, state)
        if state.best_weights is not None:
            self.model.network.load_state_dict(state.best_weights)

    def _check(self, name: str, stepper: Stepper, state: Checkpoint, terms: Counter[str]) -> None:
        stage, network = stepper.stage, self.model.network
        totals: Counter[str] = Counter()
        for own in self.machines.gather([{term: float(value) for term, value in terms.items()}]):
            totals.update(own)
        clips, skipped = totals.pop("clips"), totals.pop("ctc_skipped", 0)
        row = {f"train_{term}": total / clips for term, total in totals.items()}
        self.machines.copy_from_first(network.buffers())
        dev = Examples(self.dev, self.model, stage, [])
        if dev.pairs:
            network.eval()
            score = dev_score(self.model, stepper.objective, stage, dev, self.machines)
            optimiser.start_training(network, stage)
            row[f"dev_{measure(stage)}"] = score
            if len(dev.pairs) >= CLIPS_TO_CHOOSE_BY:
                self._choose(state, -score if measure(stage) in ("loss", "wer") else score)
        earlier = {r["stage"]: r["step"] for r in state.curves if r["stage"] != name}
        step = max(earlier.values(), default=0) + state.step
        state.curves.append({"stage": name, "step": step, **row, "ctc_skipped": int(skipped)})
        self._report(name, step, row, int(skipped))

    def _choose(self, state: Checkpoint, score: float) -> None:
        state.checks_since_best = 0 if score > state.best_score else state.checks_since_best + 1
        if score >= state.best_score:
            state.best_score, state.best_weights = score, self._weights()

    def _report(self, name: str, step: int, row: dict[str, float], skipped: int) -> None:
        if not self.machines.is_first:
            return
        figures = ", ".join(f"{key.replace('_', ' ')} {value:.2f}" for key, value in row.items())
        times = counted(skipped, "time")
        too_short = f"; CTC skipped {times}, on clips too short for it" if skipped else ""
        say(f"Step {step} ({name}): {figures}{too_short}")
        with SummaryWriter(self.folder / "tensorboard") as curves:
            for key, value in row.items():
                curves.add_scalar(key.replace("_", "/", 1), value, step)

    def _save(self, stepper: Stepper, state: Checkpoint) -> float:
        """Write a checkpoint, and say when the next is due."""
        started = time.monotonic()
        if self.machines.is_first:
            state.weights, state.stepper = self.model.network.state_dict(), stepper.state()
            state.save(self.folder / checkpoint.NAME)
        now = time.monotonic()
        return now + max(CHECKPOINT_EVERY_S, TRAINING_BETWEEN_SAVES * (now - started))

    def _weights(self) -> dict[str, Tensor]:
        weights = self.model.network.state_dict()
        return {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
