import json
import math
from dataclasses import replace

import pytest
import torch

import signloom
from signloom.augment.base import ClipRNG
from signloom.augment.paraphrase.file import Entry, write_entries
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.inputs.keypoints import Keypoints
from signloom.models.model import Model, ModelSettings
from signloom.models.network import Network
from signloom.models.packing import packed
from signloom.models.signformer.attention import ContextualPositions, GlossAttention
from signloom.models.signformer.encoder import SignformerEncoder
from signloom.tensors import length_mask
from signloom.text.tokenizer import BOS, PAD, Words
from signloom.training.recipe import load_recipe

RELEASED_UNUSED_EMBEDDING = 2 * 256
SIZE_KEYS = "width", "feed_forward"
WORDS = Words(list("abcdefgh"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small_model(cope):
    overrides = {"input.parts": ["hands"], "encoder.cope": cope, "decoder.cope": cope}
    overrides |= {"encoder.dropout": 0, "decoder.dropout": 0}
    recipe = load_recipe("signformer-64", overrides)
    settings = ModelSettings(input=recipe.input, encoder=recipe.encoder, decoder=recipe.decoder)
    model = Model(settings, WORDS, None, 3)
    with torch.no_grad():  # Biases and CoPE start at zero, which would hide a leak.
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


def random_signs(lengths, frames):
    """The padding is noise too."""
    points = torch.randn(len(lengths), frames, 42, 2)
    mask = length_mask(torch.tensor(lengths), frames)
    return Keypoints(lengths, mask, points, torch.rand(points.shape[:3]) > 0.1, ("hands",))


def part_of(signs, clips, frames):
    lengths = [signs.lengths[clip] for clip in clips]
    return replace(signs.map(lambda values: values[clips, :frames]), lengths=lengths)


def logits(network, signs, previous):
    output = network(signs, previous, previous)
    return output.logits[output.targets != PAD]


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("signformer", 3_880_233 - RELEASED_UNUSED_EMBEDDING),
        ("signformer-128", 1_415_593),
        ("signformer-64", 576_745),
    ],
)
def test_parameters_with_1024_inputs_and_2892_words(recipe, expected):
    settings = load_recipe(recipe)
    encoder = SignformerEncoder(settings.encoder, 1024, 0)
    decoder = settings.decoder.build(encoder.width, range(2892), None, False)
    assert sum(p.numel() for p in Network(encoder, decoder).parameters()) == expected


def plain_gloss_attention(attention, clip):
    """One frame and one head at a time, with the keys and values themselves interpolated."""
    queries, (keys, values) = attention.query(clip), attention.key_value(clip).chunk(2, -1)
    last, mixed = len(clip) - 1, []
    for frame in range(len(clip)):
        window = queries[max(frame - 3, 0) : frame + 4]
        query = (attention.importance(window).softmax(0) * window).sum(0)
        for head, offsets in enumerate(attention.offsets(query).split(5)):
            own = slice(4 * head, 4 * head + 4)
            places = (frame + torch.tensor([-3, -2, -1, 0, 1]) + offsets).clamp(0, last)
            near_keys, near_values = (
                torch.stack([x[int(p), own].lerp(x[math.ceil(p), own], p % 1) for p in places])
                for x in (keys, values)
            )
            mixed.append((near_keys @ query[own] / 2).softmax(0) @ near_values)
    return attention.out(torch.cat(mixed).view_as(clip))


@torch.no_grad()
def test_gloss_attention_equals_its_plain_definition():
    attention = GlossAttention(width=8, heads=2, dropout=0, cope=False)
    attention.offsets.weight *= 20
    lengths, states = [12, 1, 5], torch.randn(3, 16, 8)
    mask = length_mask(torch.tensor(lengths), 16)
    packing = packed(mask)
    attended = packing.unpack(attention(packing.pack(states), mask, packing))
    for clip, length in enumerate(lengths):
        expected = plain_gloss_attention(attention, states[clip, :length])
        torch.testing.assert_close(attended[clip, :length], expected)


def test_cope_counts_open_gates_up_to_its_furthest_position():
    cope = ContextualPositions(heads=1, head_width=1, furthest=2)
    cope.embeddings.data[:] = torch.tensor([0.0, 10.0, 30.0])
    scores = torch.tensor([[[[99.0, 99.0, -99.0, 0.0, -torch.inf]]]])  # Gates 1, 1, 0, ½, 0.
    assert cope(torch.ones(1, 1, 1, 1), scores).flatten().tolist() == [30, 20, 5, 5, 0]


