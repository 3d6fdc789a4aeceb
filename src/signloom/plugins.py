"""The parts that a recipe can name: ours, and those that a plug-in registers.

A recipe or a model folder holds a part's name, never a module's, so neither can make code run.
"""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from pydantic_core import core_schema

from signloom.errors import UsageError
from signloom.settings import Settings

ENTRY_POINTS = "signloom.plugins"
BUILT_IN = {
    "input": {
        "keypoints": "inputs.keypoints",
        "pixels": "inputs.pixels",
        "features": "inputs.features",
    },
    "encoder": {
        "parts": "models.part_encoder",
        "sequence": "models.sequence_encoder",
        "signformer": "models.signformer.encoder",
        "s3d": "models.s3d_encoder",
        "small-video": "models.small_video_encoder",
    },
    "decoder": {
        "transformer": "models.decoder",
        "signformer": "models.signformer.decoder",
        "pretrained": "models.pretrained_decoder",
    },
    "augment": {
        "none": "augment.base",
        "keypoints": "augment.keypoints",
        "pixels": "augment.pixels",
        "features": "augment.features",
    },
    "loss": {},
}
"""The module of each of our parts. It is imported when a recipe names the part."""
BUILT_IN["view"] = BUILT_IN["augment"]

_registered: dict[tuple[str, str], type[Part]] = {}


class Part(Settings):
    """The settings of one part. A subclass gives `kind` a default, which is the part's name."""

    family: ClassVar[str]
    kind: str

    @classmethod
    def kinds(cls) -> list[str]:
        _load_installed()
        own = [kind for family, kind in _registered if family == cls.family]
        return sorted({*BUILT_IN[cls.family], *own})

    @classmethod
    def named(cls, values: Any) -> Self:
        """The part of this family that a recipe's table describes."""
        if isinstance(values, cls):
            return values
        if not isinstance(values, dict):
            raise ValueError("must be a table")
        return cls.class_named(str(values.get("kind"))).model_validate(values)

    @classmethod
    def class_named(cls, kind: str) -> type[Self]:
        if module := BUILT_IN[cls.family].get(kind):
            import_module(f"signloom.{module}")
        elif kind not in cls.kinds():
            raise ValueError(
                f"there is no {cls.family} called {kind}. If a plug-in provides it, install that "
                f"or add --plugin MODULE. Known here: {', '.join(cls.kinds()) or 'none'}"
            )
        return cast("type[Self]", _registered[cls.family, kind])


class ByKind:
    """Marks a field that holds any registered part of its type's family."""

    @classmethod
    def __get_pydantic_core_schema__(cls, family: type[Part], handler: object) -> Any:
        return core_schema.no_info_plain_validator_function(family.named)


def register[P: Part](part: type[P]) -> type[P]:
    """A class decorator that lets recipes name the part."""
    kind = part.model_fields["kind"].default
    if not isinstance(kind, str):
        raise UsageError(f'{part.__name__} needs a name: add `kind: str = "my-name"` to it.')
    ours, known = BUILT_IN[part.family].get(kind), _registered.get((part.family, kind), part)
    if part.__module__ != (f"signloom.{ours}" if ours else known.__module__):
        raise UsageError(f"{part.__module__}: the {part.family} name {kind} is taken.")
    _registered[part.family, kind] = part
    return part


def load(name: str) -> None:
    """Import a plug-in: an installed module, one in the current folder, or a .py file."""
    path = Path(name)
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), name)
    sys.path.append(str(folder.absolute()))
    try:
        if path.suffix == ".py" and not path.is_file():
            raise ImportError("there is no such file")
        if not module or module.startswith("."):
            raise ImportError("give a module's name, or a file that ends in .py")
        origin = getattr(import_module(module), "__file__", None)
        if path.suffix == ".py" and not (origin and path.samefile(origin)):
            raise ImportError(f"another module is called {module}. Rename your file")
    except (ImportError, SyntaxError) as error:
        raise UsageError(f"Cannot load the plug-in {name}: {error}.") from None


@cache
def _load_installed() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        load(entry.module)
