"""Two gloo processes against one. Run as a program, this file is one of the two."""

import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import loopback
import pytest
import torch
from small_runs import EXACT, TINY, VIEWS, as_options, small_trainer, trainer_of

from signloom.corpus.split import Split
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.training.distributed import ProcessGroup
from signloom.training.loop import dev_score
from signloom.training.recipe import load_recipe
from signloom.training.run import Run
from signloom.training.run_folder import Checkpoint

CASES = {
    "plain": {"batch_size": 7},
    "the default": {"recipe": "default", "batch_size": 7, "recombination.after": 0},
    "views": VIEWS | {"batch_size": 7},
    "views, both passes joined": {"views": True},
    "accumulated": VIEWS | {"batch_size": 7, "clips_at_once": 2},
    "a process with no clip": {"batch_size": 1},
    "a part that no clip reaches": {"label_weight": 0},
}
CLIPS = 13


def video_trainer(videos):
    """SDDA's masked adversarial view, on a model with batch norm."""
    settings = {"views": True, "objective.fixed_clean": False, "input.size": 32, "input.fps": 5}
    recipe = load_recipe("video-small", EXACT | settings)
    split = Split(read_corpus(videos).clips, [], [], "")
    return trainer_of(Run("videos", split, recipe, ProcessGroup(mixed_precision=False)))


def gradients(trainer):
    for module in trainer.model.modules():
        if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            module.eval()
    trainer.gradients(0, next(trainer.batches(0, 9)))
    return dict(enumerate(p.grad for p in trainer.parameters))


def measure(corpus, videos):
    """Each case's gradients, and the dev scores with the clips that this process scored."""
    results = {"pixels": gradients(video_trainer(videos))}
    for case, overrides in CASES.items():
        results[case] = gradients(small_trainer(corpus, clips=CLIPS, **overrides))

    trainer = small_trainer(corpus, clips=CLIPS)
    dev, scored = trainer.examples, []
    make_batch = dev.batch
    dev.batch = lambda examples: scored.extend(examples) or make_batch(examples)
    for name in ("loss", "chrf"):
        results[name] = dev_score(trainer, dev, name)
    return results | {"scored": scored}


@pytest.fixture(scope="module")
def measured(toy_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    videos = generate(folder / "videos", signers=3, clips_per_signer=1, video=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(loopback.__file__).parent), prepend=os.pathsep)
        loopback.outputs(loopback.ranks(__file__, folder, toy_corpus, videos))
    return measure(toy_corpus, videos), [torch.load(folder / f"{rank}.pt") for rank in "01"]


@pytest.mark.parametrize("case", [*CASES, "pixels"])
def test_two_processes_give_the_gradients_of_one(measured, case):
    alone, (first, second) = measured
    assert max(g.abs().max() for g in alone[case].values() if g is not None) > 0.1
    torch.testing.assert_close(first[case], alone[case], rtol=1e-3, atol=2e-5, check_device=False)
    torch.testing.assert_close(first[case], second[case], rtol=0, atol=0)


def test_every_dev_clip_is_scored_once_for_each_measure(measured):
    alone, (first, second) = measured
    assert first["scored"] and second["scored"]
    assert sorted(first["scored"] + second["scored"]) == sorted([*range(CLIPS)] * 2)
    for name in ("loss", "chrf"):
        assert first[name] == second[name] == pytest.approx(alone[name], rel=1e-4)


@pytest.mark.acceptance
def test_after_a_rank_is_killed_the_same_command_loses_nothing(toy_corpus, tmp_path):
    clips = read_corpus(toy_corpus).clips[::3]
    write_corpus(tmp_path / "clips.csv", clips)
    settings = as_options(TINY | {"steps": 60, "checks": 4})
    train = "-m", "signloom", "train", tmp_path / "clips.csv", "--recipe=sdda-pose", *settings
    train += "--test-signer=signer-1", "--dev-signer=signer-2", "-o"
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    first, second = loopback.outputs(loopback.ranks(*train, whole))
    assert f"Scores on {sum(clip.signer == 'signer-1' for clip in clips)} test clips" in first
    assert second == ""

    with loopback.ranks(*train, broken) as (survivor, victim):
        while survivor.poll() is None and not (broken / "checkpoint.pt").exists():
            time.sleep(0.01)
        victim.kill()
        assert survivor.wait(loopback.PATIENCE_S) != 0
    assert 0 < Checkpoint.load(broken / "checkpoint.pt").step < 60
    logged = set((broken / "tensorboard").iterdir())
    loopback.outputs(loopback.ranks(*train, broken))
    assert len(set((broken / "tensorboard").iterdir()) - logged) < 4, "it started from step 0"
    for name in ("weights.safetensors", "curves.json"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()
    assert len(json.loads((broken / "curves.json").read_bytes())["checks"]) == 4


@pytest.mark.acceptance
def test_two_nodes_extract_the_same_files_as_one_process(corpora, tmp_path, cli):
    clips = read_corpus(corpora / "phoenix14t/clips.csv").clips[:5]
    table = tmp_path / "clips.csv"
    write_corpus(table, [replace(clip, source=replace(clip.source, end_s=1.0)) for clip in clips])
    cli("extract", table, "-o", tmp_path / "one")
    caches = tmp_path / "cache-0", tmp_path / "cache-1"
    nodes = loopback.torchrun_nodes("extract", table, "-o", tmp_path / "two", caches=caches)
    first, second = loopback.outputs(nodes)
    assert "2 written" in first and "3 written" in second

    def files(folder):
        paths = [folder / "clips.csv", *(folder / "poses").iterdir()]
        return {path.name: path.read_bytes() for path in paths}

    assert len(files(tmp_path / "one")) == 6
    assert files(tmp_path / "two") == files(tmp_path / "one")


if __name__ == "__main__":
    torch.save(measure(*sys.argv[2:]), Path(sys.argv[1]) / f"{os.environ['RANK']}.pt")
