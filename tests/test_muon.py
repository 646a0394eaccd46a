import pytest
import torch

from lunglab.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_singular_vectors_stay_and_their_values_come_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert (values.diag() - 1).abs().max() < 0.35


def test_a_convolution_moves_as_torchs_muon_moves_the_same_matrix():
    torch.manual_seed(0)
    start = torch.randn(8, 8, 3, 3)
    filters = start.clone().contiguous(memory_format=torch.channels_last).requires_grad_()
    matrix = start.flatten(1).clone().requires_grad_()
    ours = Muon([filters], 0.1)
    ours.param_groups[0]["lr"] = 0.1
    theirs = torch.optim.Muon([matrix], 0.1, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(3, *start.shape):
        filters.grad, matrix.grad = gradient, gradient.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (matrix - start.flatten(1)).std() > 0.03
    torch.testing.assert_close(filters.flatten(1), matrix, atol=0.005, rtol=0)  # theirs is bfloat16
