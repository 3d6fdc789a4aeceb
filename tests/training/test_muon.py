import pytest
import torch

from signloom.training.optimiser import orthogonalise


@pytest.mark.parametrize("shape", [(8, 24), (24, 8), (8, 15)])
def test_each_matrix_of_a_stack_keeps_its_directions_and_loses_its_scale(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    matrices *= torch.tensor([1e-3, 1, 1e3])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices, torch.float32) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, values.diag_embed(), atol=1e-3, rtol=0)
    assert 0.6 < values.min() < values.max() < 1.25
