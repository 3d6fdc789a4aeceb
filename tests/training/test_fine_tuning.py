from dataclasses import replace
from statistics import fmean

import pytest
import torch

import signloom
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.models import folder
from signloom.models.split_record import SplitRecord
from signloom.training.recipe import load_recipe


@pytest.fixture(scope="module")
def clips(toy_corpus):
    """Five clips each of signers 1 to 5."""
    return read_corpus(toy_corpus).clips[::20]


@pytest.fixture
def table(tmp_path):
    def write(clips):
        write_corpus(tmp_path / "clips.csv", clips)
        return tmp_path / "clips.csv"

    return write


def share_right(model, clips):
    results = signloom.translate(model, [clip.source.path for clip in clips])
    return fmean(got.text == clip.text for got, clip in zip(results, clips, strict=True))


def rate(model):
    return load_recipe(model / "recipe.toml").stages["main"].learning_rate


def test_a_new_signer_is_learnt_and_the_rest_is_kept(
    toy_model, toy_corpus, table, tmp_path, capsys
):
    everyone = read_corpus(toy_corpus).clips
    lesson = table([clip for clip in everyone if clip.signer == "signer-1"][:20])
    result = signloom.train(lesson, tmp_path / "m", from_model=toy_model, overrides={"steps": 60})
    assert result.before.clips == result.test.clips > 3
    assert f"from {result.before.exact:.0f}% to {result.test.exact:.0f}%" in capsys.readouterr().err
    assert set(SplitRecord.load(result.folder).splits_of(read_corpus(lesson).clips)) == {"train"}

    own, others = everyone[20:100], everyone[100::4]
    assert share_right(result.folder, own) >= share_right(toy_model, own) - 0.02
    assert share_right(result.folder, others) >= share_right(toy_model, others) - 0.04
    base, tuned = (folder.load(each).networks[0] for each in (toy_model, result.folder))
    assert torch.allclose(base.decoder.embedding.weight, tuned.decoder.embedding.weight)
    assert not torch.allclose(base.encoder.join.weight, tuned.encoder.join.weight)


def test_new_words_are_learnt_beside_the_old(toy_model, toy_corpus, clips, table, tmp_path):
    """Every sign for a ball is relabelled, in clips of a signer whom the model has not seen."""
    own = [clip for clip in read_corpus(toy_corpus).clips if clip.signer == "signer-1"]
    own = [
        replace(c, text=c.text.replace("ball", "μπάλα"), gloss=c.gloss.replace("BALL", "ΜΠΑΛΑ"))
        for c in own
    ]
    corpus, new = table(own[:30]), [clip for clip in own[30:] if "μπάλα" in clip.text]
    tuned = signloom.train(corpus, tmp_path / "m", from_model=toy_model, no_holdout=True).folder
    translator = signloom.load(tuned)
    assert share_right(tuned, new) > 0.6
    others = [clip for clip in clips[5:] if "ball" not in clip.text]
    assert share_right(tuned, others) > 0.8
    old, grown = folder.load(toy_model).text, translator.model.text
    assert grown.encode(clips[-1].text) == old.encode(clips[-1].text)
    assert len(folder.load_provenance(tuned).signers) == 5
    with pytest.raises(UsageError, match="other encoder settings"):
        signloom.train(corpus, tmp_path / "n", from_model=toy_model, overrides={"encoder.width": 8})


@pytest.mark.parametrize("glossed", [True, False])
def test_another_corpus_gets_its_own_words_and_the_full_rate(
    toy_model, clips, table, tmp_path, glossed
):
    foreign = [
        replace(clip, text=f"Καλημέρα κόσμε {'αβγδε'[i]}", gloss="ΜΕΡΑ ΚΟΣΜΟΣ" * glossed)
        for i, clip in enumerate(clips[:5])
    ]
    options = {"from_model": toy_model, "overrides": {"steps": 1}}
    tuned = signloom.train(table(foreign), tmp_path / "m", **options).folder
    base, model = folder.load(toy_model), folder.load(tuned)
    assert len(model.text.encode("Καλημέρα κόσμε")) == 2
    assert rate(tuned) == rate(toy_model)
    weights = (each.networks[0].encoder.join.weight for each in (base, model))
    assert torch.allclose(*weights, atol=0.02)


def test_it_starts_from_the_weights(toy_model, toy_corpus, tmp_path):
    options = {"from_model": toy_model, "test_signers": ["signer-1"], "overrides": {"steps": 1}}
    assert signloom.train(toy_corpus, tmp_path / "m", **options).test.bleu4 > 60


def test_nothing_that_the_base_has_learnt_is_held_out(toy_model, clips, table, tmp_path, capsys):
    options = {"test_signers": ["signer-2"], "overrides": {"steps": 1}}
    [new] = read_corpus(generate(tmp_path / "new", signers=2, clips_per_signer=1, seed=5)).clips[1:]
    corpus = table([*clips[5:15], replace(new, id="new")])
    first = signloom.train(corpus, tmp_path / "m", from_model=toy_model, **options)
    assert "train" not in SplitRecord.load(toy_model).splits_of(first.split.test)
    assert len(first.split.train) + first.test.clips == 11
    assert "No test signer is in training" not in capsys.readouterr().err
    second = signloom.train(corpus, tmp_path / "n", from_model=first.folder, **options)
    assert rate(toy_model) > rate(first.folder) == rate(second.folder)
