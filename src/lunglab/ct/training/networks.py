"""The U-Net that the finder and the outliner share, and the loop that feeds our CT networks."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from lunglab import training
from lunglab.schedule import Schedule, Trained
from lunglab.training import convolution

EPOCH = 1024  # examples, each drawn afresh
Draw = Callable[[Generator, int], Sequence[tuple[np.ndarray, ...]]]  # a batch of so many examples


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(width, width), convolution(width, width)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.body(features)).relu()


class UNet(nn.Module):
    """Gives the features of each level, the finest last. Most weights sit where they cost least."""

    def __init__(self, first: nn.Module, widths: list[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.first = first
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), Residual(coarse))
            for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(convolution(fine, fine) for fine, _ in steps[::-1])

    def forward(self, planes: Tensor) -> list[Tensor]:
        skips = [self.first(planes)]
        for block in self.down:
            skips.append(block(skips[-1]))
        levels = [skips.pop()]
        for narrow, block in zip(self.narrow, self.up, strict=True):
            coarse = nn.functional.interpolate(narrow(levels[-1]), scale_factor=2)
            levels.append(block(coarse + skips.pop()))
        return levels


def fit_examples(
    network: nn.Module,
    draw: Draw,
    loss: Callable[..., Tensor],
    schedule: Schedule,
    seed: int,
    label: str,
    checkpoint: Path | None,
) -> Trained:
    """Train on drawn examples: each is an input, then the targets that `loss` takes after it."""

    def batch_loss(arrays: list[np.ndarray]) -> Tensor:
        inputs, *targets = map(training.to_tensor, arrays)
        return loss(network(inputs), *targets)

    fit = partial(training.fit, seed=seed, label=label, checkpoint=checkpoint)
    return fit(network, batch_loss, EPOCH, dict, schedule, draw=partial(_stacked, draw))


def _stacked(draw: Draw, batch: training.Batch) -> list[np.ndarray]:
    examples = draw(batch.rng, len(batch.indices))
    return [np.stack(part, dtype=np.float32) for part in zip(*examples, strict=True)]
