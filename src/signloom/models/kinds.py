"""The encoders, decoders and tokenizers that a recipe or a model folder can name."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from signloom.models.decoder import TransformerDecoderSettings
from signloom.models.part_encoder import PartEncoderSettings
from signloom.models.pretrained_decoder import PretrainedDecoderSettings
from signloom.models.s3d_encoder import S3DEncoderSettings
from signloom.models.signformer.decoder import SignformerDecoderSettings
from signloom.models.signformer.encoder import SignformerEncoderSettings
from signloom.models.small_video_encoder import SmallVideoEncoderSettings
from signloom.text.tokenizer import Pieces, Subwords, Tokenizer, Words

EncoderSettings = Annotated[
    PartEncoderSettings
    | SignformerEncoderSettings
    | S3DEncoderSettings
    | SmallVideoEncoderSettings,
    Field(discriminator="kind"),
]
DecoderSettings = Annotated[
    TransformerDecoderSettings | SignformerDecoderSettings | PretrainedDecoderSettings,
    Field(discriminator="kind"),
]
TOKENIZERS: dict[str, Callable[[Any], Tokenizer]] = {
    Words.kind: Words,
    Subwords.kind: Subwords,
    Pieces.kind: Pieces,
}
