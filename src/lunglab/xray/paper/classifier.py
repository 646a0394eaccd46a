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
    """Learn from the images whose role is `train`, and stop by those of `validation`."""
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
    """The probability of "yes" for each image."""
    return expit(_logits(training.restore(_build(design, False), weights), images).astype(float))


def _build(design: Classifier, pretrained: bool) -> nn.Module:
    # One logit is the difference of the paper's two, and gives the same probabilities.
    network = training.timm_network(design.network, pretrained, num_classes=1)
    return nn.Sequential(training.ImageNetInput(design.side, network.pretrained_cfg), network)


def _logits(network: nn.Module, images: np.ndarray) -> np.ndarray:
    return training.predict(network, images[:, None], "classifying", batch=16)[:, 0]
