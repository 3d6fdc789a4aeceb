"""Reading an mBART, mT5 or T5 from the Hugging Face hub or a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from safetensors import SafetensorError

from signloom.errors import SignloomError, UsageError, first_line, needs_extra
from signloom.text.tokenizer import Pieces

Architecture = dict[str, bool | int | float | str]
DROPOUT_KEYS = {"mbart": "dropout", "mt5": "dropout_rate", "t5": "dropout_rate"}
"""The families that are supported, and what each one's config calls its dropout."""
# The fused kernel gains little at sentence lengths, and is very slow on a CPU in bfloat16.
_OPTIONS = {"attn_implementation": "eager", "dtype": torch.float32, "trust_remote_code": False}


def read_architecture(name: str) -> Architecture:
    """The plain values of the model's config, from which it can be built with no network."""
    with _reading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False).to_dict()
    if config["model_type"] not in DROPOUT_KEYS:
        raise UsageError(
            f"decoder.name: {name} is a {config['model_type']} model. Name an mBART, mT5 or T5."
        )
    return {
        key: value
        for key, value in config.items()
        if isinstance(value, int | float | str)
        and not key.startswith("_")
        and not key.endswith(("_token_id", "transformers_version"))
    }


def read_tokenizer(name: str) -> Any:
    with _reading(name) as transformers:
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def pieces_of(name: str) -> Pieces:
    tokenizer = read_tokenizer(name)
    special = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
    scored = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    pieces = Pieces((piece, score) for piece, score in scored if piece not in special)
    if len(pieces.names) < 2:  # Without its files, transformers makes an empty tokenizer.
        raise SignloomError(f"{name} has no tokenizer. Copy the whole folder of the model.")
    return pieces


def random_model(architecture: Architecture, dropout: float) -> Any:
    """Its vocabulary is a stand-in, which the caller replaces."""
    with needs_extra("video"):
        import transformers

    values = {**architecture, **_dropout(architecture, dropout), "vocab_size": 4}
    config = transformers.AutoConfig.for_model(**values)
    return transformers.AutoModelForSeq2SeqLM.from_config(config, **_OPTIONS)


def pretrained_model(name: str, architecture: Architecture, dropout: float) -> Any:
    with _reading(name) as transformers:
        model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, output_loading_info=True, **_dropout(architecture, dropout), **_OPTIONS
        )
    if missing := sorted(report["missing_keys"]):
        raise SignloomError(
            f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. Download it again."
        )
    return model


def _dropout(architecture: Architecture, rate: float) -> dict[str, float]:
    return {DROPOUT_KEYS[str(architecture["model_type"])]: rate}


@contextmanager
def _reading(name: str) -> Iterator[ModuleType]:
    with needs_extra("video"):
        import transformers

    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise SignloomError(
            f"Cannot load the language model {name} ({first_line(error)}). Download it where there "
            "is a connection, with `hf download NAME --local-dir FOLDER`, and give "
            "--set decoder.name=FOLDER."
        ) from None
