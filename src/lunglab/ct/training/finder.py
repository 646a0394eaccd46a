"""The finder: a U-Net that draws a heat map of lesions on a slice, and gives their radius."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.training.cases import Marked
from lunglab.ct.training.finder_examples import FinderExamples
from lunglab.ct.training.networks import UNet, fit_examples
from lunglab.schedule import Schedule, Trained
from lunglab.training import convolution


class FinderNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first = nn.Sequential(nn.Conv2d(1, 2 * width, 6, 2, 2), nn.BatchNorm2d(2 * width))
        first.extend([nn.ReLU(), convolution(2 * width, 2 * width)])
        self.body = UNet(first, [share * width for share in (2, 3, 4, 6, 6)])
        self.last = nn.Conv2d(2 * width, 2, 1)
        self.last.bias = nn.Parameter(torch.tensor([-5.0, 1.5]))  # lesions are rare, and small

    def forward(self, planes: Tensor) -> Tensor:
        return self.last(self.body(planes)[-1])


def finder_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """A focal loss, under which the many easy pixels of background count for nearly nothing."""
    (logits, radius), (core, background, true_radius) = maps.float().unbind(1), targets.unbind(1)
    heat = logits.sigmoid()
    missed = core * (1 - heat) * nn.functional.softplus(-logits)
    false_alarms = background * heat**2 * nn.functional.softplus(logits)
    return (missed + false_alarms + 0.2 * core * (radius - true_radius).abs()).sum() / 32


def train_finder(
    cases: Marked, width: int, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> Trained:
    """Train the finder on the whole slices of `cases`. `width` scales its number of channels."""
    torch.manual_seed(seed)
    network, examples = FinderNetwork(width), FinderExamples(cases)
    return fit_examples(network, examples, finder_loss, schedule, seed, "finder", checkpoint)


def export_finder(width: int, weights: bytes, **metadata: str) -> bytes:
    """The finder as an ONNX model, for any number of slices whose sides are multiples of 32."""
    network = training.restore(FinderNetwork(width), weights)
    example, free = np.zeros((1, 1, 64, 64), np.float32), {0: "slices", 2: "rows", 3: "columns"}
    return training.export(network, example, fold=True, dynamic_axes={"input": free}, **metadata)
