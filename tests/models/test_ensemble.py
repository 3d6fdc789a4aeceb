import pytest
import torch
from small_runs import TINY, small_trainer

import signloom
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.models import folder
from signloom.models.network import Network
from signloom.text.tokenizer import BOS, PAD, UNKNOWN
from signloom.training import schedule
from signloom.training.recipe_file import load_recipe


def members_of(network):
    return map(Network, network.encoder.members, network.decoder.members)


def test_it_gives_the_mean_of_its_members_probabilities_in_search_too(toy_corpus):
    trainer = small_trainer(toy_corpus, members=3)
    batch = trainer.stepper("main").examples.batch([0])
    network, wanted = trainer.model.network.eval(), batch.targets != PAD

    def probabilities(network):
        return network.decoder(network.encode(batch.signs), batch.previous, wanted).softmax(-1)

    each = torch.stack([probabilities(member) for member in members_of(network)])
    assert not torch.allclose(each[0], each[1], atol=1e-3)
    torch.testing.assert_close(probabilities(network), each.mean(0))
    state = network.decoder.start(network.encode(batch.signs), 1)
    torch.testing.assert_close(state.step(torch.tensor([BOS])).softmax(-1)[0], each.mean(0)[0])


def test_each_step_changes_one_member_and_frozen_parts_of_none(toy_corpus):
    trainer = small_trainer(toy_corpus, members=2, frozen=["encoder.hand"])
    stepper, network = trainer.stepper("main"), trainer.model.network
    for step in range(3):
        before = {name: weight.clone() for name, weight in network.named_parameters()}
        stepper.step(step, 10, stepper.load(step))
        changed = [n for n, weight in network.named_parameters() if not weight.equal(before[n])]
        assert {tuple(name.split(".")[:3]) for name in changed} == {
            (part, "members", str(step % 2)) for part in ("encoder", "decoder")
        }
        assert not [name for name in changed if ".hand." in name]


@pytest.mark.parametrize(
    ("clips", "steps", "members"),
    [(400, 100, 1), (400, 2500, 1), (400, 7200, 3), (400, 10**6, 8), (7000, 9000, 1)],
)
def test_there_are_only_as_many_as_the_steps_suffice_for(clips, steps, members):
    assert schedule.members_for(load_recipe(), {"main": steps}, clips) == members


@pytest.mark.parametrize(
    ("clips", "wanted"), [(10, (760, 2)), (390, (4740, 2)), (1500, (5000, 1)), (10**4, (6000, 1))]
)
def test_small_corpora_get_more_steps_and_an_ensemble(toy_corpus, clips, wanted):
    trainer = small_trainer(toy_corpus, clips=1)
    stage = trainer.recipe.stages["main"].model_copy(update={"steps": None})
    examples = trainer.stepper("main").examples
    examples.clip_count = clips
    steps = round(schedule.stage_steps(trainer.recipe, stage, examples))
    assert (steps, schedule.members_for(trainer.recipe, {"main": steps}, clips)) == wanted


def test_an_ensemble_is_saved_translates_and_is_fine_tuned_whole(toy_corpus, tmp_path):
    clip, table = read_corpus(toy_corpus).clips[0], tmp_path / "clips.csv"
    write_corpus(table, [clip])
    settings = {"steps": 240, "word_dropout": 0, "learning_rate": 1e-2}
    base = signloom.train(table, tmp_path / "m", overrides=TINY | settings).folder
    assert folder.load_settings(base).members == 2
    assert signloom.load(base).translate(clip.source.path).text == clip.text
    tuned = signloom.train(table, tmp_path / "t", from_model=base, overrides={"steps": 2}).folder
    assert folder.load_settings(tuned).members == 2
    assert signloom.load(tuned).translate(clip.source.path).text == clip.text
    with pytest.raises(UsageError, match="keeps the model's 2 members"):
        signloom.train(table, tmp_path / "u", from_model=base, overrides={"members": 3})


def test_steps_that_train_no_decoder_add_no_member():
    recipe = load_recipe(overrides={"task": "recognise"})
    assert schedule.members_for(recipe, {"main": 10**6}, 400) == 1


@pytest.fixture
def few_steps_a_member(toy_corpus, tmp_path, monkeypatch):
    """A table on which twelve steps give two members, or one if no clip is held out."""
    monkeypatch.setattr(schedule, "STEPS_FOR_ONE_CLIP", 0.5)
    write_corpus(tmp_path / "clips.csv", read_corpus(toy_corpus).clips[:300:5])
    return tmp_path / "clips.csv"


def test_a_refitted_model_has_as_many_as_its_scored_twin(few_steps_a_member, tmp_path):
    def members(name, **options):
        settings = TINY | {"steps": 12}
        signloom.train(few_steps_a_member, tmp_path / name, overrides=settings, **options)
        return folder.load_settings(tmp_path / name).members

    assert members("whole", no_holdout=True) == 1
    assert members("refit", refit=True) == 2
    assert folder.load_settings(tmp_path / "refit/holdout").members == 2


def test_a_resumed_run_keeps_its_number(few_steps_a_member, tmp_path, monkeypatch):
    arguments, settings = (few_steps_a_member, tmp_path / "m"), TINY | {"steps": 12}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("signloom.training.run.calibrate", lambda *_: 1 / 0)
        signloom.train(*arguments, overrides=settings)
    monkeypatch.setattr(schedule, "STEPS_FOR_ONE_CLIP", 60)
    assert folder.load_settings(signloom.train(*arguments, overrides=settings).folder).members == 2


def test_a_study_says_when_its_models_have_different_numbers(few_steps_a_member, tmp_path):
    design = tmp_path / "study.toml"
    design.write_text("[conditions.short]\nset.share = 0.5\n[conditions.long]\n")
    study = signloom.study(
        design, few_steps_a_member, tmp_path / "s", seeds=[0], overrides=TINY | {"steps": 12}
    )
    assert "from 1 to 2 networks" in study.report.read_text("utf-8")


def test_word_dropout_hides_only_the_decoders_input_and_only_in_training(toy_corpus):
    trainer = small_trainer(toy_corpus, clips=100, word_dropout=0.25)
    examples, chosen = trainer.stepper("main").examples, range(100)
    plain, changed = examples.batch(chosen), examples.batch(chosen, 0, trainer.recipe.augment)
    hidden = changed.previous != plain.previous
    assert changed.targets.equal(plain.targets)
    assert UNKNOWN not in plain.previous
    assert set(changed.previous[hidden].tolist()) == {UNKNOWN}
    assert float(hidden.sum() / (plain.previous > UNKNOWN).sum()) == pytest.approx(0.25, abs=0.05)
