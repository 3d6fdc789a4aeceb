"""A study file: conditions × folds × seeds, and the tables to make of them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, StringConstraints, model_validator

from signloom.errors import UsageError
from signloom.settings import Settings
from signloom.training.recipe import read_toml

BUILT_IN = Path(__file__).parent / "built_in"
OWN_TABLES = "scores", "seen-unseen", "new-sentences", "judge", "examples", "conditions", "runs"
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Metric = Literal["exact", "bleu1", "bleu4", "chrf", "rouge_l"]
Figure = Metric | Literal["fidelity"]


class Condition(Settings):
    label: str | None = None
    """Its name in the report."""
    recipe: str = "default"
    """A built-in recipe, or a .toml file beside the study's."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Settings of the recipe. `"augment.*" = 0` sets every real number in that table."""
    folds: tuple[str, ...] = ()
    """In place of the study's."""
    paraphrases: bool = False
    """Whether it trains with the file that --paraphrases names."""
    edits: bool = False
    """Whether it trains with the folder that --edits names."""
    extra: tuple[str, ...] = ()
    """Tables for `train --extra`, beside the corpus. For clips.csv, "{table}" stands for clips."""
    optional: bool = False
    """Leave it out, rather than refuse the study, if it lacks a file or does not suit the input."""


class NamedFold(Settings):
    """The signers to hold out, and any settings of the recipe for this fold."""

    test: tuple[str, ...] = Field(min_length=1)
    dev: tuple[str, ...] = ()
    set: dict[str, Any] = Field(default_factory=dict)


class TableChoice(Settings):
    """A table of the report that compares some of the conditions."""

    title: str
    conditions: tuple[str, ...] = Field(min_length=1)
    """The first is the baseline."""
    folds: tuple[str, ...] = ()


class Publication(Settings):
    """What a paper reports for one public corpus, and how it is to be scored."""

    source: str
    tokenize: str | None = None
    ending: str = ""
    """Added to every reference and translation."""
    figures: dict[str, dict[str, dict[Figure, float]]]
    """By condition, then by fold."""


class Design(Settings):
    """The top level of a study file."""

    title: str = "Study"
    about: str = ""
    """A paragraph for the report."""
    conditions: dict[Name, Condition] = Field(min_length=1)
    folds: tuple[str, ...] = ()
    """Signers, named folds, "each-signer", or "split" for the split that `train` would choose.
    The default is the named folds, else the table's own split, else each signer."""
    named_folds: dict[Name, NamedFold] = Field(default_factory=dict)
    seeds: tuple[Seed, ...] = Field(default=(0, 1, 2), min_length=1)
    minutes: PositiveFloat | None = None
    """The training time of every run."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Settings of every recipe. A fold's override them, then a condition's, and then --set."""
    seen_signers: bool = False
    """Keep a tenth of the training signers' clips out of training, to score seen signers on."""
    metric: Metric = "bleu4"
    tables: dict[Name, TableChoice] = Field(default_factory=dict)
    published: dict[Literal["phoenix14t", "gsl", "lsat"], Publication] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_conditions(self) -> Self:
        named = [name for table in self.tables.values() for name in table.conditions]
        named += [name for paper in self.published.values() for name in paper.figures]
        if unknown := [name for name in named if name not in self.conditions]:
            raise ValueError(f"there is no condition {unknown[0]}")
        labels = ["Reference", *map(self.label, self.conditions)]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"the label {repeated[0]} is taken")
        if taken := [
            name for name in self.tables if name in OWN_TABLES or name.endswith("-changes")
        ]:
            raise ValueError(f"the report has a table of its own called {taken[0]}")
        return self

    def label(self, condition: str) -> str:
        return self.conditions[condition].label or condition


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as the KEY=VALUE pairs that `--set` takes."""
    for key, value in table.items():
        # The keys of `rates`, such as "encoder.head", have dots of their own.
        if isinstance(value, Mapping) and not any("." in inner for inner in value):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def load_design(name: str | Path) -> Design:
    """A built-in study, or a file. A file's recipes are looked for beside it."""
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise UsageError(
            f"There is no study {name}. Name a file, or one of: {', '.join(built_in)}."
        )
    design = Design.parse({"title": path.stem} | read_toml(path), f"the study {name}")
    conditions = {
        key: each.model_copy(update={"recipe": str(path.parent / each.recipe)})
        for key, each in design.conditions.items()
        if each.recipe.endswith(".toml")
    }
    return design.model_copy(update={"conditions": design.conditions | conditions})
