from itertools import groupby, product

import pytest
import torch

from signloom.inputs.signs import pad_ids
from signloom.models.alignment import align, cuts
from signloom.text.tokenizer import PAD


def spans_by_trying_every_path(log_probabilities, labels):
    steps = range(len(log_probabilities))
    paths = [
        path
        for path in product({PAD, *labels}, repeat=len(steps))
        if [label for label, _ in groupby(path) if label != PAD] == labels
    ]
    best = max(paths, key=lambda path: log_probabilities[steps, path].sum())
    runs = [list(run) for label, run in groupby(steps, best.__getitem__) if label != PAD]
    return [[run[0], run[-1] + 1] for run in runs]


@pytest.mark.parametrize("seed", range(5))
def test_a_padded_batch_gets_each_clips_best_path(seed):
    rows, steps = [[1, 2, 1], [2, 2], [3], [], [1, 2, 3]], [6, 5, 4, 2, 3]
    logs = torch.randn(5, 7, 4, generator=torch.Generator().manual_seed(seed)).log_softmax(-1)
    spans = align(logs, torch.tensor(steps), pad_ids(rows)).tolist()
    for found, clip, labels, count in zip(spans, logs, rows, steps, strict=True):
        padding = [[count, count]] * (3 - len(labels))
        assert found == spans_by_trying_every_path(clip[:count], labels) + padding


def test_labels_that_cannot_fit_share_the_clip_evenly():
    spans = align(torch.zeros(1, 4, 3), torch.tensor([2]), torch.tensor([[1, 1, PAD]]))
    assert spans.tolist() == [[[0, 1], [1, 2], [2, 2]]]


def test_cuts_lie_midway_between_the_spikes_and_cover_the_clip():
    spans = torch.tensor([[[1, 2], [5, 7], [8, 9]], [[2, 3], [6, 6], [6, 6]]])
    found = cuts(spans, pad_ids([[1, 2, 3], [1]]), torch.tensor([10, 6]))
    assert found.tolist() == [[0, 3.5, 7.5, 10], [0, 6, 6, 6]]
