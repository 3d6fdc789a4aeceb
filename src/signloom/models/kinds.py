"""The encoders, decoders and tokenizers that a recipe or a model folder can name."""

from collections.abc import Callable
from typing import Any

from signloom.models.decoder import TransformerDecoderSettings
from signloom.models.part_encoder import PartEncoderSettings
from signloom.text.tokenizer import Subwords, Tokenizer, Words

EncoderSettings = PartEncoderSettings
DecoderSettings = TransformerDecoderSettings
TOKENIZERS: dict[str, Callable[[Any], Tokenizer]] = {Words.kind: Words, Subwords.kind: Subwords}
