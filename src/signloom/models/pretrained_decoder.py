"""MMTLB's translation network: a mapper into a pretrained encoder-decoder."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from signloom.errors import SignloomError, UsageError
from signloom.inputs.signs import Glosses
from signloom.models import hub_model
from signloom.models.network import Decoder, DecoderSettings, Encoded
from signloom.models.packing import Packing
from signloom.plugins import register
from signloom.text.tokenizer import PAD, SPECIAL_TOKENS, Pieces, Tokenizer, Words


@register
class PretrainedDecoderSettings(DecoderSettings):
    kind: str = "pretrained"
    name: str = "facebook/mbart-large-cc25"
    """An mBART, mT5 or T5: its name on the Hugging Face hub, or its folder."""
    weights: Literal["pretrained", "random"] = "pretrained"
    language: str = "de_DE"
    """For mBART, the code whose embedding starts each sentence."""
    dropout: float = Field(0.3, ge=0, lt=1)
    architecture: hub_model.Architecture | None = None
    """Set by training, so that a model folder needs nothing else."""

    reads_glosses = True

    def fitted(self, sentences: Sequence[str], whole_words: bool = False) -> tuple[Self, Tokenizer]:
        architecture = hub_model.read_architecture(self.name)
        pieces = hub_model.pieces_of(self.name).pruned(sentences)
        return self.model_copy(update={"architecture": architecture}), pieces

    def build(
        self, encoder_width: int, text: Tokenizer, glosses: Words | None, pretrained: bool
    ) -> PretrainedDecoder:
        assert self.architecture and isinstance(text, Pieces)
        if not pretrained or self.weights == "random":
            original = hub_model.random_model(self.architecture, self.dropout)
            return PretrainedDecoder(original, encoder_width, text, glosses)
        original = hub_model.pretrained_model(self.name, self.architecture, self.dropout)
        decoder = PretrainedDecoder(original, encoder_width, text, glosses)
        _take_vocabulary(decoder, original, self, text, glosses)
        return decoder


class PretrainedDecoder(Decoder):
    """It keeps the original's two stacks of layers, and has embeddings of its own."""

    sign_scale: Tensor
    """The size of the pretrained embeddings, which the mapper's output must match to be heard."""

    def __init__(self, original: Any, encoder_width: int, text: Pieces, glosses: Words | None):
        super().__init__()
        config = original.config
        self.width = width = int(config.d_model)
        self.mapper = nn.Sequential(
            nn.Linear(encoder_width, width), nn.ReLU(), nn.Linear(width, width)
        )
        nn.init.kaiming_normal_(self.mapper[0].get_parameter("weight"))
        nn.init.kaiming_normal_(self.mapper[2].get_parameter("weight"))
        self.register_buffer("sign_scale", torch.ones(()))
        self.reader, self.writer = original.get_encoder(), original.get_decoder()
        self._input_scale = getattr(self.writer.embed_tokens, "embed_scale", 1.0)
        self._output_scale = width**-0.5 if getattr(config, "scale_decoder_outputs", 0) else 1.0
        self._most_steps = getattr(config, "max_position_embeddings", torch.inf)
        self.reader.embed_tokens = self.writer.embed_tokens = None

        def table(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, width) * width**-0.5)

        self.embedding = table(len(text))
        self.gloss_embedding = table(len(glosses)) if glosses else None
        # Some T5 models share these with the embeddings and some do not, whatever the config says.
        self.output = None if config.model_type == "mbart" else table(len(text))
        self.bias = nn.Parameter(torch.zeros(len(text)))

    def read(self, encoded: Encoded) -> Encoded:
        return self._read(self.mapper(encoded.states).float() * self.sign_scale, encoded.mask)

    def read_glosses(self, glosses: Glosses) -> Encoded:
        assert self.gloss_embedding is not None
        states = functional.embedding(glosses.ids, self.gloss_embedding) * self._input_scale
        return self._read(states, glosses.ids != PAD)

    def _read(self, states: Tensor, mask: Tensor) -> Encoded:
        if states.shape[1] > self._most_steps:
            raise SignloomError(
                f"A clip has {states.shape[1]} steps, and the language model reads up to "
                f"{self._most_steps}. Cut it into sentences."
            )
        return Encoded(self.reader(inputs_embeds=states, attention_mask=mask)[0], mask)

    def write(self, memory: Encoded, tokens: Tensor, **caching: Any) -> Any:
        return self.writer(
            inputs_embeds=functional.embedding(tokens, self.embedding) * self._input_scale,
            encoder_hidden_states=memory.states,
            encoder_attention_mask=memory.mask,
            **caching,
        )

    def logits(self, states: Tensor) -> Tensor:
        output = self.embedding if self.output is None else self.output
        return functional.linear(states * self._output_scale, output, self.bias)

    def forward(self, memory: Encoded, previous: Tensor, packing: Packing) -> Tensor:
        return self.logits(packing.pack(self.write(memory, previous, use_cache=False)[0]))

    def start(self, memory: Encoded, beams: int) -> CachedState:
        rows = (each.repeat_interleave(beams, 0) for each in (memory.states, memory.mask))
        return CachedState(self, Encoded(*rows))


