"""Settings as users write them: the base of every settings class, and `--set`."""

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from signloom.errors import UsageError

type Overrides = Mapping[str, Any] | Sequence[str]
"""{"encoder.width": 256}, or the same as ["encoder.width=256"]."""

_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "a table",
    "model": "a table",
}


class Settings(BaseModel):
    """Frozen and checked on construction. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: dict[str, Any], origin: str) -> Self:
        """Build from what a user wrote in `origin`, naming each wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults: dict[str, list[str]] = {}
            for fault in error.errors():
                faults.setdefault(_key(fault, values), []).append(_cause(fault))
            said = [f"{key}{' or '.join(dict.fromkeys(causes))}" for key, causes in faults.items()]
            raise UsageError(f"In {origin}: {'; '.join(said)}.") from None


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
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


def _key(fault: Mapping[str, Any], values: Any) -> str:
    """The key as a user writes it, without the names that pydantic gives to a union's choices."""
    parts = []
    for part in fault["loc"]:
        if not isinstance(values, dict):
            break
        parts.append(str(part))
        values = values.get(part)
    return f"{'.'.join(parts)}: " if parts else ""


def _cause(fault: Mapping[str, Any]) -> str:
    kind, message = fault["type"], str(fault["msg"])
    if wanted := _TYPES.get(kind.partition("_")[0]):
        return f"must be {wanted}"
    message = message.removeprefix("Value error, ").replace("Input should", "must")
    return {"extra_forbidden": "no such setting", "missing": "it is missing"}.get(kind, message)