@pytest.mark.parametrize("cope", [False, True])
def test_a_clip_alone_reads_as_it_does_in_a_padded_batch(cope):
    model, signs = small_model(cope), random_signs([40, 1, 2, 17], 48)
    together = model.encode(signs)
    for clip, reading in enumerate(model.read(together)):
        length = int(signs.lengths[clip])
        alone = model.encode(part_of(signs, [clip], length))
        torch.testing.assert_close(
            alone[0].states[0], together[0].states[clip, :length], atol=1e-4, rtol=0
        )
        (own,) = model.read(alone)
        assert own.sentences == reading.sentences
        assert own.hypotheses[0].log_probability == pytest.approx(
            reading.hypotheses[0].log_probability, abs=1e-3
        )


@pytest.mark.parametrize("cope", [False, True])
def test_padding_does_not_change_training_and_every_parameter_takes_part(cope):
    network, signs = small_model(cope).networks[0].train(), random_signs([20, 3], 40)
    previous = torch.tensor([[BOS, 4, 5, PAD, PAD], [BOS, 6, PAD, PAD, PAD]])
    padded = logits(network, signs, previous)
    tight = logits(network, part_of(signs, [0, 1], 20), previous[:, :3])
    torch.testing.assert_close(padded, tight, atol=1e-4, rtol=0)
    gradients = [
        torch.autograd.grad(each.logsumexp(-1).sum(), list(network.parameters()))
        for each in (padded, tight)
    ]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("cope", [False, True])
def test_search_steps_equal_teacher_forcing(cope):
    model, signs = small_model(cope), random_signs([9, 14], 16)
    previous = torch.tensor([[BOS, 4, 5], [BOS, 7, 6]])
    with torch.inference_mode():
        state = model.networks[0].decoder.start(model.encode(signs)[0], 1)
        stepped = torch.stack([state.step(tokens) for tokens in previous.T], 1).flatten(0, 1)
        torch.testing.assert_close(stepped, logits(model.networks[0], signs, previous))


@pytest.mark.parametrize("frames", [1, 1100])
def test_one_clip_trains_in_mixed_precision(frames):
    network = small_model(cope=True).networks[0].train()
    with torch.autocast("cpu", torch.bfloat16):
        out = logits(network, random_signs([frames], frames), torch.tensor([[BOS]]))
    out.float().logsumexp(-1).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_the_recipe_reads_words_and_unchanged_keypoints():
    recipe, signs = load_recipe("signformer"), random_signs([8], 8)
    assert (recipe.input.fps, recipe.glosses, recipe.words_as_labels) == (25, False, False)
    assert not recipe.input.lead_with_right
    assert recipe.decoder.fitted(["rain today", "rain"])[1].state() == ["rain", "today"]
    changed = recipe.augment.apply(signs, ClipRNG([(0,)]))
    assert changed.points.equal(signs.points)
    assert changed.seen.equal(signs.seen)


def test_both_paraphrase_stages_have_the_baselines_settings():
    baseline, recipe = load_recipe("signformer"), load_recipe("signformer-paraphrase")
    (stage,) = baseline.stages.values()
    assert stage.choose_by == "loss"
    first = stage.model_copy(update={"targets": "paraphrases"})
    assert list(recipe.with_paraphrase_stage().stages.values()) == [first, stage]
    assert recipe.model_copy(update={"stages": baseline.stages}) == baseline


def test_heads_must_divide_the_width():
    with pytest.raises(UsageError, match="width 100 is not a multiple of 8 heads"):
        load_recipe("signformer", ["encoder.width=100"])


def test_two_stages_train_and_score_from_files(toy_corpus, tmp_path):
    sentences = {clip.text for clip in read_corpus(toy_corpus).clips}
    entries = [Entry(text=text, paraphrases=[f"indeed {text}"]) for text in sorted(sentences)]
    write_entries(tmp_path / "paraphrases.jsonl", entries)
    sizes = {f"{part}.{key}": 16 for part in ("encoder", "decoder") for key in SIZE_KEYS}
    training = signloom.train(
        toy_corpus,
        tmp_path / "model",
        recipe="signformer-paraphrase",
        paraphrases=tmp_path / "paraphrases.jsonl",
        overrides={**sizes, "steps": 10, "checks": 1, "batch_size": 8, "learning_rate": 0.01},
    )
    first, second = json.loads((training.folder / "curves.json").read_text())["checks"]
    assert (first["stage"], second["stage"]) == ("main", "originals")
    assert second["dev_loss"] < first["dev_loss"]
    assert training.test.clips == len(training.split.test)
