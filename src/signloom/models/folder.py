"""Where a model is saved and loaded. The folder holds all that it needs, and runs no code."""

import json
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_model

from signloom.errors import SignloomError
from signloom.files import atomic, digest, file_hash, read_versioned, write_json
from signloom.models.device import best_device
from signloom.models.model import Model, ModelSettings
from signloom.settings import Settings
from signloom.text.tokenizer import Pieces, Subwords, Words

FORMAT = 2
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"
CHECKSUMMED = (WEIGHTS, TOKENIZER, "calibration.json", "calibration.safetensors", "split.json")
"""These are right only together with the manifest and each other."""
RECIPE, CARD, SCORES = "recipe.toml", "README.md", "test-scores.json"
CARD_TITLE_END = "trained with signloom"
"""It tells a model card from the README of a folder that had another use."""
CURVES, CURVES_FORMAT = "curves.json", 1
RUN, CHECKPOINT, TENSORBOARD = "run.json", "checkpoint.pt", "tensorboard"
FILES = (MANIFEST, *CHECKSUMMED, RECIPE, CARD, SCORES, CURVES, CHECKPOINT, RUN)
_TOKENIZERS = {each.kind: each for each in (Words, Subwords, Pieces)}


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
    sign_language: str | None = None
    about: str | None = None

    def after(self, base: Self, keeps_sentences: bool) -> Self:
        """For a model that was trained on `base` first."""
        both = {
            "fine_tuned": True,
            "corpus": f"{base.corpus}, then {self.corpus}",
            "clips": base.clips + self.clips,
            "hours": base.hours + self.hours,
            "signers": tuple(sorted({*base.signers, *self.signers})),
        }
        if keeps_sentences:
            larger = max(self, base, key=lambda each: each.clips)
            both |= {"typical_clip_s": larger.typical_clip_s, "examples": larger.examples}
            both["longest_clip_s"] = max(base.longest_clip_s, self.longest_clip_s)
            for name in "paraphraser", "sign_language", "about":
                both[name] = getattr(self, name) or getattr(base, name)
        return self.model_copy(update=both)


class TestScores(Settings):
    exact: float
    """The share of whole sentences that are right, in percent."""
    clips: int
    new_signers: int
    """How many people signed them, if the model has learnt from none of these. Else 0."""


def save(model: Model, provenance: Provenance, folder: Path) -> None:
    """The manifest is written last, so a folder that has one is whole."""
    write_json(folder / TOKENIZER, {"kind": model.text.kind, "state": model.text.state()})
    with atomic(folder / WEIGHTS, durable=True) as partial:
        try:
            save_model(model, str(partial))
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
        "checksums": {n: _checksum(folder / n) for n in CHECKSUMMED if (folder / n).exists()},
    }
    write_json(folder / MANIFEST, manifest)


def load(folder: Path, device: torch.device | None = None) -> Model:
    manifest, settings = _manifest(folder), load_settings(folder)
    for name in CHECKSUMMED:
        if (
            name in manifest["checksums"]
            and _checksum(folder / name) != manifest["checksums"][name]
        ):
            raise SignloomError(
                f"{folder / name} is missing, damaged or from another model. Copy the whole "
                "model folder again."
            )
    try:
        tokenizer = json.loads((folder / TOKENIZER).read_bytes())
        text = _TOKENIZERS[tokenizer["kind"]](tokenizer["state"])
        glosses = None if manifest["glosses"] is None else Words(manifest["glosses"])
        model = Model(settings, text, glosses, manifest["longest_sentence"])
        weights = renamed_weights(load_file(folder / WEIGHTS))
        # The file holds a tensor that layers share under one of its names.
        own = model.state_dict()
        stored = {own[name].data_ptr(): tensor for name, tensor in weights.items()}
        model.load_state_dict({name: stored[tensor.data_ptr()] for name, tensor in own.items()})
    except (SafetensorError, OSError, ValueError, KeyError, RuntimeError) as error:
        raise SignloomError(f"The model in {folder} is damaged ({error}). Copy it again.") from None
    return model.to(device or best_device())


def load_settings(folder: Path) -> ModelSettings:
    return ModelSettings.parse(_manifest(folder)["settings"], str(folder / MANIFEST))


def load_provenance(folder: Path) -> Provenance:
    return Provenance.parse(_manifest(folder)["provenance"], str(folder / MANIFEST))


def has_glosses(folder: Path) -> bool:
    return _manifest(folder).get("glosses") is not None


def describe(folder: Path, sign_language: str | None, about: str | None) -> None:
    """Change what a finished model says of itself, where a new text is given."""
    manifest, given = _manifest(folder), {"sign_language": sign_language, "about": about}
    if new := {k: v for k, v in given.items() if v and v != manifest["provenance"].get(k)}:
        write_json(folder / MANIFEST, manifest | {"provenance": manifest["provenance"] | new})


def save_scores(folder: Path, scores: TestScores) -> None:
    write_json(folder / SCORES, {"format": 1, "scores": scores.model_dump()})


def load_scores(folder: Path) -> TestScores | None:
    """None if nothing was held out."""
    if not (folder / SCORES).exists():
        return None
    return TestScores.parse(read_versioned(folder / SCORES, 1)["scores"], str(folder / SCORES))


def clear(folder: Path) -> None:
    """Delete a model or a stopped run, and none of the user's own files beside it."""
    for path in [*map(folder.joinpath, FILES), *(folder / TENSORBOARD).glob("events.out.*")]:
        if path.exists() and (path.name != CARD or CARD_TITLE_END.encode() in path.read_bytes()):
            path.unlink()


def renamed_weights[T](weights: dict[str, T]) -> dict[str, T]:
    """Format 1 has `encoder.x`, or `encoder.members.2.x` in an ensemble."""
    old = re.compile(r"^(encoder|decoder)(?:\.members\.(\d+))?")
    return {
        old.sub(lambda found: f"networks.{found[2] or 0}.{found[1]}", name): tensor
        for name, tensor in weights.items()
    }


def _manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise SignloomError(
            f"{folder} holds no finished model: it has no {MANIFEST}. "
            "If its training was interrupted, run the same `train` command again."
        )
    manifest = read_versioned(folder / MANIFEST, FORMAT)
    try:
        manifest = _from_format_1(manifest, folder) if manifest["format"] == 1 else manifest
        for table in "settings", "provenance", "checksums":
            manifest[table] = dict(manifest[table])
    except KeyError, TypeError, ValueError:
        raise SignloomError(f"{folder / MANIFEST} is damaged. Copy the model again.") from None
    return manifest


def _from_format_1(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It has no checksums, and only its recipe shows whether the decoder was trained."""
    with suppress(OSError, ValueError, KeyError):
        stages = tomllib.loads((folder / RECIPE).read_text("utf-8"))["stages"].values()
        tasks = {stage["task"] for stage in stages if stage.get("steps") != 0}
        if tasks == {"recognise"} and not manifest["provenance"]["fine_tuned"]:
            manifest["settings"] |= {"output": "glosses", "decodes": False}
    return manifest | {"format": FORMAT, "checksums": {}}


def _checksum(path: Path) -> str | None:
    """JSON counts by its content, since git and editors change line endings."""
    with suppress(OSError, ValueError):
        return digest(json.loads(path.read_bytes())) if path.suffix == ".json" else file_hash(path)
    return None
