"""Folders that release 0.1 trained on four generated clips, with what it read in each clip."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
import tomli_w

import signloom
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.models import folder


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(
        Path(__file__).with_name("written-by-0.1.tar.xz"), tmp_path, filter="data"
    )
    return tmp_path


def call_of(old, name):
    expected = json.loads((old / "expected.json").read_bytes())[name]
    return expected["options"], expected["clips"]


def assert_reads_as_before(old, name, tolerance):
    clips, model = read_corpus(old / "corpus/clips.csv").clips, folder.load(old / name)
    opened = model.settings.input.open([clip.source for clip in clips])
    readings = dict(model.read_clips(opened))
    glosses = model.recognise(model.encode(opened.batch(range(len(clips)))))
    translator = signloom.load(old / name)
    for index, clip in enumerate(clips):
        before, now = call_of(old, name)[1][clip.id], readings[index]
        assert translator.translate(clip.source.path).text == before["text"]
        gloss = now.sentences[0] if model.settings.output == "glosses" else glosses[index]
        assert gloss == (before["gloss"] or "")
        wanted = pytest.approx(before["log_probability"], abs=tolerance)
        assert now.hypotheses[0].log_probability == wanted


@pytest.mark.parametrize("name", ["default", "ensemble", "signformer"])
def test_a_model_reads_the_same_and_its_command_finds_it_finished(old, name, capsys):
    signloom.train(old / "corpus/clips.csv", old / name, about="Toys", **call_of(old, name)[0])
    assert "already trained" in capsys.readouterr().err
    assert folder.load_provenance(old / name).about == "Toys"
    assert_reads_as_before(old, name, 1e-3)


def test_a_stopped_run_goes_on_with_its_own_recipe_and_optimiser(old, capsys):
    options = call_of(old, "stopped")[0]
    with pytest.raises(UsageError, match="differs"):
        signloom.train(old / "corpus/clips.csv", old / "stopped", recipe="sdda-pose", **options)
    signloom.train(old / "corpus/clips.csv", old / "stopped", **options)
    said = capsys.readouterr().err
    assert "with the recipe that is stored there" in said
    assert "Resuming at step 180" in said
    assert_reads_as_before(old, "stopped", 0.02)


@pytest.mark.parametrize(
    ("base", "recipe"), [("default", None), ("default", "sdda-pose"), ("signformer", None)]
)
def test_a_model_can_be_fine_tuned(old, base, recipe):
    overrides = {"steps": 1, "until_learnt": False}
    options = {"from_model": old / base, "overrides": overrides, "no_holdout": True}
    tuned = signloom.train(old / "corpus/clips.csv", old / "tuned", recipe=recipe, **options)
    clip = tuned.split.train[0]
    before = call_of(old, base)[1][clip.id]["text"]
    assert signloom.load(tuned.folder).translate(clip.source.path).text == before


def test_a_model_whose_decoder_was_never_trained_gives_glosses(old):
    recipe = tomllib.loads((old / "default/recipe.toml").read_text())
    recipe["stages"]["main"]["task"] = "recognise"
    (old / "default/recipe.toml").write_text(tomli_w.dumps(recipe))
    clip = read_corpus(old / "corpus/clips.csv").clips[0]
    text = signloom.load(old / "default").translate(clip.source.path).text
    assert text == call_of(old, "default")[1][clip.id]["gloss"]
