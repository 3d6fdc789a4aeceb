"""Several networks of one design, which learn apart and translate together.

On a small corpus each learns other accidents of the data, and these cancel in their mean.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from signloom.inputs.signs import Glosses, Signs
from signloom.models.network import Decoder, DecoderState, Encoded, Encoder, Network


def combined(networks: Sequence[Network]) -> Network:
    return networks[0] if len(networks) == 1 else Ensemble(networks)


def part_name(name: str) -> str:
    """The name that a layer or a weight would have in a lone network."""
    return re.sub(r"\.members\.\d+", "", name)


class Ensemble(Network):
    encoder: _Encoders
    decoder: _Decoders

    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__(
            _Encoders([network.encoder for network in networks]),
            _Decoders([network.decoder for network in networks]),
        )

    @contextmanager
    def learning(self, step: int) -> Iterator[None]:
        """The members take turns, so that each meets batches of its own."""
        encoders, decoders = self.encoder.active, self.decoder.active
        turn = step % len(encoders)
        self.encoder.active, self.decoder.active = [encoders[turn]], [decoders[turn]]
        try:
            yield
        finally:
            self.encoder.active, self.decoder.active = encoders, decoders


@dataclass(frozen=True)
class _Opinions(Encoded):
    """Its own states and labels are the first member's.

    Members may place a gloss at different steps, so the mean of their labels would be blank.
    """

    each: Sequence[Encoded] = ()

    @classmethod
    def of(cls, each: Sequence[Encoded]) -> _Opinions:
        return cls(each[0].states, each[0].mask, each[0].label_logits, each)


class _Encoders(Encoder):
    def __init__(self, members: list[Encoder]) -> None:
        super().__init__()
        self.members, self.active, self.width = nn.ModuleList(members), members, members[0].width

    def prime(self, signs: Signs) -> None:
        for member in self.active:
            member.prime(signs)

    def least_bytes_a_frame(self, views: bool) -> int:
        return self.active[0].least_bytes_a_frame(views)

    def forward(self, signs: Signs) -> Encoded:
        return _Opinions.of([member(signs) for member in self.active])


class _Decoders(Decoder):
    def __init__(self, members: list[Decoder]) -> None:
        super().__init__()
        self.members, self.active, self.width = nn.ModuleList(members), members, members[0].width

    def read(self, encoded: Encoded) -> Encoded:
        return _Opinions.of([member.read(own) for member, own in self._pairs(encoded)])

    def read_glosses(self, glosses: Glosses) -> Encoded:
        return _Opinions.of([member.read_glosses(glosses) for member in self.active])

    def forward(self, memory: Encoded, previous: Tensor, wanted: Tensor) -> Tensor:
        return _mean([member(own, previous, wanted) for member, own in self._pairs(memory)])

    def start(self, memory: Encoded, beams: int) -> DecoderState:
        return _States([member.start(own, beams) for member, own in self._pairs(memory)])

    def _pairs(self, encoded: Encoded) -> Iterator[tuple[Decoder, Encoded]]:
        assert isinstance(encoded, _Opinions)
        return zip(self.active, encoded.each, strict=True)


@dataclass(frozen=True)
class _States:
    each: list[DecoderState]

    def step(self, tokens: Tensor) -> Tensor:
        return _mean([state.step(tokens) for state in self.each])

    def select(self, rows: Tensor, clips: Tensor | None) -> None:
        for state in self.each:
            state.select(rows, clips)


def _mean(logits: list[Tensor]) -> Tensor:
    """Logits of the mean of the members' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return torch.stack(logits).float().log_softmax(-1).logsumexp(0) - math.log(len(logits))
