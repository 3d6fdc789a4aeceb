import pytest
import torch

from signloom.models.layers import MaskedBatchNorm


@pytest.fixture
def batch():
    states = 3 * torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0)) + 1
    mask = torch.arange(5) < torch.tensor([[5], [2]])
    return states.masked_fill(~mask[..., None], torch.nan).requires_grad_(), mask


@pytest.mark.parametrize("training", [True, False])
def test_it_equals_batch_norm_of_the_real_steps(batch, training):
    states, mask = batch
    norm, plain = MaskedBatchNorm(4).train(training), torch.nn.BatchNorm1d(4).train(training)
    normed = norm(states, mask)
    torch.testing.assert_close(normed[mask], plain(states[mask]))
    torch.testing.assert_close(norm.running_mean, plain.running_mean)
    torch.testing.assert_close(norm.running_var, plain.running_var)
    assert not normed[~mask].any()


def test_one_frame_takes_the_running_statistics():
    norm = MaskedBatchNorm(2)
    norm.running_mean.fill_(1)
    norm.running_var.fill_(4)
    normed = norm(torch.tensor([[[3.0, 5.0], [9.0, 9.0]]]), torch.tensor([[True, False]]))
    torch.testing.assert_close(normed, torch.tensor([[[1.0, 2.0], [0.0, 0.0]]]))
    assert norm.running_mean.tolist() == [1, 1]


def test_it_trains_under_autocast(batch):
    states, mask = batch
    with torch.autocast("cpu", torch.bfloat16):
        normed = MaskedBatchNorm(4)(states.bfloat16(), mask)
    normed.pow(3).sum().backward()
    torch.testing.assert_close(normed.float(), MaskedBatchNorm(4)(states, mask), atol=0.03, rtol=0)
    assert states.grad[mask].isfinite().all()
    assert not states.grad[~mask].any()
