"""What a GPU needs, checked without one. A meta tensor has a shape and cannot be read."""

import os

import numpy as np
import pytest
import torch
from small_runs import VIEWS, small_run, small_trainer, trainer_of
from torch.nn import functional

from signloom.models import device
from signloom.pose import skeleton
from signloom.pose.loading import load_track

SIGNFORMER = {"recipe": "signformer", "encoder.cope": True}


@pytest.mark.parametrize(
    "options",
    [{"recipe": "default"}, {"recipe": "sdda-pose"}, {"glosses": False}, VIEWS, SIGNFORMER],
    ids=str,
)
def test_a_step_reads_nothing_from_the_device(toy_corpus, options, monkeypatch):
    def ctc_loss(log_probabilities, targets, lengths, target_lengths, **_):
        assert lengths.is_cpu and target_lengths.is_cpu
        return log_probabilities.sum((0, 2))

    monkeypatch.setattr(functional, "ctc_loss", ctc_loss)
    run = small_run(toy_corpus, **options | {"encoder.dropout": 0.1, "decoder.dropout": 0.1})
    run.group.device = torch.device("meta")
    trainer = trainer_of(run)
    terms = trainer.step(0, 10, trainer.load(0))
    assert terms["translation"].is_meta
    assert all(parameter.grad.is_meta for parameter in trainer.parameters)


@pytest.mark.parametrize("options", [{"recipe": "default"}, SIGNFORMER], ids=str)
def test_the_network_compiles_whole_and_padded_rows_change_no_gradient(toy_corpus, options):
    trainer = small_trainer(toy_corpus, **options)
    [batch], [network] = trainer.load(0), trainer.model.networks
    results = []
    for each in network, torch.compile(network, fullgraph=True, backend="eager"):
        output = each(batch.signs, batch.previous, batch.targets)
        loss = trainer.objective.total(trainer.objective.terms(output, batch))
        gradients = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        results.append((loss, gradients))
    assert len(output.targets) == batch.targets.numel()  # As on a GPU, where the padding stays.
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


class PointsToStates(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.kind, self.network = model.settings.input, model.networks[0]

    def forward(self, raw):
        mask = torch.ones(raw.shape[:2], dtype=torch.bool)
        return self.network.encode(self.kind.normalised(raw, mask)).states


def test_raw_points_to_states_exports_for_any_length(toy_corpus, tmp_path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    trainer = small_trainer(toy_corpus, recipe="default")
    model, source = trainer.model.eval(), trainer.examples.record(0).source
    raw = torch.tensor(load_track(source, 12.5).points)[None]
    raw[:, 5:7, skeleton.RIGHT_HAND], raw[:, :, skeleton.LEFT_HAND.stop - 1] = torch.nan, torch.nan
    shapes = {"raw": {1: torch.export.Dim.DYNAMIC}}
    module = PointsToStates(model).eval()
    torch.onnx.export(module, (raw,), tmp_path / "a.onnx", dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for frames in 1, 12, 19:
        [states] = session.run(None, {"raw": raw[:, :frames].numpy()})
        steps = (frames + 1) // 2
        wanted = module(raw[:, :frames]).detach()
        np.testing.assert_allclose(states[:, :steps], wanted[:, :steps], atol=1e-3)


def test_a_gpu_older_than_torch_gets_a_sentence_and_the_cpu(monkeypatch, capsys):
    for name, value in {
        "is_available": True,
        "get_device_capability": (6, 1),
        "get_device_name": "GTX 1080",
        "get_arch_list": ["sm_75", "sm_90a", "sm_100", "compute_120"],
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert device._has_usable_gpu.__wrapped__() is False
    assert "GTX 1080" in capsys.readouterr().err
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (8, 6))
    assert device._has_usable_gpu.__wrapped__() is True
