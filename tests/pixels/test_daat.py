"""Equations 2 to 5, the ablations, and the fast step against the paper as it is written."""

from dataclasses import replace

import pytest
import torch
from small_runs import trainer_of
from torch.nn import functional

from signloom.augment.base import ClipRNG
from signloom.augment.mask import protected_pixels
from signloom.augment.pixels import PixelView
from signloom.inputs.pixels import Pixels
from signloom.text.tokenizer import PAD
from signloom.training import losses
from signloom.training.recipe import load_recipe

NO_DROPOUT = {"encoder.dropout": 0, "decoder.dropout": 0}


def prepared(run, steps=0):
    trainer = trainer_of(run)
    for step in range(steps):
        trainer.step(step, steps, trainer.load(step))
    return trainer, trainer.examples.batch([0, 2]).augmented(run.recipe.augment, 0)


def outputs(network, batch, frames):
    output = network(Pixels(batch.signs.lengths, frames), batch.previous, batch.targets)
    return output.encoded, output.logits[output.targets != PAD].float()


def translation_loss(network, batch, frames, smoothing=0.0):
    logits, wanted = outputs(network, batch, frames)[1], batch.targets[batch.targets != PAD]
    return functional.cross_entropy(logits, wanted, reduction="sum", label_smoothing=smoothing)


def protected_in(signs):
    return protected_pixels(signs.protected, 32, 32).expand_as(signs.frames)


def norms(signs, change):
    return [float(clip.double().norm()) for clip in signs.by_clip(change)]


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("recipe", ["video-small", "sdda"])
def test_the_perturbation_spares_the_mask_has_norm_epsilon_and_raises_the_loss(
    recipe, half, run_of, small_sdda
):
    settings = {
        "view.edits": False,
        "view.epsilon": 3.0,
        **(small_sdda if recipe == "sdda" else {}),
    }
    run = run_of(recipe, settings)
    # Untrained, the small model hardly looks at the pixels.
    trainer, batch = prepared(run, steps=0 if recipe == "sdda" else 10)
    network, view, signs = trainer.model.networks[0], run.recipe.view, batch.signs
    for module in network.eval().modules():
        # Fifty random layers with batch statistics are chaotic, as a trained S3D is not.
        if isinstance(module, torch.nn.BatchNorm3d):
            module.reset_running_stats()
        elif isinstance(module, torch.nn.Conv3d):
            torch.nn.init.kaiming_normal_(module.weight)
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        _, leaf = view.probe(signs)
        clean = translation_loss(network, batch, leaf)
        (gradient,) = torch.autograd.grad(clean, leaf)
        changed = view.make(signs, gradient, batch.rng).frames
        raised = translation_loss(network, batch, changed)
    change = changed - signs.scaled()
    assert len(change) == sum(signs.lengths)  # The batch holds no padding.
    assert gradient[protected_in(signs)].any()
    assert not change[protected_in(signs)].any()
    assert norms(signs, change) == pytest.approx([3, 3], rel=1e-4)
    assert raised > clean + 0.02


@pytest.mark.parametrize("recipe", ["video-small", "sdda"])
def test_a_change_too_small_for_bfloat16_reaches_the_first_layer(recipe, run_of, small_sdda):
    settings = {"view.edits": False, **(small_sdda if recipe == "sdda" else {})}
    trainer, _ = prepared(run_of(recipe, settings))
    encoder, seen = trainer.model.networks[0].encoder, []
    first = encoder.backbone.features[0][0][0] if recipe == "sdda" else encoder.patches
    first.register_forward_hook(lambda module, inputs, output: seen.append(output))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        for value in 0.75, 0.7505:
            encoder(Pixels([4], torch.full((4, 32, 32, 3), value)))
    assert not torch.equal(*seen)


