import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

CORPORA = Path(__file__).resolve().parents[2] / "shared" / "corpora"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SIGNLOOM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpora():
    if not CORPORA.is_dir():
        pytest.skip("needs the public corpus samples in ../shared/corpora")
    return CORPORA


@pytest.fixture(scope="session")
def weather(corpora):
    """Two real clips of one signer, by sentence."""
    clips = corpora / "phoenix14t" / "clips"
    return {
        "liebe zuschauer guten abend": clips / "01April_2010_Thursday_heute-6694.mp4",
        "am samstag ist es wieder unbeständig": clips / "01April_2010_Thursday_tagesschau-4329.mp4",
    }


@pytest.fixture(scope="session")
def cli():
    """Run the command line in a new process, as a user does."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "signloom", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def toy_corpus(private_cache, tmp_path_factory):
    """A generated table of five signers. By default signer-1 is held out."""
    from signloom.corpus.synthetic import generate

    return generate(tmp_path_factory.mktemp("toy") / "corpus", clips_per_signer=100)


@pytest.fixture(scope="session")
def toy_model(toy_corpus):
    """A folder trained on `toy_corpus`. Copy it before changing it."""
    import signloom

    sizes = {"encoder.width": 64, "decoder.width": 64, "decoder.feed_forward": 128}
    overrides = {**sizes, "steps": 400, "batch_size": 16, "checks": 1, "learning_rate": 8e-3}
    # With little noise it learns every sentence in these few steps, on any processor.
    noise = {
        "fingers": 0.05,
        "hand_tilt": 0.1,
        "swapped_hands": 0,
        "lost_hands": 0.03,
        "pace": 0.15,
    }
    overrides |= {"augment": noise, "encoder.dropout": 0.05, "mixed_precision": False}
    folder = toy_corpus.parent.parent / "model"
    return signloom.train(toy_corpus, folder, overrides=overrides, test_signers=["signer-1"]).folder
