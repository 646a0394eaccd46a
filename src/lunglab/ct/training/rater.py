"""The rater: a small network that imitates radiologists' opinions of a nodule's malignancy."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.training import augment
from lunglab.ct.training.cases import Marked
from lunglab.ct.training.networks import Residual, fit_examples
from lunglab.ct.window import RATER_MM, RATER_SIDE, rater_input, resampled
from lunglab.schedule import Schedule, Trained
from lunglab.training import convolution


class RaterNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(3, width),
            convolution(width, 2 * width, stride=2),
            Residual(2 * width),
            convolution(2 * width, 4 * width, stride=2),
            Residual(4 * width),
            convolution(4 * width, 4 * width, stride=2),
            Residual(4 * width),
        )
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Linear(4 * width, 3))

    def forward(self, patches: Tensor) -> Tensor:
        """The logit of malignancy, the rating less 3, and the log of the diameter over 8 mm."""
        return self.last(self.body(patches)[..., 2:5, 2:5].mean((2, 3)))


def rater_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """The rating and the diameter teach more than the label alone; more readers count for more."""
    logit, rating, size = outputs.float().unbind(1)
    true_rating, true_size, readers = targets.unbind(1)
    label = (4 * true_rating).sigmoid()
    entropy = nn.functional.binary_cross_entropy_with_logits(logit, label, reduction="none")
    opinion = entropy + (rating - true_rating) ** 2
    size_error = (size - true_size.nan_to_num()).abs() * true_size.isfinite()
    return (opinion * (readers / 3).sqrt() + 4 * size_error).mean()


def train_rater(
    nodules: Marked, width: int, schedule: Schedule, seed: int, checkpoint: Path | None = None
) -> Trained:
    """Train the rater on all `nodules`, those that the readers could not decide on too."""
    torch.manual_seed(seed)
    columns = nodules.table[["rating", "diameter_mm", "readers", "pixel_mm"]].to_numpy(float)
    draw = partial(_examples, nodules.volumes, columns)
    return fit_examples(RaterNetwork(width), draw, rater_loss, schedule, seed, "rater", checkpoint)


def export_rater(width: int, weights: bytes) -> bytes:
    """The rater as an ONNX model for the eight turns and mirror images of one nodule."""
    example = np.zeros((8, 3, RATER_SIDE, RATER_SIDE), np.float32)
    return training.export(training.restore(RaterNetwork(width), weights), example)


def _examples(crops: list[np.ndarray], columns: np.ndarray, rng: Generator, count: int) -> list:
    examples = []
    for index in rng.integers(len(crops), size=count):
        [crop], (rating, diameter, readers, pixel_mm) = crops[index], columns[index]
        zoom, shift = np.exp(rng.normal(0, 0.06)), 0.6 + np.nan_to_num(diameter) / 15
        centre = np.floor_divide(crop.shape, 2) + rng.normal(0, shift, 2)
        axes = augment.random_axes(rng, RATER_MM / pixel_mm / zoom, 0.04)
        patch = augment.rescanned(resampled(crop, centre, axes, RATER_SIDE)[None], rng)
        targets = np.array([rating - 3, np.log(diameter * zoom / 8), readers])
        examples.append((rater_input(patch + rng.normal(0, 15))[0], targets))
    return examples
