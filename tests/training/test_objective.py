import pytest
import torch
from small_runs import small_trainer
from torch.nn import functional

from signloom.augment import body
from signloom.augment.keypoint_changes import KeypointChanges
from signloom.models.network import Encoded
from signloom.text.tokenizer import PAD
from signloom.training import losses

SAME_STYLE = {f"view.{name}": 0 for name in KeypointChanges.model_fields if name != "kind"}


def gradients_of(loss, *inputs):
    return torch.autograd.grad(loss, inputs, allow_unused=True, materialize_grads=True)


def test_cross_entropy_is_torchs():
    logits, targets = torch.randn(5, 9, requires_grad=True), torch.tensor([[4, 5, 2], [6, 2, PAD]])
    ours = 0.3 * losses.translation(logits, targets, 0.1)
    wanted = torch.tensor([4, 5, 2, 6, 2])
    plain = 0.3 * functional.cross_entropy(logits, wanted, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradients_of(ours, logits), gradients_of(plain, logits))


def test_ctc_is_torchs_and_skips_what_cannot_fit():
    logits = torch.randn(4, 8, 12, requires_grad=True)
    labels = torch.tensor([[4, 7, 4, 4], [5, PAD, PAD, PAD], [6, 6, 6, PAD], [PAD] * 4])
    steps = torch.tensor([8, 5, 4, 6])  # Three equal labels need five steps.
    ours, skipped = losses.ctc(logits, steps, labels)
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
        return float(losses.alignment(logits, torch.tensor([3]), torch.tensor([tokens])))

    assert loss(4, 5, 6, PAD) == pytest.approx(loss(4, 5, 6))
    assert loss(4, 5, 6) < loss(6, 5, 4) < 10
    assert loss(4, 5, 7) > 30  # 7 shows only in the padding.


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


@pytest.mark.parametrize(("epsilon", "same"), [(0, True), (3, False)])
def test_kl_is_zero_only_for_an_identical_view(toy_corpus, epsilon, same):
    trainer = small_trainer(toy_corpus, "sdda-pose", **SAME_STYLE, **{"view.epsilon": epsilon})
    stepper = trainer.stepper("main")
    assert (stepper.gradients(0, stepper.load(0))["consistency"].abs() < 1e-6) == same


def test_the_adversarial_body_raises_the_loss(toy_corpus):
    trainer = small_trainer(toy_corpus, "sdda-pose", **SAME_STYLE, **{"view.epsilon": 0.5})
    [batch], network = trainer.stepper("main").load(0), trainer.model.network

    def loss(signs):
        logits = network.decoder(network.encode(signs), batch.previous, batch.targets != PAD)
        return losses.translation(logits, batch.targets, 0)

    probed, leaf = trainer.recipe.view.probe(batch.signs)
    view = trainer.recipe.view.make(batch.signs, *gradients_of(loss(probed), leaf), batch.dice)
    assert loss(view) > loss(batch.signs)


@pytest.mark.parametrize("fixed_clean", [False, True])
def test_the_fast_step_has_the_gradients_of_the_literal_one(toy_corpus, fixed_clean):
    settings = {"fixed_clean": fixed_clean, "translate_view": False, "discriminator": 0.5}
    overrides = {f"objective.{name}": value for name, value in settings.items()}
    trainer = small_trainer(toy_corpus, "sdda-pose", label_weight=0, **SAME_STYLE, **overrides)
    stepper, network = trainer.stepper("main"), trainer.model.network
    [batch], discriminator = stepper.load(0), stepper.objective.discriminator

    def forward(signs):
        memory = network.encode(signs)
        logits = network.decoder(memory, batch.previous, batch.targets != PAD)
        wanted = batch.targets[batch.targets != PAD]
        loss = functional.cross_entropy(logits, wanted, reduction="sum", label_smoothing=0.1)
        return memory, logits, loss

    change = torch.zeros(4, body.PROPORTIONS, requires_grad=True)
    [direction] = gradients_of(forward(body.reshape(batch.signs, change))[2], change)
    harder = trainer.recipe.view.epsilon * direction / direction.norm(dim=1, keepdim=True)
    memory, logits, translation = forward(batch.signs)
    if fixed_clean:
        memory, logits = Encoded(memory.states.detach(), memory.mask), logits.detach()
    view_memory, view_logits, _ = forward(body.reshape(batch.signs, harder))
    kl = functional.kl_div(view_logits.log_softmax(-1), logits.softmax(-1), reduction="sum")
    judged = discriminator(memory, True) + discriminator(view_memory, False)
    literal = gradients_of((translation + kl + 0.5 * judged) / 4, *stepper.parameters)

    stepper.gradients(0, [batch])
    for parameter, expected in zip(stepper.parameters, literal, strict=True):
        fast = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        torch.testing.assert_close(fast, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("recipe", ["default", "sdda-pose"])
def test_accumulation_gives_the_gradients_of_one_pass(toy_corpus, recipe):
    results = []
    for clips_at_once in (4, 1):
        stepper = small_trainer(toy_corpus, recipe, clips_at_once=clips_at_once).stepper("main")
        stepper.gradients(0, stepper.load(0))
        results.append([parameter.grad for parameter in stepper.parameters])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_frozen_parts_stay_and_others_have_their_own_rate(toy_corpus):
    trainer = small_trainer(toy_corpus, frozen=["encoder.hand"], rates={"decoder": 1e-5})
    network, stepper = trainer.model.network, trainer.stepper("main")
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    stepper.step(0, 1, stepper.load(0))
    moved = {name: (now - before[name]).abs().max() for name, now in network.state_dict().items()}
    assert moved["encoder.hand.0.weight"] == 0
    assert 0 < moved["decoder.norm.bias"] < 2e-5 < moved["encoder.norm.bias"]
