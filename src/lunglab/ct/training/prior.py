"""The lesion prior: a small U-Net that says which pixels of a window belong to the lesion."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.lesions import Lesions
from lunglab.ct.training.prior_examples import example
from lunglab.ct.window import CHANNELS, SIDE
from lunglab.schedule import Schedule, Trained
from lunglab.training import convolution

EPOCH = 1024  # examples; patients are drawn evenly, however many slices they have


class Prior(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 2 * width, 4 * width, 4 * width]
        self.first = convolution(CHANNELS, width)
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), convolution(coarse, coarse))
            for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(convolution(fine, fine) for fine, _ in steps[::-1])
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, planes: Tensor) -> Tensor:
        skips = [self.first(planes)]
        for block in self.down:
            skips.append(block(skips[-1]))
        features = skips.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            features = block(
                nn.functional.interpolate(narrow(features), scale_factor=2) + skips.pop()
            )
        return 2 * self.last(features)


def train_prior(
    lesions: Lesions, width: int, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> Trained:
    torch.manual_seed(seed)
    network, table = Prior(width), lesions.table
    odds = 1 / table.groupby("patient").id.transform("size")
    odds /= odds.groupby(table.dataset).transform("sum")  # and the sets evenly too

    def batch_loss(batch: training.Batch) -> Tensor:
        drawn = batch.rng.choice(len(table), len(batch.indices), p=odds / odds.sum())
        examples = [example(lesions.volumes[i], lesions.masks[i], batch.rng) for i in drawn]
        planes, targets = (training.to_tensor(np.stack(x)) for x in zip(*examples, strict=True))
        return training.mask_loss(network(planes), targets, pixel_weight=3)

    return training.fit(
        network,
        batch_loss,
        EPOCH,
        dict,
        schedule,
        seed=seed,
        label="lesion prior",
        checkpoint=checkpoint,
    )


def export_prior(width: int, weights: bytes) -> bytes:
    example_input = np.zeros((1, CHANNELS, SIDE, SIDE), np.float32)
    return training.export(training.restore(Prior(width), weights), example_input)
