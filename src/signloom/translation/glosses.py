"""When each recognised gloss is signed."""

from collections.abc import Sequence
from itertools import pairwise

from signloom.inputs.signs import pad_ids
from signloom.models import alignment
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.translation.result import TimedGloss

type Span = tuple[float, float]


def timed_glosses(
    model: Model, encoded: Encoded, read: Sequence[Span], signed: Sequence[Span]
) -> list[tuple[TimedGloss, ...]]:
    """For each clip, given the span that the encoder `read` and the part of it that is `signed`."""
    assert model.glosses and encoded.label_logits is not None
    sequences = [gloss or "" for gloss in model.recognise([encoded])]
    labels = pad_ids([model.glosses.encode(sequence) for sequence in sequences])
    steps = encoded.mask.sum(1).cpu()
    spans = alignment.align(encoded.label_logits.log_softmax(-1).cpu(), steps, labels)
    shares = alignment.cuts(spans, labels, steps) / steps[:, None]
    found = []
    for sequence, cuts, (first_s, last_s), (start_s, end_s) in zip(
        sequences, shares.tolist(), read, signed, strict=True
    ):
        names = sequence.split()
        inner = [first_s + share * (last_s - first_s) for share in cuts[1 : len(names)]]
        times = [round(time_s, 3) for time_s in [start_s, *inner, end_s]]
        found.append(
            tuple(
                TimedGloss(name, *span) for name, span in zip(names, pairwise(times), strict=False)
            )
        )
    return found
