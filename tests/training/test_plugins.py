import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from small_runs import PLAIN, TINY, small_trainer

import signloom
from signloom import plugins
from signloom.augment.base import Augmentation, View
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import UsageError
from signloom.inputs.features import Features
from signloom.inputs.signs import InputKind, pad_frames
from signloom.models.network import EncoderSettings
from signloom.tensors import padding_mask
from signloom.training.losses import Loss
from signloom.training.recipe import load_recipe

MANUAL = (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8")


@plugins.register
class SmallStates(Loss):
    kind: str = "small-states"

    def compute(self, output, batch):
        return (output.encoded.states.square().mean(-1) * output.encoded.mask).sum()


@plugins.register
class Length(Loss):
    kind: str = "length"

    def build(self, model):
        return LengthHead(model.networks[0].decoder.width, 1)


class LengthHead(torch.nn.Linear):
    def forward(self, output, batch):
        guess = super().forward(output.encoded.states[:, 0].float())[:, 0]
        return (guess - (batch.targets > 0).sum(1)).abs().sum()


@plugins.register
class Louder(Augmentation):
    kind: str = "louder"

    def apply(self, signs, rng):
        return replace(signs, values=signs.values * rng.uniform(1, 2, 1, 1))


@plugins.register
class Negative(View):
    kind: str = "negative"

    def make(self, signs, gradient, rng):
        return replace(signs, values=-signs.values)


@plugins.register
class FileBytes(InputKind):
    kind: str = "bytes"
    gives = Features

    @property
    def vector_size(self):
        return 16

    def load(self, sources):
        return ((np.fromfile(s.path, np.uint8)[-320:].reshape(20, 16), ()) for s in sources)

    def collate(self, clips):
        lengths = [len(clip) for clip in clips]
        return Features(lengths, padding_mask(lengths), pad_frames(clips))


@pytest.fixture
def table(toy_corpus, tmp_path):
    write_corpus(tmp_path / "clips.csv", read_corpus(toy_corpus).clips[::50])
    return tmp_path / "clips.csv"


def test_the_manuals_encoder_trains_and_a_model_says_when_it_is_missing(table, cli, monkeypatch):
    code, commands = (
        re.search(f"```{kind}\n(.*?)```", MANUAL, re.S)[1] for kind in ("python", "sh")
    )
    monkeypatch.chdir(table.parent)
    Path("my_parts.py").write_text(code)
    train, evaluate = (shlex.split(line)[1:] for line in commands.splitlines())
    cli(*train, "--set=steps=2", "--set=checks=1")
    assert "chrF" in cli(*evaluate).stdout
    with pytest.raises(UsageError, match=r"no encoder called gru.*--plugin MODULE"):
        signloom.load("model")


def test_a_toy_input_with_its_own_augmentation_view_and_losses(table, tmp_path):
    overrides = {"input.kind": "bytes", "encoder.kind": "sequence", "encoder.width": 16}
    overrides |= {"augment.kind": "louder", "view.kind": "negative", "views": True}
    overrides |= {"losses.small-states": 0.5, "losses.length.weight": 2, "steps": 2, "checks": 1}
    result = signloom.train(table, tmp_path / "m", recipe=PLAIN, overrides=overrides)
    [check] = json.loads((result.folder / "curves.json").read_bytes())["checks"]
    assert min(check[f"train_{term}"] for term in ("small-states", "length", "consistency")) > 0
    assert result.test.clips == 2
    stored = load_recipe(result.folder / "recipe.toml")
    assert stored == load_recipe(PLAIN, overrides)


def test_a_loss_counts_by_its_weight_and_its_head_is_checkpointed(toy_corpus):
    def gradient(weight):
        trainer = small_trainer(toy_corpus, losses={"small-states": weight, "length": 0})
        trainer.gradients(0, trainer.load(0))
        assert "length.weight" in trainer.state()["heads"]
        return trainer.model.networks[0].encoder.norm.weight.grad

    none, one, three = map(gradient, (0, 1, 3))
    assert (one - none).abs().max() > 0.1
    torch.testing.assert_close(three - none, 3 * (one - none), atol=1e-3, rtol=1e-3)


def test_an_installed_entry_point_needs_no_option(tmp_path, monkeypatch):
    (tmp_path / "lab_parts.py").write_text(
        "from signloom.plugins import register\nfrom signloom.training.losses import Loss\n"
        "@register\nclass Lab(Loss):\n    kind: str = 'lab'\n"
    )
    (about := tmp_path / "lab-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[signloom.plugins]\nlab = lab_parts\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins._load_installed.cache_clear()
    assert load_recipe(PLAIN, TINY | {"losses.lab": 2}).stages["main"].losses["lab"].weight == 2


def test_a_recipe_imports_no_module_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "named.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match="no encoder called named"):
        load_recipe(PLAIN, {"encoder.kind": "named"})


def test_a_taken_name_and_a_missing_plugin_are_refused():
    class Impostor(EncoderSettings):
        kind: str = "parts"

    with pytest.raises(UsageError, match="name parts is taken"):
        plugins.register(Impostor)
    with pytest.raises(UsageError, match="Cannot load the plug-in nowhere"):
        plugins.load("nowhere")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("./mine", "ends in .py"), ("", "ends in .py"), ("os.py", "no such"), ("json.py", "Rename")],
)
def test_a_plugin_that_would_not_run_is_refused(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "json.py").touch()
    with pytest.raises(UsageError, match=cause):
        plugins.load(name)
