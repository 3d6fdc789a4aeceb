import csv
import shutil
from contextlib import suppress

import pytest
from chromium import CHROMIUM, FakeCamera, chromium
from small_runs import EXACT, TINY

import signloom
from signloom.corpus.table import read_corpus
from signloom.exporting import libraries, site


@pytest.fixture(scope="session")
def npm():
    if not shutil.which("npm"):
        pytest.skip("needs npm on PATH")


@pytest.fixture(scope="session")
def exported(npm, tmp_path_factory):
    """Exports a model. The libraries are fetched once, and each model is traced once."""
    archives, traced, trace = tmp_path_factory.mktemp("archives"), {}, site._graphs
    libraries.download(libraries.find_npm(), archives)
    unpacked = libraries.unpack(archives)

    def export(model, output=None, **options):
        def graphs(translator):
            if (key := (model, translator.phrases)) not in traced:
                traced[key] = trace(translator)
            return traced[key]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(site, "_graphs", graphs)
            patch.setattr(libraries, "download", lambda *_: None)
            patch.setattr(libraries, "unpack", lambda _: unpacked)
            output = output or tmp_path_factory.mktemp("host") / "our-site"
            return signloom.export(model, output, **options).folder

    return export


@pytest.fixture(scope="session")
def ensemble(private_cache, toy_corpus, request, tmp_path_factory):
    """Two small networks that are often wrong on generated signers, and know the real clips."""
    clips = [clip for clip in read_corpus(toy_corpus).clips if clip.signer != "signer-1"][::50]
    rows = [(clip.source.path, clip.text, clip.signer) for clip in clips]
    with suppress(pytest.skip.Exception):  # The public samples may be absent.
        rows += [
            (path, text, "Signer08") for text, path in request.getfixturevalue("weather").items()
        ]
    table = tmp_path_factory.mktemp("ensemble") / "clips.csv"
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "text", "signer"), *rows])
    settings = TINY | EXACT | {"members": 2, "steps": 100, "batch_size": 10, "word_dropout": 0}
    settings |= {"learning_rate": 0.02, "recombination.share": 0}
    return signloom.train(table, table.parent / "model", overrides=settings, no_holdout=True).folder


@pytest.fixture(scope="session")
def ensemble_site(exported, ensemble):
    return exported(ensemble)


@pytest.fixture(scope="session")
def new_clips(toy_corpus):
    return [clip for clip in read_corpus(toy_corpus).clips if clip.signer == "signer-1"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with chromium(FakeCamera(tmp_path_factory.mktemp("camera") / "camera.y4m")) as running:
        yield running
