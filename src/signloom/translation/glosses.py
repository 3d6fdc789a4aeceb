"""When each recognised gloss is signed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from signloom.inputs.signs import pad_ids
from signloom.models import alignment
from signloom.models.ctc_search import label_scores
from signloom.models.model import Model
from signloom.models.network import Encoded
from signloom.translation.result import Cue, TimedGloss
from signloom.translation.segmentation import Span

_SHORTEST_S = 0.04


def with_glosses(
    model: Model, encoded: list[Encoded], cues: Sequence[Cue], read: Sequence[Span]
) -> list[Cue]:
    """Each clip's cue, given the span that the encoder `read`, which may include rests."""
    assert model.glosses
    sequences = model.recognise(encoded)
    if model.settings.output == "glosses":  # Its sentence is its best guess at the glosses.
        known = (model.glosses.decode(model.glosses.encode(cue.text)) for cue in cues)
        sequences = [own or other for own, other in zip(known, sequences, strict=True)]
    labels = pad_ids([model.glosses.encode(sequence) for sequence in sequences])
    scores = label_scores(encoded, model.settings.search.gloss_penalty).cpu()
    steps = encoded[0].mask.sum(1).cpu()
    spans = alignment.align(scores, steps, labels)
    shares = alignment.cuts(spans, labels, steps) / steps[:, None]
    found = []
    for sequence, cuts, cue, (first_s, last_s) in zip(
        sequences, shares.tolist(), cues, read, strict=True
    ):
        names = sequence.split()
        inner = [first_s + share * (last_s - first_s) for share in cuts[1 : len(names)]]
        # A sign may be spotted in the rest. Each must still last, and lie within the cue.
        least_s = min(_SHORTEST_S, (cue.end_s - cue.start_s) / max(len(names), 1))
        inner = [
            min(max(time_s, cue.start_s + n * least_s), cue.end_s - (len(names) - n) * least_s)
            for n, time_s in enumerate(inner, 1)
        ]
        times = pairwise(round(time_s, 3) for time_s in [cue.start_s, *inner, cue.end_s])
        timed = (TimedGloss(name, *span) for name, span in zip(names, times, strict=False))
        found.append(replace(cue, glosses=tuple(timed)))
    return found
