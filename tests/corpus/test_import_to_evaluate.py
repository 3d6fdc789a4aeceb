"""A tree in each publisher's layout goes all the way to a score."""

import json
from functools import partial
from itertools import islice

import av
import publisher_trees as trees
import pytest


def signer_frames(corpora, index):
    video = sorted((corpora / "phoenix14t" / "clips").iterdir())[index]
    with av.open(str(video)) as container:
        frames = islice(container.decode(video=0), 10, 30)
        return [frame.to_ndarray(format="rgb24") for frame in frames]


@pytest.mark.acceptance
@pytest.mark.parametrize("kind", ["phoenix14t", "gsl", "lsat", "how2sign"])
def test_import_train_evaluate(kind, corpora, cli, tmp_path):
    media = {} if kind == "lsat" else {"frames": partial(signer_frames, corpora)}
    root = getattr(trees, kind)(tmp_path / "tree", **media)
    table, model = tmp_path / "clips.csv", tmp_path / "model"
    cli("import", kind, root, "-o", table)
    test_clips = json.loads(cli("inspect", table, "--json").stdout)["splits"]["test"]
    cli("train", table, "-o", model, "--set", "steps=2")
    scores = json.loads(cli("evaluate", model, table, "--json").stdout)
    assert scores["clips"] == test_clips > 0
