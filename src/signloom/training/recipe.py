"""A recipe names a model and the stages that train it. It is read from TOML and `--set`."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from signloom.augment.base import Augmentation, View
from signloom.corpus.clip import Clip
from signloom.errors import UsageError
from signloom.inputs.features import FeatureInput, are_features
from signloom.inputs.signs import InputKind
from signloom.models.model import Architecture
from signloom.models.network import EncoderSettings
from signloom.plugins import ByKind
from signloom.settings import Overrides, Settings, parse_overrides
from signloom.text.reading import read_text
from signloom.training.stage import Share, Stage

BUILT_IN = Path(__file__).parent.parent / "recipes"
PARAPHRASE_SHARE = 0.6
_KINDS = {"encoder": "parts", "decoder": "transformer"}
_KINDS |= dict.fromkeys(("input", "augment", "view"), "keypoints")

type Table = dict[str, Any]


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


class FineTuningSettings(Settings):
    """What `--from` chose for its table."""

    takes: Literal["network", "encoder"] = "network"
    """For another corpus, the vocabularies and the decoder start afresh."""
    keeps: Share = 0.0
    """The share of the way back to the base's weights that is gone after the first stage."""
    lesson: bool = False
    """Whether the words that the base knows stay as they are, and a few clips with no split are
    all learnt after a twin has been scored on some."""
    plain_stage: Stage | None = None
    """The stage that a lesson's were made from, with which the next `--from` begins."""

    @property
    def continues(self) -> bool:
        return self.takes == "network"


class Recipe(Architecture):
    members: PositiveInt | Literal["auto"] = 1
    """With "auto", as many as the steps suffice for."""
    member_stretch: PositiveFloat = 2.0
    """With "auto", each network gets at least this multiple of the usual steps."""
    fewest_dev_clips: NonNegativeInt = 0
    """`train` draws no dev clips if it would get fewer, as they are then worth more in training."""
    glosses: bool = True
    """Use the table's glosses, if it has any."""
    mixed_precision: bool = True
    """On a GPU, and on a CPU that has bfloat16 instructions."""
    augment: Annotated[Augmentation, ByKind]
    view: Annotated[View, ByKind]
    objective: ObjectiveSettings = ObjectiveSettings()
    fine_tuning: FineTuningSettings = FineTuningSettings()
    stages: dict[str, Stage] = Field(min_length=1)

    @model_validator(mode="after")
    def _stages_suit_the_model(self) -> Self:
        for part in self.augment, self.view:
            if not issubclass(self.input.gives, part.reads):
                raise ValueError(f"{part.family}.kind {part.kind} cannot read {self.input.kind}")
        for name, stage in self.stages.items():
            try:
                stage.job.check(self, stage.views)
            except ValueError as error:
                raise ValueError(f"stage {name}: {error}") from None
        return self

    @property
    def has_views(self) -> bool:
        return any(stage.views for stage in self.stages.values())

    @property
    def has_paraphrases(self) -> bool:
        return any(stage.targets == "paraphrases" for stage in self.stages.values())

    @property
    def decodes(self) -> bool:
        return any("decoder" in s.job.trains and s.steps != 0 for s in self.stages.values())

    def identity(self) -> dict[str, Any]:
        """All but `clips_at_once`, which a run that ran out of memory may change to resume."""
        return self.model_dump(mode="json", exclude={"stages": {"__all__": {"clips_at_once"}}})

    def with_paraphrase_stage(self) -> Self:
        """Divide the last stage in two: paraphrases first, then the original sentences."""
        if self.has_paraphrases:
            return self
        *earlier, (name, last) = self.stages.items()
        first_share = PARAPHRASE_SHARE * last.share
        reworded = {"targets": "paraphrases", "share": first_share, "until_learnt": False}
        first = last.model_copy(update=reworded)
        second = last.model_copy(update={"share": last.share - first_share})
        stages = {**dict(earlier), f"{name}-paraphrases": first, name: second}
        return self.model_copy(update={"stages": stages})


def built_in_recipes() -> Table:
    return {path.stem: read_toml(path) for path in sorted(BUILT_IN.glob("*.toml"))}


