import pytest
import torch

from lunglab.ct.paper.winograd import Winograd


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (7, 14)])
def test_values_and_gradients_equal_the_direct_convolutions(shape):
    torch.manual_seed(0)
    layer, planes = Winograd(256, 5), torch.randn(2, 256, *shape, requires_grad=True)
    ours, theirs = (
        [output, *torch.autograd.grad(output.sin().mean(), [planes, *layer.parameters()])]
        for output in (
            layer.by_tiles(planes),
            torch.conv2d(planes, layer.weight, layer.bias, padding=1),
        )
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
