"""The base of every settings class."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from signloom.errors import UsageError


class Settings(BaseModel):
    """Frozen and checked on construction. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: dict[str, Any], origin: str) -> Self:
        """Build from what a user wrote in `origin`, naming each wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [
                _key(fault["loc"], values)
                + ": "
                + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()
            ]
            raise UsageError(f"In {origin}: {'; '.join(faults)}.") from None


def _key(location: tuple[int | str, ...], values: dict[str, Any]) -> str:
    """The key as a user writes it, without the table's `kind` that pydantic puts into it."""
    table = values.get(str(location[0])) if location else None
    if isinstance(table, dict) and location[1:2] == (table.get("kind"),):
        location = location[:1] + location[2:]
    return ".".join(map(str, location))
