from dataclasses import replace
from statistics import fmean

import pytest
import torch
from small_runs import TINY

import signloom
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.models import folder
from signloom.models.split_record import SplitRecord
from signloom.training import fine_tuning
from signloom.training.recipe import built_in_recipes, load_recipe
from signloom.training.run_folder import Checkpoint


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


def recipe_of(model):
    return load_recipe(model / "recipe.toml")


def rate(model):
    return recipe_of(model).stages["main"].learning_rate


def foreign(clips, glossed=True):
    return [
        replace(clip, text=f"Καλημέρα κόσμε {'αβγδε'[i % 5]}", gloss="ΜΕΡΑ ΚΟΣΜΟΣ" * glossed)
        for i, clip in enumerate(clips)
    ]


def corrected(clip):
    """To known words, in a pattern that the language lacks."""
    return replace(clip, text=" ".join(clip.text.split()[-3:]), gloss="")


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
    assert folder.load_scores(result.folder) == folder.load_scores(toy_model)
    assert (
        folder.load_provenance(result.folder).examples == folder.load_provenance(toy_model).examples
    )


def test_a_new_pattern_is_learnt_and_rehearsal_keeps_the_rest(
    toy_model, toy_corpus, table, tmp_path
):
    first, *others = read_corpus(toy_corpus).clips[::5]
    lesson = [corrected(first)]
    for name, overrides in {"kept": {}, "lost": {"rehearsal": 0}}.items():
        signloom.train(table(lesson), tmp_path / name, from_model=toy_model, overrides=overrides)
        assert share_right(tmp_path / name, lesson) == 1
    assert share_right(tmp_path / "kept", others) > 0.9 > share_right(tmp_path / "lost", others)


def test_a_statement_is_corrected_to_a_question(toy_model, clips, table, tmp_path):
    statement = next(clip for clip in clips if clip.text.endswith("."))
    lesson = [replace(statement, text=statement.text[:-1] + "?")]
    signloom.train(table(lesson), tmp_path / "m", from_model=toy_model)
    assert share_right(toy_model, [statement]) == share_right(tmp_path / "m", lesson) == 1


def test_a_lesson_resumes_exactly(toy_model, clips, table, tmp_path, monkeypatch, capsys):
    lesson = table([corrected(clip) for clip in clips[:2]])
    options = {"from_model": toy_model, "overrides": {"steps": 4}}
    whole = signloom.train(lesson, tmp_path / "whole", **options).folder
    assert "still misreads 2 sentences" in capsys.readouterr().err
    save = Checkpoint.save

    def save_and_stop(state, path):
        save(state, path)
        if state.step == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        for _ in "signs", "sentences":
            with pytest.raises(KeyboardInterrupt):
                signloom.train(lesson, tmp_path / "m", **options)
    model = signloom.train(lesson, tmp_path / "m", **options).folder
    assert "Resuming at step 2 of stage 2" in capsys.readouterr().err
    assert (model / folder.WEIGHTS).read_bytes() == (whole / folder.WEIGHTS).read_bytes()
    with pytest.raises(UsageError, match="differs"):
        signloom.train(lesson, model, recipe="sdda-pose", **options)


def test_a_few_clips_of_unknown_signs_add_to_the_model(toy_model, clips, table, tmp_path):
    lesson = table(foreign(clips[:2]))
    tuned = signloom.train(lesson, tmp_path / "m", from_model=toy_model, overrides={"steps": 1})
    assert share_right(tuned.folder, clips[5:]) > 0.8


def test_many_takes_of_two_sentences_are_all_learnt(clips):
    takes = [replace(clip, text="ab"[i % 2]) for i, clip in enumerate(clips)]
    assert fine_tuning.lesson_split(takes).train == takes


@pytest.mark.parametrize("settings", [{"glosses": False}, {"task": "recognise"}])
def test_a_lesson_keeps_the_models_kind_of_labels(clips, table, tmp_path, settings):
    plain = table([replace(c, gloss="") for c in clips] if "glosses" in settings else clips)
    overrides = TINY | {"task": settings.get("task", "translate")}
    base = signloom.train(plain, tmp_path / "m", overrides=overrides, no_holdout=True).folder
    options = {"from_model": base, "overrides": {"steps": 2}}
    tuned = signloom.train(table(clips[:2]), tmp_path / "t", **options).folder
    assert folder.has_glosses(tuned) == folder.has_glosses(base) == ("task" in settings)
    if not folder.has_glosses(base):
        with pytest.raises(UsageError, match="needs a text column"):
            signloom.train(table([replace(clips[0], text="")]), tmp_path / "u", **options)


def test_a_lesson_leaves_no_setting_to_the_next_run(toy_model, toy_corpus, table, tmp_path):
    everyone = read_corpus(toy_corpus).clips
    options = {"from_model": toy_model, "overrides": {"steps": 1}}
    tuned = signloom.train(table(everyone[:2]), tmp_path / "m", **options).folder
    for clips in everyone[:20], foreign(everyone[:2]) + everyone[2:200], foreign(everyone[:40]):
        first, second = (
            fine_tuning.recipe_after(base, None, {}, built_in_recipes(), clips)
            for base in (toy_model, tuned)
        )
        assert first.stages == second.stages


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
    toy_model, toy_corpus, table, tmp_path, glossed
):
    corpus = table(foreign(read_corpus(toy_corpus).clips[:30], glossed))
    options = {"from_model": toy_model, "overrides": {"steps": 1}}
    tuned = signloom.train(corpus, tmp_path / "m", **options).folder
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