class CachedState:
    def __init__(self, decoder: PretrainedDecoder, memory: Encoded) -> None:
        self._decoder, self._memory = decoder, memory
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self._decoder.write(
            self._memory, tokens[:, None], cache=self._cache, use_cache=True
        )
        self._cache = output.cache
        return self._decoder.logits(output[0][:, 0])

    def select(self, rows: Tensor, clips: Tensor | None) -> None:
        self._cache.self_attention_cache.reorder_cache(rows)
        if clips is not None:  # Otherwise each row stays with its clip, whose beams share these.
            self._cache.cross_attention_cache.reorder_cache(rows)
            self._memory = Encoded(self._memory.states[rows], self._memory.mask[rows])


@torch.no_grad()
def _take_vocabulary(
    decoder: PretrainedDecoder,
    original: Any,
    settings: PretrainedDecoderSettings,
    text: Pieces,
    glosses: Words | None,
) -> None:
    """Copy the rows of the pieces that are kept. A gloss starts as the mean of its word's."""
    tokenizer = hub_model.read_tokenizer(settings.name)
    known, unknown = tokenizer.get_vocab(), tokenizer.unk_token_id
    start = tokenizer.pad_token_id
    if original.config.model_type == "mbart":
        if settings.language not in tokenizer.all_special_tokens:
            codes = ", ".join(code for code in tokenizer.all_special_tokens if "_" in code)
            raise UsageError(f"decoder.language must be one of {codes}, not {settings.language}.")
        start = known[settings.language]
    specials = [tokenizer.pad_token_id, start, tokenizer.eos_token_id, unknown]
    rows = torch.tensor(specials + [known.get(piece, unknown) for piece in text.names])
    embeddings = original.get_input_embeddings().weight
    for table, source in (decoder.embedding, embeddings), (decoder.output, original.lm_head.weight):
        if table is not None:
            # Characters that the original lacks start near its unknown piece, but apart.
            noise = torch.randn_like(table) * source[rows].std() / 2
            table.copy_(source[rows] + noise * (rows == unknown)[:, None])
    if hasattr(original, "final_logits_bias"):
        decoder.bias.copy_(original.final_logits_bias[0, rows])
    decoder.sign_scale.copy_(decoder.embedding.std() * decoder._input_scale)
    if glosses and decoder.gloss_embedding is not None:
        for row, gloss in enumerate(glosses.state(), SPECIAL_TOKENS):
            pieces = tokenizer.encode(gloss.lower(), add_special_tokens=False) or [unknown]
            decoder.gloss_embedding[row] = embeddings[pieces].mean(0)
