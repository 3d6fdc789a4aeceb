import pytest
import tiny_models

import signloom
from signloom.corpus.split import Split
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import load_recipe
from signloom.training.run import Run


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Six generated clips with their keypoints. Two are by signer-1, who is held out."""
    return generate(tmp_path_factory.mktemp("videos"), signers=3, clips_per_signer=2, video=True)


@pytest.fixture(scope="session")
def training_clips(videos):
    return [clip for clip in read_corpus(videos).clips if clip.signer != "signer-1"]


@pytest.fixture(scope="session")
def pipeline(tmp_path_factory):
    return tiny_models.diffusion_pipeline(tmp_path_factory.mktemp("pipeline"))


@pytest.fixture(scope="session")
def mbart(tmp_path_factory):
    return tiny_models.language_model(tmp_path_factory.mktemp("mbart"))


@pytest.fixture(scope="session")
def edit(videos, pipeline):
    def run(output, corpus=videos, model=pipeline, settings=None, **options):
        overrides = {"fps": 5, "size": 24, "steps": 2, "guidance": 0, **(settings or {})}
        options.setdefault("test_signers", ["signer-1"])
        return signloom.edit(corpus, output, model=model, overrides=overrides, **options)

    return run


@pytest.fixture(scope="session")
def edits(edit, tmp_path_factory):
    edit(folder := tmp_path_factory.mktemp("edits"))
    return folder


@pytest.fixture(scope="session")
def small_sdda(mbart):
    return {
        "input.size": 32,
        "input.fps": 5,
        "encoder.weights": "random",
        "decoder.name": str(mbart),
        "mixed_precision": False,
        "batch_size": 2,
        "steps": 1,
    }


@pytest.fixture
def run_of(training_clips):
    """A run in float32 with views, on tiny frames."""

    def make(recipe="video-small", settings=None, edits=None, clips=training_clips):
        overrides = {"input.size": 32, "input.fps": 5, "mixed_precision": False}
        overrides |= {"views": True} if recipe == "video-small" else {}
        chosen = load_recipe(recipe, overrides | (settings or {}))
        return Run("clips", Split(clips, [], [], ""), chosen, ProcessGroup(False), edits=edits)

    return make
