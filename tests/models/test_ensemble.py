import pytest
import small_runs
import torch
from small_runs import PLAIN, small_trainer

import signloom
from signloom.augment.base import Augmentation
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.models import folder
from signloom.models.model import teacher_forcing
from signloom.text.tokenizer import UNKNOWN
from signloom.training import schedule
from signloom.training.recipe import load_recipe

AUTO = {"members": "auto"}
TINY = small_runs.TINY | {"member_stretch": 2}


@torch.no_grad()
def test_search_follows_the_mean_of_the_members_probabilities(toy_corpus):
    trainer = small_trainer(toy_corpus, members=3)
    model, signs = trainer.model.eval(), trainer.examples.batch([0]).signs
    best = model.read(model.encode(signs))[0].hypotheses[0]
    previous, targets = teacher_forcing([best.tokens])
    rows = range(len(best.tokens) + best.finished)
    logits = torch.stack([network(signs, previous, targets).logits for network in model.networks])
    each = logits.softmax(-1)[:, rows, targets[0, rows]]
    assert not torch.allclose(each[0], each[1], atol=1e-3)
    assert best.log_probability == pytest.approx(float(each.mean(0).log().sum()), abs=1e-3)


def test_each_step_changes_one_member_and_frozen_parts_of_none(toy_corpus):
    trainer = small_trainer(toy_corpus, members=2, frozen=["encoder.hand"])
    networks = trainer.model.networks
    for step in range(3):
        before = {name: weight.clone() for name, weight in networks.named_parameters()}
        trainer.step(step, 10, trainer.load(step))
        changed = [n for n, weight in networks.named_parameters() if not weight.equal(before[n])]
        assert {tuple(name.split(".")[:2]) for name in changed} == {
            (str(step % 2), part) for part in ("encoder", "decoder")
        }
        assert not [name for name in changed if ".hand." in name]


def planned(clips, **settings):
    plan = schedule.plan(load_recipe(PLAIN, AUTO | settings), {"main": clips})
    return plan.steps["main"], plan.members


@pytest.mark.parametrize(
    ("clips", "steps", "members"),
    [(400, 100, 1), (400, 2500, 1), (400, 7200, 3), (400, 10**6, 8), (7000, 9000, 1)],
)
def test_there_are_only_as_many_as_the_steps_suffice_for(clips, steps, members):
    assert planned(clips, steps=steps) == (steps, members)


@pytest.mark.parametrize(
    ("clips", "wanted"), [(10, (760, 2)), (390, (4740, 2)), (1500, (5000, 1)), (10**4, (6000, 1))]
)
def test_small_corpora_get_more_steps_and_an_ensemble(clips, wanted):
    assert planned(clips) == wanted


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
    assert planned(400, task="recognise", steps=10**6) == (10**6, 1)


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
    trainer = small_trainer(toy_corpus, clips=100)
    plain = trainer.examples.batch(range(100))
    changed = plain.augmented(Augmentation(), 0.25)
    hidden = changed.previous != plain.previous
    assert changed.targets.equal(plain.targets)
    assert UNKNOWN not in plain.previous
    assert set(changed.previous[hidden].tolist()) == {UNKNOWN}
    assert float(hidden.sum() / (plain.previous > UNKNOWN).sum()) == pytest.approx(0.25, abs=0.05)
