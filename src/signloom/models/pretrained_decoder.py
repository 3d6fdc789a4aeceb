"""MMTLB's translation network: a mapper into a pretrained encoder-decoder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from statistics import mode
from typing import Any, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from signloom.errors import SignloomError, UsageError
from signloom.inputs.signs import Glosses
from signloom.models import hub_model
from signloom.models.layers import padding_bias
from signloom.models.network import Decoder, DecoderSettings, Encoded
from signloom.models.packing import Packing
from signloom.plugins import register
from signloom.progress import say
from signloom.tensors import autocast_type, full_precision
from signloom.text.language import Languages
from signloom.text.tokenizer import EOS, PAD, SPECIAL_TOKENS, Pieces, Tokenizer, Words


@register
class PretrainedDecoderSettings(DecoderSettings):
    kind: str = "pretrained"
    name: str = "facebook/mbart-large-cc25"
    """An mBART, mT5 or T5: its name on the Hugging Face hub, or its folder."""
    weights: Literal["pretrained", "random"] = "pretrained"
    language: str = "auto"
    """For mBART, the code that starts each sentence, such as de_DE. "auto" reads the sentences."""
    end_first: bool = False
    """Set by training: mBART-50 has </s> before that code."""
    dropout: float = Field(0.3, ge=0, lt=1)
    architecture: hub_model.Architecture | None = None
    """Set by training, so that a model folder needs nothing else."""

    reads_glosses = True

    def fitted(self, sentences: Sequence[str], whole_words: bool = False) -> tuple[Self, Tokenizer]:
        architecture = hub_model.read_architecture(self.name)
        pieces = hub_model.pieces_of(self.name).pruned(sentences)
        found: dict[str, Any] = {"architecture": architecture}
        if architecture["model_type"] == "mbart":
            tokenizer = hub_model.read_tokenizer(self.name)
            codes = [code for code in tokenizer.all_special_tokens if "_" in code]
            language = (
                _language_code(sentences, codes) if self.language == "auto" else self.language
            )
            if language not in codes:
                raise UsageError(
                    f"decoder.language must be one of {', '.join(codes)}, not {language}."
                )
            found |= {"language": language, "end_first": "MBart50" in type(tokenizer).__name__}
        return self.model_copy(update=found), pieces

    def build(
        self, encoder_width: int, text: Tokenizer, glosses: Words | None, pretrained: bool
    ) -> PretrainedDecoder:
        assert self.architecture and isinstance(text, Pieces)
        if not pretrained or self.weights == "random":
            original = hub_model.random_model(self.architecture, self.dropout)
            return PretrainedDecoder(original, encoder_width, text, glosses, self.end_first)
        original = hub_model.pretrained_model(self.name, self.architecture, self.dropout)
        decoder = PretrainedDecoder(original, encoder_width, text, glosses, self.end_first)
        _take_vocabulary(decoder, original, self, text, glosses)
        return decoder


class PretrainedDecoder(Decoder):
    """It keeps the original's two stacks of layers, and has embeddings of its own."""

    sign_scale: Tensor
    """The spread of the pretrained embeddings. The mapper's output is scaled to match it."""

    def __init__(
        self,
        original: Any,
        encoder_width: int,
        text: Pieces,
        glosses: Words | None,
        end_first: bool,
    ):
        super().__init__()
        self._end_first = end_first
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
        self._is_t5 = config.model_type != "mbart"
        self.reader.embed_tokens = self.writer.embed_tokens = None

        def table(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, width) * width**-0.5)

        self.embedding = table(len(text))
        self.gloss_embedding = table(len(glosses)) if glosses else None
        # Some T5 models share these with the embeddings and some do not, whatever the config says.
        self.output = table(len(text)) if self._is_t5 else None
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
        # Given a mask, transformers would wait for the device to see whether it hides anything.
        bias = padding_bias(mask)
        with self._without_overflow(states.device):
            return Encoded(self.reader(inputs_embeds=states, attention_mask=bias)[0], mask)

    def write(self, memory: Encoded, tokens: Tensor, **caching: Any) -> Any:
        if self._end_first and caching.get("cache") is None:
            tokens = functional.pad(tokens, (1, 0), value=EOS)
        with self._without_overflow(tokens.device):
            return self.writer(
                inputs_embeds=functional.embedding(tokens, self.embedding) * self._input_scale,
                encoder_hidden_states=memory.states,
                encoder_attention_mask=padding_bias(memory.mask),
                **caching,
            )

    def _without_overflow(self, device: torch.device) -> AbstractContextManager[object]:
        """T5 and mT5 were trained in bfloat16, and their states exceed float16's range."""
        overflows = self._is_t5 and autocast_type(device) == torch.float16
        return full_precision(device) if overflows else nullcontext()

    def logits(self, states: Tensor) -> Tensor:
        output = self.embedding if self.output is None else self.output
        return functional.linear(states * self._output_scale, output, self.bias)

    def forward(self, memory: Encoded, previous: Tensor, packing: Packing) -> Tensor:
        return self.logits(
            packing.pack(self.write(memory, previous, use_cache=False)[0][:, -previous.shape[1] :])
        )

    def start(self, memory: Encoded, beams: int) -> CachedState:
        states, mask = (each.repeat_interleave(beams, 0) for each in (memory.states, memory.mask))
        return CachedState(self, Encoded(states, mask))


class CachedState:
    def __init__(self, decoder: PretrainedDecoder, memory: Encoded) -> None:
        self._decoder, self._memory = decoder, memory
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self._decoder.write(
            self._memory, tokens[:, None], cache=self._cache, use_cache=True
        )
        self._cache = output.cache
        return self._decoder.logits(output[0][:, -1])

    def select(self, rows: Tensor, clips: Tensor | None) -> None:
        self._cache.self_attention_cache.reorder_cache(rows)
        if clips is not None:  # Otherwise each row stays with its clip, whose beams share these.
            self._cache.cross_attention_cache.reorder_cache(rows)
            self._memory = Encoded(self._memory.states[rows], self._memory.mask[rows])


def _language_code(sentences: Sequence[str], codes: list[str]) -> str:
    languages = Languages(sentences)
    found = mode(map(languages.of, sentences[:: len(sentences) // 50 + 1]))
    if code := next((code for code in codes if code.startswith(f"{found}_")), None):
        say(f"The decoder writes {code}. --set decoder.language=CODE chooses another.")
        return code
    say(
        f"This mBART has not learnt the sentences' language ({found}), so it starts from en_XX. "
        "An mT5 may do better."
    )
    return "en_XX"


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
    start = known[settings.language] if decoder.output is None else tokenizer.pad_token_id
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
