"""VGG16 with a new dense head, split where training stops so that frozen layers run once."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.special import expit
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.paper.options import Vgg
from lunglab.ct.paper.winograd import Winograd
from lunglab.ct.slices import TASKS
from lunglab.metrics import accuracy
from lunglab.schedule import Schedule, Trained

_BLOCKS = ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3))  # width multiple, convolutions
_FOURTH_BLOCK = 17  # its first layer


def starting_weights(design: Vgg) -> bytes:
    """The thirteen convolutions: ImageNet's, or seeded random ones."""
    torch.manual_seed(0)
    layers = (
        training.timm_network("vgg16.tv_in1k", True).features
        if design.pretrained
        else _layers(design)
    )
    return safetensors.torch.save(layers.state_dict())


def early_features(design: Vgg, start: bytes, images: np.ndarray) -> np.ndarray:
    """The output of the first three blocks, which are never trained."""
    blocks = training.restore(_layers(design), start)[:_FOURTH_BLOCK]
    network = nn.Sequential(training.ImageNetInput(design.side), blocks)
    parts = np.array_split(images[:, None], -(-len(images) // 256))  # bounds the float32 copy
    return np.concatenate([training.predict(network, p, "VGG16").astype(np.float16) for p in parts])


def frozen_features(design: Vgg, start: bytes, early: np.ndarray) -> np.ndarray:
    """The last convolutional features (25,088 at full size) before any tuning."""
    return training.predict(_late_blocks(design, start), early, "VGG16")


def train_head(
    design: Vgg,
    features: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> tuple[Trained, np.ndarray]:
    """First stage: the head alone. Returns it with its probabilities (slice, task)."""
    torch.manual_seed(seed)
    head = _head(design)
    trained = _fit(head, features, labels, test, schedule, seed, checkpoint)
    return trained, expit(training.predict(head, features, "head", batch=128))


def tune(
    design: Vgg,
    start: bytes,
    head: bytes,
    early: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> dict:
    """Second stage: the last two blocks and the head.

    Returns the `curve`, and for every slice the `conv` features, the first `dense` layer's and
    the probabilities (`scores`).
    """
    tuned = training.restore(_head(design), head)
    network = nn.Sequential(_late_blocks(design, start), tuned)
    trained = _fit(network, early, labels, test, schedule, seed, checkpoint)
    conv = training.predict(network[0], early, "VGG16")
    dense = training.predict(tuned[:2], conv, "head", batch=128)
    scores = expit(training.predict(tuned[2:], dense, "head", batch=128))
    return {
        "curve": trained.curve,
        "conv": conv.astype(np.float16),
        "dense": dense,
        "scores": scores,
    }


def _fit(
    network: nn.Module,
    inputs: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None,
) -> Trained:
    train = np.flatnonzero(~test)

    def batch_loss(batch: training.Batch) -> Tensor:
        logits = network(training.to_tensor(inputs[train[batch.indices]])).float()
        return nn.functional.binary_cross_entropy_with_logits(
            logits, training.to_tensor(labels[train[batch.indices]])
        )

    def watch() -> dict[str, float]:
        # For the curve only. There is no `validation_loss`, so nothing can stop on test slices.
        scores = expit(training.predict(network, inputs[test], "VGG16", batch=16))
        return {"test_accuracy": accuracy(labels[test], scores)}

    plain = schedule.model_copy(update={"patience": 0})
    return training.fit(
        network,
        batch_loss,
        len(train),
        watch,
        plain,
        seed=seed,
        label="VGG16",
        checkpoint=checkpoint,
    )


def _layers(design: Vgg) -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for multiple, count in _BLOCKS:
        for _ in range(count):
            convolution = Winograd(channels, channels := multiple * design.width)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [convolution, nn.ReLU(inplace=True)]
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers)


def _head(design: Vgg) -> nn.Sequential:
    inputs = 8 * design.width * (design.side // 32) ** 2
    return nn.Sequential(
        nn.Linear(inputs, design.dense),
        nn.ReLU(),
        nn.Dropout(design.dropout),
        nn.Linear(design.dense, len(TASKS)),
    )


def _late_blocks(design: Vgg, start: bytes) -> nn.Sequential:
    """The last two blocks, flattened."""
    blocks = training.restore(_layers(design), start)[_FOURTH_BLOCK:]
    return nn.Sequential(blocks, nn.Flatten())
