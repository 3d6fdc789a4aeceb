"""The training loop: stages, dev checks, early stopping and checkpoints."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import exp
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from signloom.evaluation.metrics import gloss_wer, quick_score
from signloom.inputs.dataset import Dataset
from signloom.models.folder import CHECKPOINT, TENSORBOARD
from signloom.models.model import Model
from signloom.models.search import SearchSettings
from signloom.progress import counted, progress, say
from signloom.text.normalise import meaning_key
from signloom.training import optimiser
from signloom.training.batches import Examples
from signloom.training.distributed import ProcessGroup
from signloom.training.losses import Terms
from signloom.training.recipe import Recipe
from signloom.training.run_folder import Checkpoint
from signloom.training.tasks import Measure
from signloom.training.trainer import Trainer, add_terms

MOST_DEV_CLIPS = 1000
CLIPS_TO_CHOOSE_BY = 30
"""A dev score on fewer clips is too noisy to stop early on, or to prefer earlier weights."""
STEPS_TO_LOOK = 5
"""The fewest steps of each network between two looks at whether it has learnt every sentence."""
SURE_TOKEN = 0.8
"""A sentence counts as learnt once its mean token probability is this high."""
CHECKPOINT_EVERY_S = 120
TRAINING_BETWEEN_SAVES = 20
"""A large model trains at least this many times as long as its checkpoint takes to write."""


@dataclass
class TrainingLoop:
    model: Model
    recipe: Recipe
    train: Dataset
    dev: Dataset
    group: ProcessGroup
    folder: Path
    trainer_for: Callable[[str], Trainer]
    """Given a stage's name."""

    def run(
        self,
        steps: dict[str, int],
        shared: dict[str, Path],
        after_first_stage: Callable[[Model], None],
    ) -> Checkpoint:
        """Train from the folder's checkpoint, if it has one, to the end of the last stage.

        `shared` says, for some stages, where runs that agree up to their end keep the result.
        """
        state = self._resume(shared)
        for name in list(self.recipe.stages)[state.stage :]:
            if steps[name]:
                self._run_stage(self.trainer_for(name), steps[name], state)
            if state.stage == 0:
                after_first_stage(self.model)
            state = state.after_stage(self._weights())
            if self.group.is_first:
                state.save(self.folder / CHECKPOINT)
                if name in shared:
                    state.save(shared[name])
        self.model.eval()
        return state

    def _resume(self, shared: dict[str, Path]) -> Checkpoint:
        candidates = [self.folder / CHECKPOINT, *reversed(shared.values())]
        path = self.group.from_first(next(filter(Path.exists, candidates), None))
        if path is None:
            return Checkpoint()
        state = Checkpoint.load(path)
        self.model.load_state_dict(state.weights or {})
        self.group.say(f"Resuming at step {state.step} of stage {state.stage + 1}, from {path}.")
        return state

    def _run_stage(self, trainer: Trainer, steps: int, state: Checkpoint) -> None:
        trainer.load_state(state.trainer or {})
        checks = set(np.linspace(0, steps, trainer.stage.checks + 1).round().tolist())
        terms: Terms = {}
        clips, due = 0, time.monotonic() + CHECKPOINT_EVERY_S
        with progress(f"Training ({trainer.name})", steps, state.step) as advance:
            for batches in trainer.batches(state.step, steps):
                if state.checks_since_best >= trainer.stage.patience:
                    self.group.say("Stopping early: the dev score no longer improves.")
                    break
                if trainer.stage.until_learnt and self._has_learnt(trainer, state.step):
                    break
                terms = add_terms(terms, trainer.step(state.step, steps, batches))
                clips += len(trainer.examples.of_step(state.step))
                state.step += 1
                advance()
                if state.step in checks:
                    self._check(trainer, state, terms, clips)
                    terms, clips = {}, 0
                if state.step in checks or time.monotonic() > due:
                    due = self._save(trainer, state)
        if state.best_weights is not None:
            self.model.load_state_dict(state.best_weights)
        if trainer.stage.until_learnt and (left := self._unlearnt(trainer)):
            self.group.say(f"It still misreads {counted(left, 'sentence')} of the table.")
        used = Counter(trainer.examples.recombiner.extra_used)
        state.extra_used = dict(used | Counter(state.extra_used))

    def _has_learnt(self, trainer: Trainer, step: int) -> bool:
        """Reading every clip costs about an epoch, so it looks only now and then.

        A sentence that is only just right would be wrong in the next take, so once the stage has
        begun it goes on until the model is sure.
        """
        if self.train.sentences:  # They have no clip to be read from.
            return False
        every = max(trainer.examples.steps_an_epoch, STEPS_TO_LOOK) * len(self.model.networks)
        return step % every == 0 and not self._unlearnt(trainer, SURE_TOKEN if step else 0)

    def _unlearnt(self, trainer: Trainer, least_probability: float = 0) -> int:
        """How many training sentences are read right from none of their clips."""
        model, records = self.model.eval(), self.train.records
        trainer.wait()
        self.group.copy_from_first(model.buffers())
        wanted = {i: meaning_key(records[i].text) for i in self.train.usable if records[i].text}
        right = [
            wanted[index]
            for index, reading in model.read_clips(self.train.clips, self.group.share([*wanted]))
            if meaning_key(reading.sentences[0]) == wanted[index]
            and exp(reading.hypotheses[0].score(1)) >= least_probability
        ]
        optimiser.start_training(model, trainer.stage)
        return len(set(wanted.values()) - set(self.group.gather(right)))

    def _check(self, trainer: Trainer, state: Checkpoint, terms: Terms, clips: int) -> None:
        trainer.wait()
        stage, name, totals = trainer.stage, trainer.name, Counter[str]()
        for own in self.group.gather([{term: float(value) for term, value in terms.items()}]):
            totals.update(own)
        skipped = int(totals.pop("ctc_skipped", 0))
        row = {f"train_{term}": total / clips for term, total in totals.items()}
        self.group.copy_from_first(self.model.buffers())
        dev, measure = Examples(self.dev, self.model, stage, []), stage.job.measure(stage.choose_by)
        if dev.pairs:
            row[f"dev_{measure}"] = score = dev_score(trainer, dev, measure)
            if len(dev.pairs) >= CLIPS_TO_CHOOSE_BY:
                self._choose(state, -score if measure in ("loss", "wer") else score)
        step = state.step + max((r["step"] for r in state.curves if r["stage"] != name), default=0)
        state.curves.append({"stage": name, "step": step, **row, "ctc_skipped": skipped})
        if self.group.is_first:
            self._report(name, step, row, skipped)

    def _choose(self, state: Checkpoint, score: float) -> None:
        state.checks_since_best = 0 if score > state.best_score else state.checks_since_best + 1
        if score >= state.best_score:
            state.best_score, state.best_weights = score, self._weights()

    def _report(self, name: str, step: int, row: dict[str, float], skipped: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        figures = ", ".join(f"{key.replace('_', ' ')} {value:.2f}" for key, value in row.items())
        too_short = f"; CTC skipped {counted(skipped, 'time')}, on clips too short for it"
        say(f"Step {step} ({name}): {figures}{too_short if skipped else ''}")
        with SummaryWriter(self.folder / TENSORBOARD) as curves:
            for key, value in row.items():
                curves.add_scalar(key.replace("_", "/", 1), value, step)

    def _save(self, trainer: Trainer, state: Checkpoint) -> float:
        """Write a checkpoint, and say when the next is due."""
        trainer.wait()
        started = time.monotonic()
        if self.group.is_first:
            state.weights, state.trainer = self.model.state_dict(), trainer.state()
            state.save(self.folder / CHECKPOINT)
        now = time.monotonic()
        return now + max(CHECKPOINT_EVERY_S, TRAINING_BETWEEN_SAVES * (now - started))

    def _weights(self) -> dict[str, Tensor]:
        return {name: own.to("cpu", copy=True) for name, own in self.model.state_dict().items()}


@torch.no_grad()
def dev_score(trainer: Trainer, dev: Examples, measure: Measure) -> float:
    """The clips are shared out among the processes."""
    model, objective, group = trainer.model.eval(), trainer.objective, trainer.group
    order = dev.lengths.argsort(kind="stable").tolist()[:: -(-len(dev.pairs) // MOST_DEV_CLIPS)]
    loss, outputs = 0.0, list[tuple[int, str]]()
    for examples in dev.passes(group.share(order)):
        batch = dev.batch(examples).to(group.device)
        if measure == "loss":
            for network in model.networks:
                output = objective.output(network, batch.signs, batch)
                loss += float(objective.total(objective.terms(output, batch)))
            continue
        with group.autocast():
            encoded = model.encode(batch.signs)
            if measure == "wer":
                texts = model.recognise(encoded)
            else:
                texts = [r.sentences[0] for r in model.read(encoded, SearchSettings(beams=1))]
        outputs += zip(examples, texts, strict=True)
    optimiser.start_training(model, trainer.stage)
    if measure == "loss":
        return sum(group.gather([loss])) / len(order) / len(model.networks)
    scored = [(text, dev.record(example)) for example, text in sorted(group.gather(outputs))]
    hypotheses = [text for text, _ in scored]
    if measure == "wer":
        return gloss_wer(hypotheses, [record.gloss for _, record in scored])
    return quick_score(measure, hypotheses, [[record.label for _, record in scored]])