def literal_loss(trainer, batch, recipe):
    """Equations 1 to 8, with a forward pass of its own for the gradient."""
    network, signs, weights = trainer.model.networks[0], batch.signs, recipe.objective
    smoothing = list(recipe.stages.values())[-1].label_smoothing

    def ctc(memory):
        return losses.ctc(memory.label_logits, memory.mask, batch.labels, batch.label_counts)[0]

    x = signs.scaled().requires_grad_()
    attacked = translation_loss(network, batch, x, smoothing)
    if weights.fixed_clean:
        attacked = attacked + ctc(outputs(network, batch, x)[0])
    free = ~protected_in(signs)
    g = torch.autograd.grad(attacked, x)[0] * free
    if not recipe.view.raw_gradient:
        g = torch.cat([clip / clip.norm() for clip in signs.by_clip(g)])
    x = x.detach()
    x_view = torch.where(free, signs.edited / 127.5 - 1, x) + recipe.view.epsilon * g

    (h, p), (h_view, q) = outputs(network, batch, x), outputs(network, batch, x_view)
    loss = translation_loss(network, batch, x, smoothing) + ctc(h)
    if weights.fixed_clean:
        h, p = replace(h, states=h.states.detach()), p.detach()
    kl = functional.kl_div(q.log_softmax(-1), p.softmax(-1), reduction="sum")
    judge = trainer.objective.discriminator
    judged = judge(h, True) + judge(h_view, False)
    return loss + weights.consistency * kl + weights.discriminator * judged


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("sdda", {}),
        ("video-small", {"objective.fixed_clean": False}),
        ("video-small", {"objective.fixed_clean": True}),
        ("video-small", {"view.raw_gradient": True, "view.epsilon": 0.1}),
    ],
)
def test_the_fast_step_has_the_literal_gradients(recipe, settings, run_of, small_sdda, edits):
    settings = {**settings, **NO_DROPOUT, "view.edits": True, "objective.discriminator": 0.5}
    run = run_of(recipe, settings | (small_sdda if recipe == "sdda" else {}), edits)
    trainer, batch = prepared(run)
    trainer.objective.backward(trainer.model.networks[0], batch, 0.25)
    learning = [p for p in trainer.parameters if p.grad is not None]
    literal = torch.autograd.grad(0.25 * literal_loss(trainer, batch, run.recipe), learning)
    fast = torch.cat([p.grad.flatten() for p in learning])
    literal = torch.cat([gradient.flatten() for gradient in literal])
    assert (fast - literal).norm() < 2e-3 * literal.norm()


@pytest.fixture
def signs(run_of, edits):
    return prepared(run_of(settings={"view.edits": True}, edits=edits))[1].signs


def view_of(signs, gradient=None, seed=0, **settings):
    return PixelView(**settings).make(signs, gradient, ClipRNG([[seed, 0], [seed, 1]]))


@pytest.mark.parametrize(("kind", "share"), [("gaussian", 1), ("impulse", 0.05)])
def test_noise_has_the_gradients_mask_and_norm(signs, kind, share):
    assert PixelView(perturbation=kind).probe(signs)[1] is None
    change = view_of(signs, perturbation=kind, edits=False).frames - signs.scaled()
    assert not change[protected_in(signs)].any()
    assert norms(signs, change) == pytest.approx([3, 3], rel=1e-4)
    assert (change[~protected_in(signs)] != 0).float().mean() == pytest.approx(share, abs=0.01)


def test_the_built_in_noise_controls_are_visible(signs):
    noise, free = load_recipe("sdda").view.noise, ~protected_in(signs)
    grey = replace(signs, frames=torch.full_like(signs.frames, 128))
    gaussian, impulse = (
        view_of(grey, perturbation=kind, edits=False, noise=noise).frames
        for kind in ("gaussian", "impulse")
    )
    assert gaussian[free].std() == pytest.approx(0.1, abs=0.005)
    assert (impulse[free].abs() == 1).float().mean() == pytest.approx(0.1, abs=0.01)
    assert all(torch.equal(view[~free], grey.scaled()[~free]) for view in (gaussian, impulse))


def test_without_daat_the_view_is_the_edit_around_the_original_hands(signs):
    view, protected = view_of(signs, perturbation="none").frames, protected_in(signs)
    assert torch.equal(view[protected], signs.frames[protected])
    assert torch.equal(view[~protected], signs.edited[~protected])
    assert (view != signs.frames)[~protected].float().mean() > 0.9


def test_without_the_mask_only_the_perturbation_reaches_the_hands(signs):
    edited = view_of(signs, perturbation="none", mask=False).scaled()
    change = view_of(signs, torch.ones_like(edited), mask=False).frames - edited
    assert torch.equal(edited[protected_in(signs)], signs.scaled()[protected_in(signs)])
    assert change.all()
    assert norms(signs, change) == pytest.approx([3, 3], rel=1e-3)


@pytest.mark.parametrize("value", [0, torch.inf, torch.nan])
def test_a_gradient_with_no_direction_changes_nothing(signs, value):
    view = view_of(signs, torch.full(signs.frames.shape, float(value)), edits=False)
    assert torch.equal(view.frames, signs.scaled())


@pytest.mark.parametrize("policy", ["auto", "rand", "trivial"])
def test_a_policy_draws_once_for_a_clip(signs, policy):
    still = Pixels([3, 3], signs.frames[:1].repeat(6, 1, 1, 1))
    assert not PixelView(policy=policy).uses_edits
    views = [view_of(still, seed=seed, policy=policy).frames for seed in (0, 0, 1, 2)]
    assert all((clip == clip[0]).all() for view in views for clip in still.by_clip(view))
    assert torch.equal(views[0], views[1])
    assert any(not torch.equal(view[0], view[3]) for view in views)
