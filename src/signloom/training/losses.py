"""Where the loss is computed. Each term is a sum over the clips of a batch.

One objective serves every recipe: translation + labels + α·KL(clean ‖ view) + β·discriminator.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from signloom.inputs.signs import Signs
from signloom.models.model import Model
from signloom.models.network import Encoded, Network, Output
from signloom.plugins import Part
from signloom.text.tokenizer import PAD
from signloom.training.batches import Batch

if TYPE_CHECKING:
    from signloom.training.recipe import Recipe
    from signloom.training.stage import Stage

PULL_TO_DIAGONAL = 4.0
MIRRORED_WEIGHT = 4.0
_IMPOSSIBLE = -1e4

type Terms = dict[str, Tensor]


class Loss(Part):
    """A term that a stage adds by naming it in its `losses`."""

    family = "loss"
    weight: NonNegativeFloat = 1.0

    def build(self, model: Model) -> Callable[[Output, Batch], Tensor]:
        """A loss with weights of its own returns a module, which is trained and checkpointed."""
        return self.compute

    def compute(self, output: Output, batch: Batch) -> Tensor:
        raise NotImplementedError


class Objective(nn.Module):
    """Its parameters are those that only training needs."""

    def __init__(
        self,
        model: Model,
        recipe: Recipe,
        stage: Stage,
        autocast: Callable[[], AbstractContextManager[object]],
    ) -> None:
        super().__init__()
        self._stage, self._view, self._autocast = stage, recipe.view, autocast
        self._settings, self._has_glosses = recipe.objective, model.glosses is not None
        self.discriminator = None
        if stage.views and self._settings.discriminator:
            self.discriminator = Discriminator(model.networks[0].decoder.width)
        self._added = {name: loss.build(model) for name, loss in stage.losses.items()}
        self.heads = nn.ModuleDict(
            {n: f for n, f in self._added.items() if isinstance(f, nn.Module)}
        )
        self._weights = {
            "translation": 1.0,
            "side": 1.0,
            "ctc": stage.label_weight,
            "alignment": stage.label_weight,
            "consistency": self._settings.consistency,
            "discriminator": self._settings.discriminator,
        } | {name: loss.weight for name, loss in stage.losses.items()}

    def output(self, network: Network, signs: Signs, batch: Batch) -> Output:
        with self._autocast():
            return self._stage.job.forward(network, signs, batch)

    def terms(self, output: Output, batch: Batch) -> Terms:
        terms, encoded = {}, output.encoded
        if output.logits is not None and output.targets is not None:
            smoothing = self._stage.label_smoothing
            terms["translation"] = translation(output.logits, output.targets, smoothing)
        if encoded.label_logits is not None and (self._stage.label_weight or not terms):
            arguments = encoded.label_logits, encoded.mask, batch.labels
            if self._has_glosses:
                counts, prior = batch.label_counts, self._stage.label_prior
                terms["ctc"], terms["ctc_skipped"] = ctc(*arguments, counts, prior)
            else:
                terms["alignment"] = alignment(*arguments)
        if batch.mirrored is not None:
            terms["side"] = side(encoded.heads["side"], encoded.mask, batch.mirrored)
        return terms | {name: loss(output, batch) for name, loss in self._added.items()}

    def total(self, terms: Terms) -> Tensor:
        weighted = [self._weights[name] * terms[name] for name in terms if name in self._weights]
        return torch.stack(weighted).sum()

    def backward(self, network: Network, batch: Batch, scale: Tensor | float) -> Terms:
        """Add the gradient of `scale` times the objective to the parameters."""
        if self._stage.views:
            terms = self._backward_with_view(network, batch, scale)
        else:
            terms = self.terms(self.output(network, batch.signs, batch), batch)
            (scale * self.total(terms)).backward()
        return {name: value.detach() for name, value in terms.items()}

    def _backward_with_view(self, network: Network, batch: Batch, scale: Tensor | float) -> Terms:
        """The clean pass runs once. It gives the loss, and the gradient that the view needs."""
        signs, leaf = self._view.probe(batch.signs)
        clean = self.output(network, signs, batch)
        terms, gradient = self.terms(clean, batch), None
        loss, encoded, logits = self.total(terms), clean.encoded, clean.logits
        assert logits is not None and clean.targets is not None
        if self._settings.fixed_clean:
            (scale * loss).backward()
            gradient, loss = None if leaf is None else leaf.grad, loss.detach()
            encoded, logits = replace(encoded, states=encoded.states.detach()), logits.detach()
        elif leaf is not None:
            (gradient,) = torch.autograd.grad(scale * terms["translation"], leaf, retain_graph=True)

        with torch.no_grad():
            gradient = None if gradient is None else gradient.div_(scale)
            signs = self._view.make(batch.signs, gradient, batch.rng)
        view = self.output(network, signs, batch)
        assert view.logits is not None
        added = {"consistency": consistency(logits, view.logits, clean.targets)}
        if judge := self.discriminator:
            added["discriminator"] = judge(encoded, True) + judge(view.encoded, False)
        supervised = self.terms(view, batch) if self._settings.translate_view else {}
        # Naming the parameters spares the gradient at the input, which is no longer needed.
        learning = [p for p in (*network.parameters(), *self.parameters()) if p.requires_grad]
        (scale * (loss + self.total(supervised | added))).backward(inputs=learning)
        return terms | added


class _SmoothedCrossEntropy(torch.autograd.Function):
    """As torch's, whose backward pass makes four arrays the size of the logits. This makes one."""

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        log_probabilities = logits.log_softmax(-1)
        context.save_for_backward(log_probabilities, targets)
        context.smoothing = smoothing
        own = log_probabilities.gather(1, targets).float()
        mean = log_probabilities.mean(-1, keepdim=True).float()
        return -(own.lerp(mean, smoothing) * (targets != PAD)).sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        log_probabilities, targets = context.saved_tensors
        gradient = log_probabilities.exp().sub_(context.smoothing / log_probabilities.shape[1])
        gradient.scatter_add_(1, targets, gradient.new_full(targets.shape, context.smoothing - 1))
        return gradient.mul_((scale * (targets != PAD)).to(gradient.dtype)), None, None


