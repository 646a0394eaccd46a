"""VGG16's convolutions by Winograd's F(4x4, 3x3), as in Lavin and Gray (2016).

It needs a quarter of the multiplications. torch has it for GPUs only, and bfloat16 is too
coarse for it, so it serves the processors that have neither.
"""

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = np.array([0, 1, -1, 2, -2.0])  # where the polynomials are evaluated; also at infinity
_FEWEST_CHANNELS = 256  # with fewer, the transforms cost more than they save


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_TILE, _KERNEL, _OUTPUT = (
    torch.tensor(np.kron(matrix, matrix), dtype=torch.float32)
    for matrix in (np.linalg.inv(_evaluation(6)).T, _evaluation(3), _evaluation(4).T)
)


class Winograd(nn.Conv2d):
    """A 3x3 convolution with same padding."""

    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        count, channels, height, width = planes.shape
        if not planes.is_cpu or torch.is_autocast_enabled("cpu") or channels < _FEWEST_CHANNELS:
            return super().forward(planes)
        rows, columns = -(-height // 4), -(-width // 4)
        margins = (0, 0, 1, 4 * columns + 1 - width, 1, 4 * rows + 1 - height)
        padded = nn.functional.pad(planes.permute(0, 2, 3, 1), margins)
        # Gathered by index, because the gradient of `unfold` is slow.
        pixels = torch.arange(padded[..., 0].numel()).view(padded.shape[:3])
        order = pixels.unfold(1, 6, 4).unfold(2, 6, 4).permute(3, 4, 0, 1, 2).flatten()
        tiles = _TILE @ padded.reshape(-1, channels).index_select(0, order).view(36, -1)
        kernels = _KERNEL @ self.weight.permute(2, 3, 0, 1).reshape(9, -1)
        products = tiles.view(36, -1, channels) @ kernels.view(36, -1, channels).mT
        blocks = (_OUTPUT @ products.view(36, -1)).view(4, 4, count, rows, columns, -1)
        result = blocks.permute(2, 3, 0, 4, 1, 5).reshape(count, 4 * rows, 4 * columns, -1)
        return (result[:, :height, :width] + self.bias).permute(0, 3, 1, 2)
