"""What changes when a run starts from another run's model."""

from dataclasses import replace
from pathlib import Path

from signloom.corpus.split import Split
from signloom.corpus.split_summary import describe
from signloom.errors import UsageError
from signloom.models import folder as model_folder
from signloom.models.folder import RECIPE
from signloom.models.model import Model
from signloom.models.split_record import SplitRecord
from signloom.training.recipe import Overrides, Recipe, Table, load_recipe

RATE_FACTOR = 0.25


def recipe_after(
    base: Path, name: str | Path | None, overrides: Overrides, built_in: Table
) -> Recipe:
    """The last stage of the base's recipe or of the named one, at lower rates."""
    already_lowered = model_folder.load_provenance(base).fine_tuned and name is None
    rate = 1.0 if already_lowered else RATE_FACTOR
    recipe = load_recipe(name or base / RECIPE, overrides, rate, built_in=built_in)
    before = load_recipe(base / RECIPE)
    for part in ("input", "encoder", "decoder"):
        if getattr(recipe, part) != getattr(before, part):
            raise UsageError(
                f"--from keeps the model's network, but this recipe has other {part} settings. "
                "Leave out --recipe, and any --set that changes them."
            )
    members = model_folder.load_settings(base).members
    if "members" in recipe.model_fields_set and recipe.members not in ("auto", members):
        raise UsageError(f"--from keeps the model's {members} members. Do not set `members`.")
    return recipe.model_copy(update={"members": members})


def take_weights(model: Model, base: Model) -> None:
    learned = base.state_dict()
    if bool(base.glosses) != bool(model.glosses):  # The encoder's labels are of another kind now.
        learned = {name: tensor for name, tensor in learned.items() if "labels." not in name}
    for name, tensor in model.state_dict().items():
        if name in learned:  # A vocabulary that has grown keeps its first rows.
            common = tuple(map(slice, map(min, tensor.shape, learned[name].shape, strict=True)))
            tensor[common] = learned[name][common]


def split_after(base: Path, split: Split) -> Split:
    """Clips that the base was trained on can no longer be held out."""
    held_out = split.dev + split.test
    parts = zip(held_out, SplitRecord.load(base).splits_of(held_out), strict=True)
    known = [clip for clip, part in parts if part == "train"]
    if not known:
        return split
    moved = set(known)
    dev, test = ([clip for clip in clips if clip not in moved] for clips in (split.dev, split.test))
    reason = f"{split.reason} Training also takes {len(known)} that the --from model has learned."
    return replace(split, train=split.train + known, dev=dev, test=test, reason=reason)


def describe_after(base: Path, split: Split) -> list[str]:
    """As `describe`, counting the base's signers as seen."""
    return describe(split, model_folder.load_provenance(base).signers)
