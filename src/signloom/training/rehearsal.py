"""Rehearsal: while a decoder learns a few sentences, it must go on reading others as it did.

A model folder holds no clip, so the encoder imagines some from random labels. What the decoder
made of those before the stage is the target (learning without forgetting, Li and Hoiem 2016).
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from signloom.models.model import Model, teacher_forcing
from signloom.models.network import Decoder
from signloom.models.packing import packed
from signloom.models.search import SearchSettings, beam_search
from signloom.tensors import length_mask
from signloom.text.tokenizer import PAD, SPECIAL_TOKENS
from signloom.training.losses import consistency

IMAGINED_CLIPS = 32
PACE = 0.2
"""The spread of their lengths, as a log ratio."""


class Rehearsal(nn.Module):
    """Its weights are the decoders as they were."""

    def __init__(self, model: Model, label_counts: Tensor | None, clip_frames: float) -> None:
        """`label_counts` are (labels, places, goes on/ends). Without, any label goes anywhere."""
        super().__init__()
        self._networks, self._most_tokens = tuple(model.networks), model.most_tokens
        self.teachers = nn.ModuleList(deepcopy(each.decoder) for each in model.networks)
        self.requires_grad_(False).eval()
        if label_counts is None:
            places = model.longest_sentence
            shares = torch.tensor([[places - place - 1.0, 1.0] for place in range(places)])
            label_counts = shares.repeat(model.label_count or 1, 1, 1)
            label_counts[:SPECIAL_TOKENS] = 0
        self._by_place = label_counts.cpu().transpose(0, 1).flatten(1) + 1e-9
        self._clip_steps = clip_frames / model.networks[0].encoder.stride

    def forward(self, member: int) -> Tensor | None:
        """KL(before ‖ now) for a clip, or None if the encoder cannot imagine any."""
        network, teacher = self._networks[member], self.teachers[member]
        assert isinstance(teacher, Decoder)
        device = next(teacher.parameters()).device
        with torch.no_grad():
            encoded = network.encoder.imagine(*(each.to(device) for each in self._labels()))
            if encoded is None:
                return None
            greedy = SearchSettings(beams=1)
            found = beam_search([teacher], [teacher.read(encoded)], greedy, self._most_tokens)
        sentences = teacher_forcing([hypotheses[0].tokens for hypotheses in found])
        previous, targets = (each.to(device) for each in sentences)
        packing = packed(targets != PAD)
        before, now = (
            decoder(decoder.read(encoded), previous, packing)
            for decoder in (teacher, network.decoder)
        )
        return consistency(before, now, packing.real.long()) / IMAGINED_CLIPS

    def _labels(self) -> tuple[Tensor, Tensor]:
        """(clips, steps): each step's label, with a rest before and after them, and the mask."""
        drawn = torch.multinomial(self._by_place, IMAGINED_CLIPS, replacement=True).T
        labels, ends = drawn // 2, drawn % 2
        ends[:, -1] = 1
        counts = ends.argmax(1, keepdim=True) + 1
        slots = counts + 1.0  # The two rests share one.
        paces = torch.empty_like(slots).log_normal_(0, PACE)
        steps = (self._clip_steps * paces * slots / slots.mean()).maximum(slots).long()
        places = ((torch.arange(int(steps.max())) + 0.5) / steps * slots - 0.5).floor().long()
        signing = (places >= 0) & (places < counts)
        labels = labels.gather(1, places.where(signing, 0)).where(signing, PAD)
        return labels, length_mask(steps[:, 0], labels.shape[1])
