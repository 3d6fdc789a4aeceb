"""One objective for every recipe: translation + labels + α·KL(clean ‖ view) + β·discriminator."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from signloom.augment.view import View
from signloom.inputs.signs import Signs
from signloom.models.network import Encoded, Network
from signloom.text.tokenizer import PAD
from signloom.training import losses
from signloom.training.examples import Batch
from signloom.training.recipe import ObjectiveSettings, Stage

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class _Pass:
    memory: Encoded
    logits: Tensor
    terms: Terms


class Objective(nn.Module):
    def __init__(
        self,
        network: Network,
        stage: Stage,
        settings: ObjectiveSettings,
        view: View[Any],
        autocast: Callable[[], AbstractContextManager[object]],
    ) -> None:
        super().__init__()
        self.network = network
        self.discriminator = None
        if stage.views and settings.discriminator:
            self.discriminator = losses.Discriminator(network.decoder.width)
        self._stage, self._settings, self._view, self._autocast = stage, settings, view, autocast
        self._weights = {
            "translation": 1.0,
            "ctc": stage.label_weight,
            "alignment": stage.label_weight,
            "consistency": settings.consistency,
            "discriminator": settings.discriminator,
        }

    def terms(self, batch: Batch) -> Terms:
        """The clean batch's terms, each summed over its clips."""
        if self._stage.task == "recognise":
            with self._autocast():
                return _label_terms(self.network.encoder(batch.signs), batch)
        return self._pass(batch.signs, batch).terms

    def backward(self, batch: Batch, scale: Tensor | float) -> Terms:
        """Add the gradient of `scale` times the objective to the parameters."""
        if self._stage.views:
            terms = self._backward_with_view(batch, scale)
        else:
            terms = self.terms(batch)
            (scale * self.total(terms)).backward()
        return {name: value.detach() for name, value in terms.items()}

    def total(self, terms: Terms) -> Tensor:
        weighted = [self._weights[name] * terms[name] for name in terms if name in self._weights]
        return torch.stack(weighted).sum()

    def _backward_with_view(self, batch: Batch, scale: Tensor | float) -> Terms:
        """The clean pass runs once. It gives the loss, and the gradient that the view needs."""
        signs, leaf = self._view.probe(batch.signs)
        clean = self._pass(signs, batch)
        if self._settings.fixed_clean:
            (scale * self.total(clean.terms)).backward()
            gradient, loss = None if leaf is None else leaf.grad, torch.zeros(())
            memory = replace(clean.memory, states=clean.memory.states.detach())
            clean = replace(clean, memory=memory, logits=clean.logits.detach())
        else:
            gradient, loss = None, self.total(clean.terms)
            if leaf is not None:
                translation = scale * clean.terms["translation"]
                (gradient,) = torch.autograd.grad(translation, leaf, retain_graph=True)

        with torch.no_grad():
            gradient = None if gradient is None else gradient.div_(scale)
            view_signs = self._view.make(batch.signs, gradient, batch.dice)
        view = self._pass(view_signs, batch, supervised=self._settings.translate_view)
        added = {"consistency": losses.consistency(clean.logits, view.logits)}
        if self.discriminator is not None:
            judged = self.discriminator(clean.memory, True) + self.discriminator(view.memory, False)
            added["discriminator"] = judged
        loss = loss + self.total({**view.terms, **added})
        # Naming the parameters spares the gradient at the input, which is no longer needed.
        (scale * loss).backward(inputs=[p for p in self.parameters() if p.requires_grad])
        return {**clean.terms, **added}

    def _pass(self, signs: Signs, batch: Batch, supervised: bool = True) -> _Pass:
        with self._autocast():
            memory = self.network.encode(signs)
            logits = self.network.decoder(memory, batch.previous, batch.targets != PAD)
        if not supervised:
            return _Pass(memory, logits, {})
        translation = losses.translation(logits, batch.targets, self._stage.label_smoothing)
        labels = _label_terms(memory, batch) if self._stage.label_weight else {}
        return _Pass(memory, logits, {"translation": translation, **labels})


def _label_terms(encoded: Encoded, batch: Batch) -> Terms:
    if encoded.label_logits is None:
        return {}
    arguments = encoded.label_logits, encoded.mask.sum(1), batch.labels
    if not batch.labels_are_glosses:
        return {"alignment": losses.alignment(*arguments)}
    loss, skipped = losses.ctc(*arguments)
    return {"ctc": loss, "ctc_skipped": skipped}
