"""The settings of one stage of a recipe."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from signloom.inputs.dataset import Dataset
from signloom.plugins import ByKind
from signloom.settings import Settings
from signloom.training.losses import Loss
from signloom.training.recombination import RecombinationSettings
from signloom.training.tasks import TASKS, Measure, Task

Share = Annotated[float, Field(ge=0, lt=1)]


class Stage(Settings):
    """A default here or in a part is what a stored recipe without that key means, so it never
    changes. What a new run gets is set in the recipe files.
    """

    task: str = "translate"
    """Or "recognise" for the encoder alone, or "gloss_to_text" for a pretrained decoder alone."""
    targets: Literal["original", "paraphrases"] = "original"
    """With "paraphrases", a clip is an example once for its sentence and once for each of those."""
    views: bool = False
    """Whether each batch is paired with its view."""

    steps: NonNegativeInt | None = None
    """0 skips the stage."""
    epochs: PositiveFloat | None = None
    """Passes over the clips, where `steps` is not given. Else the length follows the corpus."""
    share: PositiveFloat = 1.0
    """Multiplies the stage's length."""
    batch_size: PositiveInt | Literal["auto"] = 32
    """Clips in one step, over all processes. "auto" is from 16 to 64, by the corpus's size."""
    clips_at_once: PositiveInt | None = None
    """Gradients are accumulated over passes of this many clips, to save memory."""

    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 2e-3
    rates: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Other learning rates for named parts of the network, such as "decoder"."""
    frozen: tuple[str, ...] = ()
    """Parts of the network that do not change."""
    betas: tuple[Share, Share] = (0.9, 0.98)
    weight_decay: NonNegativeFloat = 0.05
    warmup: Share = 0.08
    """The share of the steps over which the rate rises."""
    decay: Literal["linear", "cosine"] = "linear"
    gradient_norm: NonNegativeFloat = 20.0
    """Longer gradients are shortened to this. 0 leaves them alone."""
    label_smoothing: Share = 0.1
    word_dropout: Share = 0.0
    """The share of the sentence so far that is hidden from the decoder, so that it must watch
    the signs and cannot recite."""
    label_weight: NonNegativeFloat = 1.0
    """The weight of the loss on the encoder's labels: CTC on glosses, or word alignment."""
    label_prior: float = Field(default=0.0, ge=0, le=1)
    """How far CTC discounts what is likely anyway, so that a gloss spreads over its whole sign."""
    recombination: RecombinationSettings = RecombinationSettings()
    rehearsal: NonNegativeFloat = 0.0
    """The weight of keeping the decoder's answers to imagined clips as they were."""
    losses: dict[str, Annotated[Loss, ByKind]] = Field(default_factory=dict)
    """Registered losses to add, each with its weight or a table of its settings."""

    checks: PositiveInt = 8
    """How many times the model is scored on dev."""
    choose_by: Measure = "chrf"
    """The dev score that picks the weights to keep. It needs 30 dev clips."""
    patience: PositiveInt = 5
    """Stop after this many checks without a better dev score."""
    until_learnt: bool = False
    """Stop as soon as each training sentence is read right from one of its clips."""

    @field_validator("task")
    @classmethod
    def _known_task(cls, task: str) -> str:
        if task not in TASKS:
            raise ValueError(f"must be one of {', '.join(TASKS)}")
        return task

    @field_validator("losses", mode="before")
    @classmethod
    def _key_is_kind(cls, losses: Any) -> Any:
        if not isinstance(losses, dict):
            return losses
        return {
            kind: {"kind": kind} | (own if isinstance(own, dict) else {"weight": own})
            for kind, own in losses.items()
        }

    @property
    def job(self) -> Task:
        return TASKS[self.task]

    def clips_in(self, dataset: Dataset) -> list[int]:
        return [index for index in dataset.usable if self.job.teaches(dataset.records[index])]

    def clips_a_step(self, training_clips: int) -> int:
        if self.batch_size == "auto":
            return min(max(round(0.75 * training_clips**0.5), 16), 64)
        return self.batch_size
