import math
from dataclasses import replace

import pytest
import torch
from small_runs import VIEWS, small_run, small_trainer, trainer_of
from torch.nn import functional

from signloom.augment.keypoints import PROPORTIONS, KeypointAugmentation, reshape_body
from signloom.models.network import Encoded
from signloom.tensors import length_mask
from signloom.text.tokenizer import PAD
from signloom.training import losses

SAME_STYLE = {f"view.{name}": 0 for name in KeypointAugmentation.model_fields if name != "kind"}
NOT_AUGMENTED = {"augment.kind": "none"}


def gradients_of(loss, *inputs):
    return torch.autograd.grad(loss, inputs, allow_unused=True, materialize_grads=True)


def test_cross_entropy_is_torchs():
    logits, targets = torch.randn(6, 9, requires_grad=True), torch.tensor([4, 5, 2, PAD, 6, 2])
    ours = 0.3 * losses.translation(logits, targets, 0.1)
    options = {"reduction": "sum", "label_smoothing": 0.1, "ignore_index": PAD}
    plain = 0.3 * functional.cross_entropy(logits, targets, **options)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradients_of(ours, logits), gradients_of(plain, logits))


def test_ctc_is_torchs_and_skips_what_cannot_fit():
    logits = torch.randn(4, 8, 12, requires_grad=True)
    labels = torch.tensor([[4, 7, 4, 4], [5, PAD, PAD, PAD], [6, 6, 6, PAD], [PAD] * 4])
    steps = torch.tensor([8, 5, 4, 6])  # Three equal labels need five steps.
    ours, skipped = losses.ctc(logits, length_mask(steps, 8), labels, [4, 1, 3, 0])
    log_probabilities = logits[:2].log_softmax(-1).transpose(0, 1)
    plain = functional.ctc_loss(
        log_probabilities, labels[:2], steps[:2], torch.tensor([4, 1]), reduction="sum"
    )
    assert skipped == 1
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradients_of(ours, logits), gradients_of(plain, logits))


def test_alignment_finds_words_in_any_order_and_prefers_their_own():
    logits = torch.full((1, 4, 8), -20.0)
    logits[0, range(4), [4, 5, 6, 7]] = 20

    def loss(*tokens):
        return float(
            losses.alignment(logits, length_mask(torch.tensor([3]), 4), torch.tensor([tokens]))
        )

    assert loss(4, 5, 6, PAD) == pytest.approx(loss(4, 5, 6))
    assert loss(4, 5, 6) < loss(6, 5, 4) < 10
    assert loss(4, 5, 7) > 30  # 7 shows only in the padding.


def test_the_side_loss_wants_each_clips_own_side_and_ignores_padding():
    logits, mask = torch.tensor([[9.0, 9.0], [-9.0, 99.0]]), torch.tensor([[1, 1], [1, 0]]).bool()
    mirrored = torch.tensor([False, True])
    assert losses.side(logits, mask, mirrored) < 0.01
    wrong = 9 * (2 + losses.MIRRORED_WEIGHT)
    assert float(losses.side(logits, mask, ~mirrored)) == pytest.approx(wrong, abs=0.01)


def test_the_discriminator_reverses_the_encoders_gradient_and_ignores_padding():
    discriminator, states = losses.Discriminator(6), torch.randn(1, 4, 6, requires_grad=True)
    ours = discriminator(Encoded(states, torch.tensor([[True, True, True, False]])), True)
    plain = functional.cross_entropy(discriminator.layers(states[:, :3].mean(1)), torch.tensor([1]))
    torch.testing.assert_close(ours, plain)
    weight = discriminator.layers[0].weight
    (our_states, our_weight), (plain_states, plain_weight) = (
        gradients_of(loss, states, weight) for loss in (ours, plain)
    )
    assert plain_states.abs().sum() > 0
    torch.testing.assert_close(our_states, -plain_states)
    torch.testing.assert_close(our_weight, plain_weight)


def test_consistency_is_the_kl_from_clean_to_view_on_real_rows():
    clean, view, targets = torch.randn(3, 9), torch.randn(3, 9), torch.tensor([4, 2, PAD])
    plain = functional.kl_div(view[:2].log_softmax(-1), clean[:2].softmax(-1), reduction="sum")
    torch.testing.assert_close(losses.consistency(clean, view, targets), plain)


@pytest.mark.parametrize(("epsilon", "same"), [(0, True), (3, False)])
def test_kl_is_zero_only_for_an_identical_view(toy_corpus, epsilon, same):
    trainer = small_trainer(toy_corpus, **VIEWS, **SAME_STYLE, **{"view.epsilon": epsilon})
    assert (trainer.gradients(0, trainer.load(0))["consistency"].abs() < 1e-5) == same


