"""Muon (Jordan et al. 2024): each weight matrix moves along its orthogonalised momentum.

torch's own takes no convolutions, and timm's always works in bfloat16, which many processors lack.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_ADAM_SIZE = 0.2  # the usual root mean square of an Adam step, so that one rate serves both


def is_matrix(weight: Tensor) -> bool:
    """False for biases, norms, depthwise filters, and layers with few inputs or outputs."""
    return weight.ndim > 1 and min(weight.shape[:2]) >= 8


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Optimizer):
    """Takes its rate from `param_groups`, and orthogonalises in `dtype`."""

    def __init__(
        self, weights: Iterable[Tensor], weight_decay: float, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            # The order of the columns does not matter, and channels last needs no copy.
            ahead = weight.grad.lerp(momentum, _MOMENTUM).to(self._dtype).movedim(1, -1)
            direction = orthogonalised(ahead.flatten(1))
            size = group["lr"] * _ADAM_SIZE * max(direction.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(direction.reshape(ahead.shape).movedim(-1, 1), alpha=size)
