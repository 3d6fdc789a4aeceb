"""What a model stores so that it can say how sure it is."""

from pathlib import Path

from signloom.inputs.material import Material
from signloom.models.model import Model


def calibrate(folder: Path, model: Model, train: Material, dev: Material) -> None:
    """Called once, when training ends."""