def load_recipe(
    name: str | Path = "default",
    overrides: Overrides = (),
    *,
    built_in: Table | None = None,
    clips: Sequence[Clip] = (),
) -> Recipe:
    """`built_in` are the built-in recipes as a stopped run knew them.

    If the `clips` are features, a recipe for poses reads them instead.
    """
    table: Table = {part: {"kind": kind} for part, kind in _KINDS.items()}
    for layer in _layers(str(name), Path(), built_in or built_in_recipes(), ()):
        table = _apply(table, layer)
    with suppress(ValueError):  # An unknown kind is reported below.
        reads_poses = InputKind.class_named(_table(table, "input")["kind"]).reads_poses
        if reads_poses and are_features([clip.source for clip in clips]):
            table = _for_features(table)
    for key, value in parse_overrides(overrides).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        if unknown := _table(value, "stages").keys() - table["stages"].keys():
            stages = ", ".join(table["stages"])
            raise UsageError(
                f"The recipe {name} has no stage {unknown.pop()}. Its stages are {stages}."
            )
        table = _apply(table, value)
    table = {key: value for key, value in table.items() if key not in Stage.model_fields}
    return Recipe.parse(table, f"the recipe {name}")


def recipe_text(recipe: Recipe) -> str:
    return tomli_w.dumps(recipe.model_dump(mode="json", exclude_none=True))


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _for_features(table: Table) -> Table:
    """An encoder that needs points gives way to the same layers without their hands and face."""
    table, encoder = _apply(table, {"input": {"kind": "features"}}), _table(table, "encoder")
    if issubclass(FeatureInput.gives, EncoderSettings.class_named(encoder["kind"]).reads):
        return table
    shared = EncoderSettings.class_named("sequence").model_fields.keys() & encoder.keys()
    return table | {"encoder": {key: encoder[key] for key in shared} | {"kind": "sequence"}}


def _layers(name: str, beside: Path, built_in: Table, children: tuple[object, ...]) -> list[Table]:
    """The recipe and those that it extends, the most basic first."""
    path = (beside / name).resolve()
    if name not in built_in and not path.is_file():
        raise UsageError(
            f"There is no recipe {name}. Name a file, or one of: {', '.join(built_in)}."
        )
    if path in children:
        raise UsageError(f"The recipe {path} extends itself.")
    table = dict(built_in[name] if name in built_in else read_toml(path))
    if parent := table.pop("extends", None):
        return [*_layers(str(parent), path.parent, built_in, (*children, path)), table]
    return [table]


def _apply(table: Table, layer: Table) -> Table:
    """A stage's setting at the top of a layer goes to every stage that does not set it there.

    It also stays at the top of the table, for stages that later layers add.
    """
    old, new = (_table(each, "input").get("kind") for each in (table, layer))
    for family in (Augmentation, View) if new and new != old else ():
        if _table(table, family.family).get("kind") == old:  # It follows the kind of input.
            table = table | {family.family: {"kind": new if new in family.kinds() else "none"}}
    inherited, shared = (
        {k: v for k, v in t.items() if k in Stage.model_fields} for t in (table, layer)
    )
    own, before = _table(layer, "stages"), _table(table, "stages")
    stages = {}
    for name in {**before, **own} or ["main"]:
        change = _merge(shared, _table(own, name))
        stages[name] = _merge(before.get(name, inherited), change)
        if "epochs" in change and "steps" not in change:
            stages[name].pop("steps", None)
    return {**_merge(table, layer), "stages": stages}


def _merge(old: Table, new: Table) -> Table:
    """Tables merge key by key, unless the new one names another `kind`."""
    if "kind" in old and new.get("kind", old["kind"]) != old["kind"]:
        return new
    merged = {**old, **new}
    for key in old.keys() & new.keys():
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            merged[key] = _merge(old[key], new[key])
    return merged


def _table(table: Table, key: str) -> Table:
    value = table.get(key, {})
    if not isinstance(value, dict):
        raise UsageError(f"{key} is a table of settings: write {key}.NAME = VALUE.")
    return value
