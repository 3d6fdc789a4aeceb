"""A recipe names a model and the stages that train it."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from signloom.augment.keypoint_changes import KeypointChanges
from signloom.augment.keypoint_view import KeypointView
from signloom.augment.kinds import ChangeSettings, ViewSettings
from signloom.models.model import ModelSettings
from signloom.settings import Settings

PARAPHRASE_SHARE = 0.6
Measure = Literal["chrf", "bleu4", "loss", "wer"]
Share = Annotated[float, Field(ge=0, lt=1)]


class Stage(Settings):
    task: Literal["translate", "recognise", "gloss_to_text"] = "translate"
    targets: Literal["original", "paraphrases"] = "original"
    """With "paraphrases", a clip is an example once for its sentence and once for each of those."""
    views: bool = False
    """Whether each batch is paired with its view."""

    steps: NonNegativeInt | None = None
    epochs: PositiveFloat | None = None
    """Used where `steps` is not given. With neither, the length follows the corpus's size."""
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

    checks: PositiveInt = 8
    """How many times the model is scored on dev."""
    choose_by: Measure = "chrf"
    patience: PositiveInt = 5
    """Stop after this many checks without a better dev score."""

    def clips_a_step(self, training_clips: int) -> int:
        if self.batch_size == "auto":
            return min(max(round(0.75 * training_clips**0.5), 16), 64)
        return self.batch_size


class ObjectiveSettings(Settings):
    """The terms that a stage with views adds to the translation loss."""

    consistency: NonNegativeFloat = 1.0
    """α, the weight of KL(clean ‖ view)."""
    discriminator: NonNegativeFloat = 1e-4
    """β, the weight of the gradient-reversal discriminator."""
    fixed_clean: bool = False
    """Hold the clean side fixed in both terms, which saves one backward pass."""
    translate_view: bool = False
    """Also apply the translation and label losses to the view."""


class Recipe(ModelSettings):
    members: PositiveInt | Literal["auto"] = 1  # type: ignore[assignment]
    """With "auto", as many as the steps suffice for."""
    glosses: bool = True
    """Use the table's glosses, if it has any."""
    mixed_precision: bool = True
    """On a GPU, and on a CPU that has bfloat16 instructions."""
    augment: ChangeSettings = KeypointChanges()
    view: ViewSettings = KeypointView()
    objective: ObjectiveSettings = ObjectiveSettings()
    stages: dict[str, Stage] = Field(min_length=1)

    @model_validator(mode="after")
    def _stages_suit_the_model(self) -> Self:
        for name, stage in self.stages.items():
            if stage.task == "gloss_to_text" and not self.decoder.reads_glosses:
                raise ValueError(f"stage {name}: the {self.decoder.kind} decoder reads no glosses")
            if stage.views and stage.task != "translate":
                raise ValueError(f'stage {name}: only a "translate" stage can have views')
        return self

    @property
    def has_views(self) -> bool:
        return any(stage.views for stage in self.stages.values())

    @property
    def has_paraphrases(self) -> bool:
        return any(stage.targets == "paraphrases" for stage in self.stages.values())

    def identity(self) -> dict[str, Any]:
        """All but `clips_at_once`, which a run that ran out of memory may change to resume."""
        return self.model_dump(mode="json", exclude={"stages": {"__all__": {"clips_at_once"}}})

    def model_settings(self) -> ModelSettings:
        """With "auto" members there is one, until the steps are planned."""
        settings = {name: getattr(self, name) for name in ModelSettings.model_fields}
        settings["members"] = 1 if self.members == "auto" else self.members
        return ModelSettings(**settings)

    def with_paraphrase_stage(self) -> Self:
        """Divide the last stage in two: paraphrases first, then the original sentences."""
        if self.has_paraphrases:
            return self
        *earlier, (name, last) = self.stages.items()
        first_share = PARAPHRASE_SHARE * last.share
        first = last.model_copy(update={"targets": "paraphrases", "share": first_share})
        second = last.model_copy(update={"share": last.share - first_share})
        stages = {**dict(earlier), f"{name}-paraphrases": first, name: second}
        return self.model_copy(update={"stages": stages})
