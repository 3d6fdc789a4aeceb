"""Recipes as TOML: built-in names, `extends`, and overrides from `--set`."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from signloom.errors import UsageError
from signloom.text.reading import read_text
from signloom.training.recipe import Recipe, Stage

BUILT_IN = Path(__file__).parent.parent / "recipes"
Table = dict[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]
"""{"encoder.width": 256}, or the same as ["encoder.width=256"]."""

_KINDS = {"input": "keypoints", "encoder": "parts", "decoder": "transformer"}


def load_recipe(
    name: str | Path = "default", overrides: Overrides = (), fine_tuning_rate: float | None = None
) -> Recipe:
    """`fine_tuning_rate` keeps only the last stage, with its rates multiplied by it."""
    table: Table = {part: {"kind": kind} for part, kind in _KINDS.items()}
    for layer in _layers(_locate(name, Path()), ()):
        table = _apply(table, layer)
    if fine_tuning_rate:
        table["stages"] = _last_stage(table["stages"], fine_tuning_rate)
    for key, value in parse_overrides(overrides).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        if unknown := _table(value, "stages").keys() - table["stages"].keys():
            stages = ", ".join(table["stages"])
            raise UsageError(f"{name} has no stage {unknown.pop()}. Its stages are {stages}.")
        table = _apply(table, value)
    for part in ("augment", "view"):
        table[part] = {**_table(table, part), "kind": _table(table, "input")["kind"]}
    table = {key: value for key, value in table.items() if key not in Stage.model_fields}
    return Recipe.parse(table, f"the recipe {name}")


def recipe_text(recipe: Recipe) -> str:
    return tomli_w.dumps(recipe.model_dump(mode="json", exclude_none=True))


def parse_overrides(overrides: Overrides) -> Table:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    parsed = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as steps=500, not {override!r}.")
        try:
            parsed[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key.strip()] = text.strip()
    return parsed


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _last_stage(stages: Table, factor: float) -> Table:
    name, last = list(stages.items())[-1]
    stage = Stage.parse(last, f"the stage {name}")
    rates = {part: factor * rate for part, rate in stage.rates.items()}
    kept = stage.model_dump(exclude={"steps", "share", "targets"})
    return {name: {**kept, "learning_rate": factor * stage.learning_rate, "rates": rates}}


def _locate(name: str | Path, beside: Path) -> Path:
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(name), beside / str(name))
    if not path.is_file():
        raise UsageError(
            f"There is no recipe {name}. Name a file, or one of: {', '.join(built_in)}."
        )
    return path.resolve()


def _layers(path: Path, children: tuple[Path, ...]) -> list[Table]:
    """The file and those that it extends, the most basic first."""
    if path in children:
        raise UsageError(f"The recipe {path} extends itself.")
    table = read_toml(path)
    parent = table.pop("extends", None)
    return [*(_layers(_locate(parent, path.parent), (*children, path)) if parent else ()), table]


def _apply(table: Table, layer: Table) -> Table:
    """A stage's setting at the top of a layer goes to every stage that does not set it there.

    It also stays at the top of the table, for stages that later layers add.
    """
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