def test_the_adversarial_body_raises_the_loss(toy_corpus):
    run = small_run(toy_corpus, **VIEWS, **SAME_STYLE, **{"view.epsilon": 0.5})
    trainer = trainer_of(run)
    [batch], [network] = trainer.load(0), trainer.model.networks

    def loss(signs):
        output = network(signs, batch.previous, batch.targets)
        return losses.translation(output.logits, output.targets, 0)

    probed, leaf = run.recipe.view.probe(batch.signs)
    view = run.recipe.view.make(batch.signs, *gradients_of(loss(probed), leaf), batch.rng)
    assert loss(view) > loss(batch.signs)


@pytest.mark.parametrize(("fixed_clean", "translate_view"), [(False, False), (True, True)])
def test_the_fast_step_has_the_gradients_of_the_literal_one(
    toy_corpus, fixed_clean, translate_view
):
    settings = {"fixed_clean": fixed_clean, "translate_view": translate_view}
    settings |= {"consistency": 2, "discriminator": 0.5}
    overrides = {f"objective.{name}": value for name, value in settings.items()}
    overrides |= SAME_STYLE | NOT_AUGMENTED
    trainer = small_trainer(toy_corpus, views=True, label_weight=0.3, **overrides)
    [batch], [network] = trainer.load(0), trainer.model.networks
    discriminator = trainer.objective.discriminator

    def forward(signs):
        output = network(signs, batch.previous, batch.targets)
        memory, logits = output.encoded, output.logits[output.targets != PAD]
        wanted = batch.targets[batch.targets != PAD]
        loss = functional.cross_entropy(logits, wanted, reduction="sum", label_smoothing=0.1)
        steps = memory.label_logits.log_softmax(-1).transpose(0, 1)
        lengths = memory.mask.sum(1).tolist(), batch.label_counts
        ctc = functional.ctc_loss(steps, batch.labels, *lengths, reduction="sum")
        return memory, logits, loss, loss + 0.3 * ctc

    change = torch.zeros(4, PROPORTIONS, requires_grad=True)
    [direction] = gradients_of(forward(reshape_body(batch.signs, change))[2 + fixed_clean], change)
    harder = 3 * direction / direction.norm(dim=1, keepdim=True)
    memory, logits, _, loss = forward(batch.signs)
    if fixed_clean:
        memory, logits = Encoded(memory.states.detach(), memory.mask), logits.detach()
    view_memory, view_logits, _, view_loss = forward(reshape_body(batch.signs, harder))
    kl = functional.kl_div(view_logits.log_softmax(-1), logits.softmax(-1), reduction="sum")
    judged = discriminator(memory, True) + discriminator(view_memory, False)
    loss = loss + translate_view * view_loss + 2 * kl + 0.5 * judged
    literal = gradients_of(loss / 4, *trainer.parameters)

    trainer.gradients(0, [batch])
    for parameter, expected in zip(trainer.parameters, literal, strict=True):
        fast = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        torch.testing.assert_close(fast, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("settings", [{"recipe": "default"}, {"glosses": False}, VIEWS])
def test_accumulation_gives_the_gradients_of_one_pass(toy_corpus, settings):
    results = []
    for clips_at_once in (4, 1):
        trainer = small_trainer(toy_corpus, clips_at_once=clips_at_once, **settings)
        trainer.gradients(0, trainer.load(0))
        results.append([parameter.grad for parameter in trainer.parameters])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_frozen_parts_stay_and_others_have_their_own_rate(toy_corpus):
    trainer = small_trainer(toy_corpus, frozen=["encoder.hand"], rates={"decoder": 1e-5})
    [network] = trainer.model.networks
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    trainer.step(0, 1, trainer.load(0))
    moved = {name: (now - before[name]).abs().max() for name, now in network.state_dict().items()}
    assert moved["encoder.hand.0.weight"] == 0
    assert 0 < moved["decoder.norm.bias"] < 2e-5 < moved["encoder.norm.bias"]


def test_each_step_of_the_alignment_shares_one_unit_of_prior():
    logits, tokens = torch.zeros(2, 6, 8), torch.tensor([[4, 5, 6], [7, PAD, PAD]])
    loss = losses.alignment(logits, length_mask(torch.tensor([6, 2]), 6), tokens)
    assert float(loss) == pytest.approx(4 * math.log(8))


def test_a_clip_with_glosses_and_no_text_teaches_the_encoder_alone(toy_corpus):
    run = small_run(toy_corpus, clips=2)
    run.split.train[0] = replace(run.split.train[0], text="")
    trainer = trainer_of(run)
    terms = trainer.gradients(0, [trainer.examples.batch([0])])
    assert terms["translation"] == 0 < terms["ctc"]
