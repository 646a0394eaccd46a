"""VGG16's convolutions by Winograd's F(4x4, 3x3), as in Lavin and Gray (2016).

It needs a quarter of the multiplications, and torch has it for GPUs only. It halves the time on
processors with AVX2. With AVX-512 or bfloat16 the direct convolution is as fast, and is used.
"""

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = np.array([0, 1, -1, 2, -2.0])  # where the polynomials are evaluated; also at infinity
_FEWEST_CHANNELS, _FEWEST_PIXELS = 256, 1024  # below these, the transforms cost more than they save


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
        large = planes.shape[1] >= _FEWEST_CHANNELS and planes[:, 0].numel() >= _FEWEST_PIXELS
        pays = large and planes.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2"
        return self.by_tiles(planes) if pays else super().forward(planes)

    def by_tiles(self, planes: Tensor) -> Tensor:
        """The convolution of (sample, channel, row, column), in tiles of 4 by 4 pixels."""
        count, channels, height, width = planes.shape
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
