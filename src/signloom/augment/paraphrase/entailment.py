"""Whether one sentence follows from another, by a multilingual model of textual entailment."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from signloom.errors import SignloomError, first_line, needs_extra
from signloom.files import cache_folder, digest
from signloom.progress import progress

DEFAULT_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
CACHE_VERSION = 1
BATCH_TOKENS = 1500

type Pair = tuple[str, str]
"""A premise and a hypothesis."""


class Entailment:
    """Answers are kept on disk, so that folds share them and an interrupted run resumes."""

    def __init__(self) -> None:
        self.name = os.environ.get("SIGNLOOM_GUARD_MODEL") or DEFAULT_MODEL

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        """The probability that each hypothesis follows from its premise."""
        path = cache_folder("entailment") / f"{digest(CACHE_VERSION, self.name)}.sqlite"
        with closing(sqlite3.connect(path, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS answers (pair TEXT PRIMARY KEY, p REAL)")
            known = dict(store.execute("SELECT pair, p FROM answers"))
            missing = [pair for pair in dict.fromkeys(pairs) if digest(pair) not in known]
            for answers in self._compute(missing) if missing else ():
                with store:
                    store.executemany("REPLACE INTO answers VALUES (?, ?)", answers.items())
                known |= answers
        return [known[digest(pair)] for pair in pairs]

    def _compute(self, pairs: list[Pair]) -> Iterator[dict[str, float]]:
        tokenizer, model, label = self._loaded
        import torch

        def encode(some: list[Pair], **options: Any) -> Any:
            premises, hypotheses = map(list, zip(*some, strict=True))
            return tokenizer(premises, hypotheses, split_special_tokens=True, **options)

        lengths = dict(zip(pairs, map(len, encode(pairs).input_ids), strict=True))
        waiting = sorted(pairs, key=lengths.__getitem__, reverse=True)
        with progress("Checking meaning", len(pairs)) as advance:
            while waiting:
                size = max(BATCH_TOKENS // lengths[waiting[0]], 1)
                batch, waiting = waiting[:size], waiting[size:]
                inputs = encode(batch, padding=True, return_tensors="pt").to(model.device)
                with torch.inference_mode(), near_positions_only(model, lengths[batch[0]]):
                    probabilities = model(**inputs).logits.float().softmax(-1)[:, label]
                yield dict(zip(map(digest, batch), probabilities.tolist(), strict=True))
                advance(len(batch))

    @cached_property
    def _loaded(self) -> tuple[Any, Any, int]:
        with needs_extra("llm"):
            from transformers import AutoModelForSequenceClassification, AutoTokenizer
        import torch
        from safetensors import SafetensorError

        from signloom.models.device import best_device, half_type

        device = best_device()
        # A processor that has bfloat16 is four times as fast in it. A GPU is fast enough without.
        half = half_type(device) if device.type == "cpu" else None
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.name)
            model = AutoModelForSequenceClassification.from_pretrained(
                self.name, dtype=half or torch.float32
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise SignloomError(
                f"Cannot load the meaning guard's model, {self.name} ({first_line(error)}). "
                "Set SIGNLOOM_GUARD_MODEL to a folder that holds it, or use --filter paper."
            ) from None
        labels = {name.lower(): index for index, name in model.config.id2label.items()}
        if "entailment" not in labels:
            raise SignloomError(f"{self.name} cannot guard meaning: it has no entailment label.")
        return tokenizer, model.to(device).eval(), labels["entailment"]


@contextmanager
def near_positions_only(model: Any, tokens: int) -> Iterator[None]:
    """Let DeBERTa score only the distances that occur among `tokens`. Its output is the same.

    It otherwise scores every token against all 512 distances, a quarter of the work on sentences.
    """
    span = getattr(model.config, "position_buckets", 0)
    if model.config.model_type != "deberta-v2" or tokens >= span:
        yield
        return
    encoder = model.deberta.encoder
    table = encoder.rel_embeddings.weight.data

    def use(reach: int) -> None:
        encoder.rel_embeddings.weight.data = table[span - reach : span + reach]
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = reach

    use(tokens)
    try:
        yield
    finally:
        use(span)
