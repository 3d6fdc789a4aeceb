"""Networks with their settings and vocabularies: all that it takes to read a batch of signs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from signloom.inputs.signs import Clips, InputKind, Signs, by_length, pad_ids
from signloom.models.ctc_search import best_paths
from signloom.models.network import DecoderSettings, Encoded, EncoderSettings, Network
from signloom.models.search import Continuations, Hypothesis, SearchSettings, beam_search
from signloom.plugins import ByKind
from signloom.settings import Settings
from signloom.text.tokenizer import BOS, EOS, Tokenizer, Words


class Architecture(Settings):
    input: Annotated[InputKind, ByKind]
    encoder: Annotated[EncoderSettings, ByKind]
    decoder: Annotated[DecoderSettings, ByKind]
    search: SearchSettings = SearchSettings()
    words_as_labels: bool = False
    """Where there are no glosses, supervise the encoder with the sentence's own tokens."""

    @model_validator(mode="after")
    def _encoder_reads_input(self) -> Self:
        if not issubclass(self.input.gives, self.encoder.reads):
            raise ValueError(f"the {self.encoder.kind} encoder cannot read {self.input.kind}")
        return self


class ModelSettings(Architecture):
    """An architecture, with what training settled."""

    members: PositiveInt = 1
    """Networks that learn apart and translate together. On a small corpus their errors cancel."""
    output: Literal["text", "glosses"] = "text"
    decodes: bool = True
    """False if no stage trained the decoder. The encoder's glosses are the output then."""


@dataclass(frozen=True)
class Reading:
    """What a model makes of one clip."""

    sentences: list[str]
    """Best first."""
    hypotheses: list[Hypothesis]
    """The search's result for each sentence."""


class Model(nn.Module):
    def __init__(
        self,
        settings: ModelSettings,
        text: Tokenizer,
        glosses: Words | None,
        longest_sentence: int,
        pretrained: bool = False,
    ) -> None:
        """`pretrained` fetches the third-party weights that the settings name."""
        super().__init__()
        self.settings, self.text, self.glosses = settings, text, glosses
        self.longest_sentence = longest_sentence
        """In tokens, among the training sentences."""
        self.label_count = len(glosses) if glosses else len(text) * settings.words_as_labels
        self.networks: list[Network] = nn.ModuleList()  # type: ignore[assignment]
        for _ in range(settings.members):
            encoder = settings.encoder.build(settings.input, self.label_count, pretrained)
            decoder = settings.decoder.build(encoder.width, text, glosses, pretrained)
            self.networks.append(Network(encoder, decoder, settings.input.learns_side))
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def most_tokens(self) -> int:
        """Where a sentence is cut off."""
        return 2 * self.longest_sentence + 10

    @property
    def output_tokenizer(self) -> Tokenizer:
        """Of the tokens that `read` finds."""
        return self.text if self.settings.decodes or not self.glosses else self.glosses

    def labels(self, text: str, gloss: str) -> list[int]:
        """A clip's targets for the encoder. An empty list means that it has none."""
        if self.glosses:
            return self.glosses.encode(gloss)
        return self.text.encode(text) if self.settings.words_as_labels else []

    @torch.inference_mode()
    def encode(self, signs: Signs) -> list[Encoded]:
        """One for each network."""
        signs = signs.to(self.device)
        return [network.encode(signs) for network in self.networks]

    @torch.inference_mode()
    def right_lead(self, signs: Signs) -> Tensor:
        """(clips,), below 0 for a clip that is read mirrored. For a model that learns sides."""
        signs = signs.to(self.device)
        return torch.stack([network.both_ways(signs)[1] for network in self.networks]).sum(0)

    @torch.inference_mode()
    def read(
        self,
        encoded: list[Encoded],
        search: SearchSettings | None = None,
        continuations: Continuations | None = None,
    ) -> list[Reading]:
        if self.settings.decodes:
            decoders = [network.decoder for network in self.networks]
            search = search or self.settings.search
            results = beam_search(
                decoders, encoded, search, self.most_tokens, continuations, self.longest_sentence
            )
        else:
            results = [[path] for path in best_paths(encoded, self.settings.search.gloss_penalty)]
        decode = self.output_tokenizer.decode
        return [Reading([decode(each.tokens) for each in found], found) for found in results]

    def recognise(self, encoded: list[Encoded]) -> list[str]:
        """Each clip's glosses along the best CTC path. Empty if the model knows no glosses."""
        if not self.glosses or encoded[0].label_logits is None:
            return [""] * len(encoded[0].mask)
        paths = best_paths(encoded, self.settings.search.gloss_penalty)
        return [self.glosses.decode(path.tokens) for path in paths]

    def read_clips(
        self, clips: Clips, indices: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Reading]]:
        """(index, reading) for each readable clip, shortest first."""
        indices = range(len(clips.lengths)) if indices is None else indices
        for group in by_length(clips, indices, self.settings.input.frames_at_once):
            yield from zip(group, self.read(self.encode(clips.batch(group))), strict=True)


def teacher_forcing(sentences: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """The decoder's (clips, tokens) inputs and targets. An empty sentence has no targets."""
    previous = pad_ids([[BOS, *tokens] for tokens in sentences], 4)
    return previous, pad_ids([[*tokens, EOS] if tokens else [] for tokens in sentences], 4)
