import pytest

from signloom.errors import UsageError
from signloom.training.recipe import BUILT_IN, load_recipe, recipe_text


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.toml")))
def test_a_built_in_recipe_reads_back_as_it_is_stored(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "recipe.toml").write_text(recipe_text(recipe), encoding="utf-8")
    assert load_recipe(tmp_path / "recipe.toml") == recipe


def test_a_file_extends_another_and_overrides_come_last(tmp_path):
    (tmp_path / "base.toml").write_text("steps = 9\n[stages.a]\n[stages.b]\nsteps = 4\n")
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\n[encoder]\nwidth = 64\n')
    recipe = load_recipe(tmp_path / "mine.toml", ["batch_size=2", "stages.b.batch_size=3"])
    assert [(s.steps, s.batch_size) for s in recipe.stages.values()] == [(9, 2), (4, 3)]
    assert recipe.encoder.width == 64
    by_epochs = load_recipe(tmp_path / "mine.toml", {"epochs": 2}).stages["b"]
    assert (by_epochs.steps, by_epochs.epochs) == (None, 2)


def test_an_added_stage_has_the_settings_that_its_parent_gives_every_stage(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "default"\n[stages.polish]\n')
    first, added = load_recipe(tmp_path / "mine.toml").stages.values()
    assert added == first
    assert added.optimiser == "muon"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("encoder.widht=3", "widht: no such setting"),
        ("kind=pixels", "kind: no such setting"),
        ("betas=[0.9,1.0]", "less than 1"),
        ("batch_size=0", "greater than 0"),
        ("learning_rate=nan", "finite"),
        ("stages.later.steps=1", "Its stages are main"),
        ("stages=3", "table of settings"),
        ("view=false", "must be a table"),
        ("task=gloss_to_text", "reads no glosses"),
        ("decoder.heads=7", "not a multiple"),
        ("input.kind=sound", "input: there is no input called sound.*features, keypoints"),
        ("encoder.width=wide", r"encoder\.width: must be a whole number\.$"),
        ("batch_size=big", r"batch_size: must be a whole number or must be 'auto'\.$"),
        ("input.kind=pixels", "encoder cannot read pixels"),
        ("losses.magic=1", "no loss called magic"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("default", [override])


def test_an_unknown_or_circular_recipe_is_refused(tmp_path):
    with pytest.raises(UsageError, match="sdda-pose"):
        load_recipe("sdad")
    (tmp_path / "loop.toml").write_text('extends = "loop.toml"')
    with pytest.raises(UsageError, match="extends itself"):
        load_recipe(tmp_path / "loop.toml")
