"""An encoder and a decoder, and what passes between them."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

from torch import Tensor, nn

from signloom.inputs.signs import Glosses, Signs


@dataclass(frozen=True)
class Encoded:
    states: Tensor
    """(clips, steps, width)"""
    mask: Tensor
    """(clips, steps), True before the padding."""
    label_logits: Tensor | None = None
    """(clips, steps, labels): glosses, with PAD as CTC's blank, or else the text's tokens."""


class Encoder(nn.Module):
    """Its `forward` takes `Signs` and gives `Encoded`."""

    width: int

    def prime(self, signs: Signs) -> None:
        """Take what statistics are needed from a sample of the training clips, before training."""

    def least_bytes_a_frame(self, views: bool) -> int:
        """A low estimate of a training pass's memory, for an encoder where that matters."""
        return 0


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

    def forward(self, memory: Encoded, previous: Tensor, wanted: Tensor) -> Tensor:
        """Logits (wanted steps, vocabulary) after the `previous` tokens, which start with BOS."""
        raise NotImplementedError

    def start(self, memory: Encoded, beams: int) -> DecoderState:
        raise NotImplementedError


class Network(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def learning(self, step: int) -> AbstractContextManager[None]:
        """Surrounds the passes of one training step."""
        return nullcontext()

    def encode(self, signs: Signs) -> Encoded:
        if isinstance(signs, Glosses):
            return self.decoder.read_glosses(signs)
        encoded: Encoded = self.encoder(signs)
        return replace(self.decoder.read(encoded), label_logits=encoded.label_logits)