def translation(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """SDDA's Eq. 1, over the rows whose target is not PAD."""
    loss: Tensor = _SmoothedCrossEntropy.apply(_wide(logits), targets[:, None], smoothing)
    return loss


def _wide(logits: Tensor) -> Tensor:
    """Float32, but for a CPU's bfloat16: there the size of these arrays bounds a step's speed."""
    return logits if logits.is_cpu else logits.float()


def consistency(clean_logits: Tensor, view_logits: Tensor, targets: Tensor) -> Tensor:
    """SDDA's Eq. 6: KL(clean ‖ view)."""
    clean, view = clean_logits.float().log_softmax(-1), view_logits.float().log_softmax(-1)
    return ((clean.exp() * (clean - view)).sum(1) * (targets != PAD)).sum()


def ctc(
    logits: Tensor, mask: Tensor, labels: Tensor, counts: list[int], prior: float = 0
) -> tuple[Tensor, Tensor]:
    """The loss, and how many clips were left out for having fewer steps than their labels need."""
    real, repeats = labels != PAD, labels == functional.pad(labels[:, :-1], (1, 0), value=-1)
    too_short = real.sum(1) + (repeats & real).sum(1) > mask.sum(1)
    # CTC's cost grows with the number of classes, so run it on the blank and the clip's own labels
    # alone, renormalised, and add back the probability that this took away.
    own = _log_probabilities(logits, functional.pad(labels, (1, 0), value=PAD))
    if prior:
        own = own - _log_prior(own.detach(), mask, real, prior)
    # A label that follows itself shares its column, so CTC still needs a blank between the two.
    columns = (torch.arange(1, own.shape[2], device=own.device) * ~repeats).cummax(1).values
    # torch wants lengths on the host. With padding that can only be blank, any length will do.
    blank = _IMPOSSIBLE * (torch.arange(own.shape[2], device=own.device) > 0)
    arguments = own.log_softmax(-1).where(mask[..., None], blank).transpose(0, 1), columns
    if logits.is_mps:  # It has no CTC kernel.
        arguments = arguments[0].cpu(), arguments[1].cpu()
    lengths = torch.tensor([[mask.shape[1]] * len(counts), counts])
    losses = functional.ctc_loss(
        *arguments, lengths[0], lengths[1], reduction="none", zero_infinity=True
    )
    losses = losses.to(logits.device) - (own.logsumexp(-1) * mask).sum(1)
    return (losses * (real[:, 0] & ~too_short)).sum(), too_short.sum()


def _log_prior(own: Tensor, mask: Tensor, real: Tensor, strength: float) -> Tensor:
    """What a path gives up for the blank and for each label, at each step.

    Plain CTC marks a sign with one spike, and on few clips it puts that spike wherever it is easy
    to place, such as on the first frame. So each label is discounted by its share of the clip
    (Huang et al. 2024), and by its distance from where an even pace would put it.
    """
    steps, slots = mask.sum(1, True), real.sum(1, True) + 1
    shares = (own.exp() * mask[..., None]).sum(1, True) / steps[..., None] + 1e-4
    when = (torch.arange(mask.shape[1], device=own.device) + 0.5) / steps
    where = torch.arange(1, own.shape[2], device=own.device) / slots
    off_pace = (when[:, :, None] - where[:, None]).square() * slots[..., None]
    return strength * (shares.log() + functional.pad(off_pace, (1, 0)))


def alignment(logits: Tensor, mask: Tensor, tokens: Tensor) -> Tensor:
    """Each token must come from some step, likelier one about as far into the clip (IBM model 2).

    Unlike CTC, this lets the words stand in another order than the signs.
    """
    when, where = (
        (torch.arange(real.shape[1], device=real.device) + 0.5) / real.sum(1, True).clamp(min=1)
        for real in (mask, tokens != PAD)
    )
    prior = -PULL_TO_DIAGONAL * (when[:, :, None] - where[:, None]).abs()
    prior = prior.masked_fill(~mask[..., None], -torch.inf)
    found = (_log_probabilities(logits, tokens) + prior.log_softmax(1)).logsumexp(1)
    return -(found * (tokens != PAD)).sum()


def side(logits: Tensor, mask: Tensor, mirrored: Tensor) -> Tensor:
    """Each step must say whether its clip is the right way round. The few mirrored weigh more."""
    losses = functional.softplus(torch.where(mirrored[:, None], logits, -logits))
    return ((losses * mask).sum(1) / mask.sum(1) * (1 + MIRRORED_WEIGHT * mirrored)).sum()


def _log_probabilities(logits: Tensor, labels: Tensor) -> Tensor:
    """(clips, steps, labels): of each clip's own labels, at each step."""
    columns = labels[:, None].expand(-1, logits.shape[1], -1)
    return _wide(logits).log_softmax(-1).gather(2, columns).float()


class Discriminator(nn.Module):
    """SDDA's Eq. 7: gradient reversal, a mean over time, and two layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, encoded: Encoded, is_original: bool) -> Tensor:
        mask = encoded.mask[..., None]
        pooled = (encoded.states.float() * mask).sum(1) / mask.sum(1)
        reversed_gradient = 2 * pooled.detach() - pooled
        classes = torch.full((len(pooled),), int(is_original), device=pooled.device)
        return functional.cross_entropy(
            self.layers(reversed_gradient).float(), classes, reduction="sum"
        )
