import errno
import json
import os
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from small_runs import TINY, as_options

import signloom
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.training.run_folder import Checkpoint


@pytest.fixture(scope="module")
def corpus(toy_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("resume") / "clips.csv"
    write_corpus(path, read_corpus(toy_corpus).clips[::3])
    return path


def weights(model):
    return (model / "weights.safetensors").read_bytes()


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(corpus, tmp_path, capsys):
    settings = TINY | {"steps": 40, "checks": 4}
    arguments = [
        "train",
        corpus,
        "--recipe=sdda-pose",
        "--dev-signer=signer-2",
        *as_options(settings),
    ]
    options = {"recipe": "sdda-pose", "dev_signers": ["signer-2"], "overrides": settings}
    signloom.train(corpus, tmp_path / "whole", **options)

    broken = tmp_path / "broken"
    with subprocess.Popen([sys.executable, "-m", "signloom", *arguments, "-o", broken]) as process:
        while process.poll() is None and not (broken / "checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    assert 0 < Checkpoint.load(broken / "checkpoint.pt").step < 40
    signloom.train(corpus, broken, **options)
    assert "Resuming at step" in capsys.readouterr().err
    assert weights(broken) == weights(tmp_path / "whole")


def fill_disk_after(monkeypatch, checkpoints):
    calls = iter(range(checkpoints))

    def fsync(descriptor):
        if next(calls, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_full_disk_keeps_the_last_checkpoint(corpus, tmp_path, monkeypatch):
    settings = TINY | {"steps": 6, "checks": 3}
    whole = signloom.train(corpus, tmp_path / "whole", overrides=settings, no_holdout=True).folder
    with monkeypatch.context() as patch, pytest.raises(SignloomError, match="No space left"):
        fill_disk_after(patch, 2)
        signloom.train(corpus, tmp_path / "m", overrides=settings, no_holdout=True)
    assert Checkpoint.load(tmp_path / "m" / "checkpoint.pt").step == 4
    signloom.train(corpus, tmp_path / "m", overrides=settings, no_holdout=True)
    assert weights(tmp_path / "m") == weights(whole)


def test_a_time_budget_is_stored_as_steps(corpus, tmp_path, monkeypatch):
    options = {"overrides": TINY, "minutes": 0.01, "no_holdout": True}
    with monkeypatch.context() as patch, pytest.raises(SignloomError):
        fill_disk_after(patch, 0)
        signloom.train(corpus, tmp_path / "m", **options)
    steps = json.loads((tmp_path / "m" / "run.json").read_text("utf-8"))["steps"]["main"]
    signloom.train(corpus, tmp_path / "m", **options)
    signloom.train(corpus, tmp_path / "n", overrides=TINY | {"steps": steps}, no_holdout=True)
    assert weights(tmp_path / "m") == weights(tmp_path / "n")


def test_a_folder_is_never_taken_by_another_run(corpus, tmp_path):
    model = signloom.train(corpus, tmp_path / "m", overrides=TINY).folder
    before = weights(model)
    write_corpus(tmp_path / "fewer.csv", read_corpus(corpus).clips[:30])
    with pytest.raises(UsageError, match=r"recipe\.stages\.main\.steps \(it has 3\)"):
        signloom.train(corpus, model, overrides=TINY | {"steps": 4})
    with pytest.raises(UsageError, match="corpus"):
        signloom.train(tmp_path / "fewer.csv", model, overrides=TINY)
    with FileLock(model / ".lock"), pytest.raises(UsageError, match="right now"):
        signloom.train(corpus, model, overrides=TINY)
    with pytest.raises(UsageError, match="not a model folder"):
        signloom.train(corpus, tmp_path, overrides=TINY)
    signloom.train(corpus, model, overrides=TINY | {"clips_at_once": 1})
    assert weights(model) == before


def test_overwrite_replaces_a_model_card_and_no_other_readme(corpus, tmp_path):
    readme, options = tmp_path / "project" / "README.md", {"overrides": TINY, "overwrite": True}
    signloom.train(corpus, readme.parent, about="The first.", **options)
    signloom.train(corpus, readme.parent, seed=1, **options)
    assert "The first." not in readme.read_text()
    readme.write_text("# Our corpus")
    signloom.train(corpus, readme.parent, seed=2, **options)
    assert readme.read_text() == "# Our corpus"


def test_a_run_resumes_though_the_recipe_has_gained_a_setting(corpus, tmp_path, monkeypatch):
    options = {"overrides": TINY | {"steps": 4, "checks": 2}, "no_holdout": True}
    whole, model = signloom.train(corpus, tmp_path / "whole", **options).folder, tmp_path / "m"
    with monkeypatch.context() as patch, pytest.raises(SignloomError):
        fill_disk_after(patch, 1)
        signloom.train(corpus, model, **options)
    run = json.loads((model / "run.json").read_bytes())
    del run["identity"]["recipe"]["stages"]["main"]["patience"]
    (model / "run.json").write_text(json.dumps(run))
    assert weights(signloom.train(corpus, model, **options).folder) == weights(whole)


def test_the_same_command_resumes_after_the_built_in_recipe_has_changed(
    corpus, tmp_path, monkeypatch
):
    options = {"overrides": TINY | {"steps": 4, "checks": 2}, "no_holdout": True}
    whole, model = signloom.train(corpus, tmp_path / "whole", **options).folder, tmp_path / "m"
    with monkeypatch.context() as patch, pytest.raises(SignloomError):
        fill_disk_after(patch, 1)
        signloom.train(corpus, model, **options)
    (tmp_path / "default.toml").write_text("learning_rate = 0.5")
    monkeypatch.setattr("signloom.training.recipe.BUILT_IN", tmp_path)
    assert weights(signloom.train(corpus, model, **options).folder) == weights(whole)
