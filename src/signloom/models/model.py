"""A network with its settings and vocabularies: all that it takes to read a batch of signs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from pydantic import PositiveInt, model_validator

from signloom.inputs.keypoint_clips import KeypointInput
from signloom.inputs.kinds import InputSettings
from signloom.inputs.signs import Clips, Signs, by_length
from signloom.models.decoder import TransformerDecoderSettings
from signloom.models.ensemble import combined
from signloom.models.kinds import DecoderSettings, EncoderSettings
from signloom.models.network import Encoded, Network
from signloom.models.part_encoder import PartEncoderSettings
from signloom.models.search import Hypothesis, SearchSettings, beam_search
from signloom.settings import Settings
from signloom.text.tokenizer import PAD, Tokenizer, Words


class ModelSettings(Settings):
    input: InputSettings = KeypointInput()
    encoder: EncoderSettings = PartEncoderSettings()
    decoder: DecoderSettings = TransformerDecoderSettings()
    search: SearchSettings = SearchSettings()
    words_as_labels: bool = False
    """Where there are no glosses, supervise the encoder with the sentence's own tokens."""
    members: PositiveInt = 1
    """Networks that share the steps and translate together."""

    @model_validator(mode="after")
    def _encoder_reads_input(self) -> Self:
        if self.encoder.reads != self.input.kind:
            raise ValueError(
                f"the {self.encoder.kind} encoder reads {self.encoder.reads}, not {self.input.kind}"
            )
        return self


@dataclass(frozen=True)
class Reading:
    """What a model makes of one clip."""

    sentences: list[str]
    """Best first."""
    hypotheses: list[Hypothesis]
    """The search's result for each sentence."""
    gloss: str | None


class Model:
    def __init__(
        self,
        settings: ModelSettings,
        text: Tokenizer,
        glosses: Words | None,
        longest_sentence: int,
        pretrained: bool = False,
    ) -> None:
        """`pretrained` fetches the third-party weights that the settings name."""
        self.settings = settings
        self.text = text
        self.glosses = glosses
        self.longest_sentence = longest_sentence
        """In tokens, among the training sentences."""
        self.network = combined([self._build(pretrained) for _ in range(settings.members)]).eval()

    def _build(self, pretrained: bool) -> Network:
        settings, text, glosses = self.settings, self.text, self.glosses
        labels = len(glosses) if glosses else len(text) * settings.words_as_labels
        inputs: Any = settings.input  # The settings have checked that the encoder reads this kind.
        encoder = settings.encoder.build(inputs, labels, pretrained)
        return Network(encoder, settings.decoder.build(encoder.width, text, glosses, pretrained))

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def labels(self, text: str, gloss: str) -> list[int]:
        """A clip's targets for the encoder. An empty list means that it has none."""
        if self.glosses:
            return self.glosses.encode(gloss)
        return self.text.encode(text) if self.settings.words_as_labels else []

    @torch.inference_mode()
    def encode(self, signs: Signs) -> Encoded:
        return self.network.encode(signs.to(self.device))

    @torch.inference_mode()
    def read(self, encoded: Encoded, search: SearchSettings | None = None) -> list[Reading]:
        most_tokens = 2 * self.longest_sentence + 10
        search = search or self.settings.search
        found = beam_search(self.network.decoder, encoded, search, most_tokens)
        return [
            Reading([self.text.decode(h.tokens) for h in hypotheses], hypotheses, gloss)
            for hypotheses, gloss in zip(found, self.recognise(encoded), strict=True)
        ]

    def recognise(self, encoded: Encoded) -> Sequence[str | None]:
        """Each clip's glosses along the best CTC path."""
        if not self.glosses or encoded.label_logits is None:
            return [None] * len(encoded.mask)
        paths = encoded.label_logits.argmax(-1).masked_fill(~encoded.mask, PAD).cpu()
        return [self.glosses.decode(path.unique_consecutive().tolist()) for path in paths]

    def read_clips(
        self, clips: Clips, indices: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Reading]]:
        """(index, reading) for each readable clip, shortest first."""
        indices = range(len(clips.lengths)) if indices is None else indices
        for group in by_length(clips, indices, self.settings.input.frames_at_once):
            yield from zip(group, self.read(self.encode(clips.batch(group))), strict=True)
