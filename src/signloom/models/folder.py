"""A model on disk. The folder holds all that it needs, and nothing in it runs code."""

import json
import shutil
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model

from signloom.errors import SignloomError
from signloom.files import atomic, read_versioned, write_json
from signloom.models.device import best_device
from signloom.models.kinds import TOKENIZERS
from signloom.models.model import Model, ModelSettings
from signloom.settings import Settings
from signloom.text.tokenizer import Words

FORMAT = 1
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"


class Provenance(Settings):
    """What a model was trained on."""

    corpus: str
    clips: int
    hours: float
    longest_clip_s: float
    typical_clip_s: float
    signers: tuple[str, ...]
    examples: tuple[str, ...]
    """A few of the commonest training sentences."""
    paraphraser: str | None = None
    """The LLM that wrote its paraphrases."""
    fine_tuned: bool = False

    def after(self, base: Self) -> Self:
        """For a model that was trained on `base` first."""
        both = {
            "fine_tuned": True,
            "corpus": f"{base.corpus}, then {self.corpus}",
            "clips": base.clips + self.clips,
            "hours": base.hours + self.hours,
            "longest_clip_s": max(base.longest_clip_s, self.longest_clip_s),
            "signers": tuple(sorted({*base.signers, *self.signers})),
            "paraphraser": self.paraphraser or base.paraphraser,
        }
        return self.model_copy(update=both)


def save(model: Model, provenance: Provenance, folder: Path) -> None:
    """The manifest is written last, so a folder that has one is whole."""
    write_json(folder / TOKENIZER, {"kind": model.text.kind, "state": model.text.state()})
    with atomic(folder / WEIGHTS, durable=True) as partial:
        try:
            save_model(model.network, str(partial))
        except SafetensorError as error:
            raise SignloomError(
                f"Could not write {folder / WEIGHTS} ({error}). Training is kept: "
                "free some space and run the same command again."
            ) from None
        shutil.copymode(folder / TOKENIZER, partial)  # safetensors makes its files private.
    manifest = {
        "format": FORMAT,
        "settings": model.settings.model_dump(mode="json"),
        "provenance": provenance.model_dump(mode="json"),
        "longest_sentence": model.longest_sentence,
        "glosses": model.glosses.state() if model.glosses else None,
    }
    write_json(folder / MANIFEST, manifest)


def load(folder: Path, device: torch.device | None = None) -> Model:
    manifest = _manifest(folder)
    try:
        tokenizer = json.loads((folder / TOKENIZER).read_bytes())
        model = Model(
            load_settings(folder),
            TOKENIZERS[tokenizer["kind"]](tokenizer["state"]),
            None if manifest["glosses"] is None else Words(manifest["glosses"]),
            manifest["longest_sentence"],
        )
        load_model(model.network, folder / WEIGHTS)
    except (SafetensorError, OSError, ValueError, KeyError, RuntimeError) as error:
        raise SignloomError(f"The model in {folder} is damaged ({error}). Copy it again.") from None
    model.network.to(device or best_device())
    return model


def load_settings(folder: Path) -> ModelSettings:
    return ModelSettings.parse(_manifest(folder)["settings"], str(folder / MANIFEST))


def load_provenance(folder: Path) -> Provenance:
    return Provenance.parse(_manifest(folder)["provenance"], str(folder / MANIFEST))


def _manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise SignloomError(
            f"{folder} holds no finished model: it has no {MANIFEST}. "
            "If its training was interrupted, run the same `train` command again."
        )
    return read_versioned(folder / MANIFEST, FORMAT)
