"""The yes-or-no ResNet behind the paper's selector and its tuberculosis detector."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from lunglab import training
from lunglab.metrics import accuracy
from lunglab.schedule import Schedule, Trained
from lunglab.xray.paper.options import Classifier


def train_classifier(
    images: np.ndarray,
    labels: np.ndarray,
    roles: np.ndarray,
    design: Classifier,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> Trained:
    """Teach a network to answer yes or no, by cross-entropy.

    Args:
        images: (image, row, column), 8-bit.
        labels: (image,), true for yes.
        roles: (image,). It learns from `train`, stops by `validation`, and leaves out the rest.
        design: The network, and the size at which it sees the images.
        schedule: The optimiser and the stopping rule.
        seed: For the new output layer and the order of the images.
        checkpoint: A file at which to resume; `step.run` gives one.

    Returns:
        The weights, and a curve of `validation_loss` and `validation_accuracy`.
    """
    train, validation = np.flatnonzero(roles == "train"), np.flatnonzero(roles == "validation")
    torch.manual_seed(seed)
    network = _build(design, design.pretrained)

    def batch_loss(batch: training.Batch) -> Tensor:
        logits = network(training.to_tensor(images[train[batch.indices], None]))[:, 0].float()
        targets = training.to_tensor(labels[train[batch.indices]])
        return nn.functional.binary_cross_entropy_with_logits(logits, targets)

    def validate() -> dict[str, float]:
        logits, truth = _logits(network, images[validation]), labels[validation]
        return {
            "validation_loss": np.logaddexp(0, np.where(truth, -logits, logits)).mean(),
            "validation_accuracy": accuracy(truth, expit(logits)),
        }

    return training.fit(
        network,
        batch_loss,
        len(train),
        validate,
        schedule,
        seed=seed,
        label="classifier",
        checkpoint=checkpoint,
    )


def classify(design: Classifier, weights: bytes, images: np.ndarray) -> np.ndarray:
    """The probability of "yes" for each 8-bit image of (image, row, column)."""
    return expit(_logits(training.restore(_build(design, False), weights), images).astype(float))


def occlusion_map(
    design: Classifier, weights: bytes, image: np.ndarray, cells: int = 6
) -> tuple[float, np.ndarray]:
    """One image's probability of "yes", and what each part of it adds.

    The map (cells, cells) holds how far the logit falls when that square is blacked out.
    """
    rows, columns = np.indices(image.shape) * cells // len(image)
    covered = [image * (rows * cells + columns != cell) for cell in range(-1, cells**2)]
    logits = _logits(training.restore(_build(design, False), weights), np.stack(covered))
    return float(expit(logits[0])), (logits[0] - logits[1:]).reshape(cells, cells)


def _build(design: Classifier, pretrained: bool) -> nn.Module:
    # One logit is the difference of the paper's two, and gives the same probabilities.
    network = training.timm_network(design.network, pretrained, num_classes=1)
    return nn.Sequential(training.ImageNetInput(design.side, network.pretrained_cfg), network)


def _logits(network: nn.Module, images: np.ndarray) -> np.ndarray:
    return training.predict(network, images[:, None], "classifying", batch=16)[:, 0]
