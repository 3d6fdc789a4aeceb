"""An encoder and a decoder, and what passes between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor, nn

from signloom.inputs.signs import Frames, Glosses, Signs
from signloom.models.packing import Packing, packed
from signloom.plugins import Part
from signloom.text.tokenizer import PAD, Tokenizer, Words


@dataclass(frozen=True)
class Encoded:
    states: Tensor
    """(clips, steps, width)"""
    mask: Tensor
    """(clips, steps), True before the padding."""
    label_logits: Tensor | None = None
    """(clips, steps, labels): glosses, with PAD as CTC's blank, or else the text's tokens."""
    heads: dict[str, Tensor] = field(default_factory=dict)
    """The outputs of any other heads, for the losses that train them."""

    def select(self, clips: Tensor | slice) -> Encoded:
        labels = None if self.label_logits is None else self.label_logits[clips]
        heads = {name: each[clips] for name, each in self.heads.items()}
        return Encoded(self.states[clips], self.mask[clips], labels, heads)


@dataclass(frozen=True)
class Output:
    """What one pass gives the losses."""

    encoded: Encoded
    """With the states that the decoder attends to, which have its width."""
    logits: Tensor | None = None
    """(rows, vocabulary), from the decoder."""
    targets: Tensor | None = None
    """(rows,): the token that each row should predict, or PAD for a row that does not count."""


class Encoder(nn.Module):
    """Its `forward` takes `Signs` and gives `Encoded`."""

    width: int
    stride: int = 1
    """Frames in one step."""

    def prime(self, signs: Any) -> None:
        """Take what statistics are needed from a sample of the training clips, before training."""

    def imagine(self, labels: Tensor, mask: Tensor) -> Encoded | None:
        """About what it would give for clips with these (clips, steps) labels, if it can tell."""
        return None

    def least_bytes_a_frame(self, views: bool) -> int:
        """A low estimate of a training pass's memory, for an encoder where that matters."""
        return 0


class EncoderSettings(Part):
    family = "encoder"
    reads: ClassVar[type[Signs]] = Frames

    def build(self, inputs: Any, labels: int, pretrained: bool) -> Encoder:
        """`inputs` is the `InputKind`, and `labels` the size of `label_logits`, or 0 for none.

        `pretrained` is False when the weights will come from a model folder.
        """
        raise NotImplementedError


class DecoderState(Protocol):
    """A search in progress. Its rows are clips × beams, with a clip's beams side by side."""

    def step(self, tokens: Tensor) -> Tensor:
        """From each row's last token, the logits of its next: (rows, vocabulary)."""

    def select(self, rows: Tensor, clips: Tensor | None) -> None:
        """Go on with these rows. `clips` are those that remain, if any have finished."""


class Decoder(nn.Module):
    width: int
    """Of the states that `read` gives."""

    def read(self, encoded: Encoded) -> Encoded:
        """Turn the encoder's states into those that the decoder attends to."""
        return encoded

    def read_glosses(self, glosses: Glosses) -> Encoded:
        """The same from glosses, for a decoder that has a text encoder."""
        raise NotImplementedError

    def forward(self, memory: Encoded, previous: Tensor, packing: Packing) -> Tensor:
        """Logits for each row of `packing`, after the `previous` tokens, which start with BOS."""
        raise NotImplementedError

    def start(self, memory: Encoded, beams: int) -> DecoderState:
        raise NotImplementedError


class DecoderSettings(Part):
    family = "decoder"
    reads_glosses: ClassVar[bool] = False

    def fitted(self, sentences: Sequence[str], whole_words: bool = False) -> tuple[Self, Tokenizer]:
        """These settings, complete enough to build from, and a tokenizer for the training text."""
        raise NotImplementedError

    def build(
        self, encoder_width: int, text: Tokenizer, glosses: Words | None, pretrained: bool
    ) -> Decoder:
        raise NotImplementedError


class Network(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder, learns_side: bool = False) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self._learns_side = learns_side
        if learns_side:
            encoder.side = nn.Linear(encoder.width, 1)

    def run_encoder(self, signs: Signs) -> Encoded:
        """A network that has learnt its signers' side reads a clip or its mirror image, whichever
        looks more like theirs. So the two always give the same result.

        Pooling the two would not do: many signs differ only in which hand is the leading one.
        """
        if not self._learns_side:
            return self.encoder(signs)  # type: ignore[no-any-return]
        if self.training:
            return self._with_side(signs)
        encoded, lead = self.both_ways(signs)
        rows = torch.arange(lead.shape[0], device=lead.device)
        return encoded.select(rows + rows.shape[0] * (lead < 0))

    def both_ways(self, signs: Signs) -> tuple[Encoded, Tensor]:
        """The clips and then their mirror images, and how much more usual each is as given."""
        both = replace(signs.map(lambda each: torch.cat([each, each])), lengths=2 * signs.lengths)
        rows = torch.arange(signs.mask.shape[0], device=signs.mask.device)  # type: ignore[attr-defined]
        encoded = self._with_side(both.mirrored(torch.cat([rows < 0, rows >= 0])))
        as_given, mirrored = (encoded.heads["side"] * encoded.mask).sum(1).view(2, -1)
        return encoded, as_given - mirrored

    def _with_side(self, signs: Signs) -> Encoded:
        encoded: Encoded = self.encoder(signs)
        side = self.encoder.get_submodule("side")(encoded.states)[..., 0].float()
        return replace(encoded, heads=encoded.heads | {"side": side})

    def encode(self, signs: Signs) -> Encoded:
        if isinstance(signs, Glosses):
            return self.decoder.read_glosses(signs)
        encoded = self.run_encoder(signs)
        return replace(encoded, states=self.decoder.read(encoded).states)

    def forward(self, signs: Signs, previous: Tensor, targets: Tensor) -> Output:
        """Teacher forcing. `previous` and `targets` are (clips, tokens), padded with PAD."""
        memory, packing = self.encode(signs), packed(targets != PAD)
        logits = self.decoder(memory, previous, packing)
        return Output(memory, logits, packing.pack(targets).masked_fill(~packing.real, PAD))
