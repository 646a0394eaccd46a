"""VGG16 with a new dense head, split where training stops so that frozen layers run once."""

from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.special import expit
from torch import Tensor, nn

from lunglab import training
from lunglab.ct.paper.options import Vgg
from lunglab.ct.paper.winograd import Winograd
from lunglab.images.geometry import resize
from lunglab.metrics import accuracy
from lunglab.schedule import Schedule, Trained

_BLOCKS = ((1, 2), (2, 2), (4, 3), (8, 3), (8, 3))  # width multiple, convolutions
_PUBLISHED = "vgg16.tv_in1k"
_FOURTH_BLOCK = 17  # its first layer


def starting_weights(design: Vgg) -> bytes:
    """The thirteen convolutions: ImageNet's, or seeded random ones."""
    torch.manual_seed(0)
    if not design.pretrained:
        return safetensors.torch.save(_layers(design).state_dict())
    return safetensors.torch.save(training.timm_network(_PUBLISHED, True).features.state_dict())


def early_features(design: Vgg, start: bytes, images: np.ndarray) -> np.ndarray:
    """8-bit images (case, row, column) after the first three blocks, which are never trained.

    `start` comes from `starting_weights`. Returns (case, channel, side / 8, side / 8), float16.
    """
    blocks = _layers(design, start)[:_FOURTH_BLOCK]
    network = nn.Sequential(training.ImageNetInput(), blocks)
    sized = np.stack([resize(image, (design.side, design.side)) for image in images])
    parts = np.array_split(sized[:, None], -(-len(images) // 256))  # bounds the float32 copy
    return np.concatenate([_run(network, part).astype(np.float16) for part in parts])


def frozen_features(design: Vgg, start: bytes, early: np.ndarray) -> np.ndarray:
    """The last block's features (case, feature) before any tuning: 25,088 at 224 pixels."""
    return _run(_late_blocks(design, start), early)


def block_outputs(design: Vgg, start: bytes, image: np.ndarray) -> list[np.ndarray]:
    """For one 8-bit image, each block's channels (channel, row, column) before they are halved."""
    network = nn.Sequential(training.ImageNetInput(), *_layers(design, start))
    image = resize(image, (design.side, design.side))
    ends = [number for number, layer in enumerate(network) if isinstance(layer, nn.MaxPool2d)]
    return [_run(network[:end], image[None, None])[0] for end in ends]


def train_head(
    design: Vgg,
    features: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> tuple[Trained, np.ndarray]:
    """First stage: a new dense head learns alone, with one output for each task.

    Args:
        design: The network.
        features: (case, feature), from `frozen_features`.
        labels: (case, task), true or false.
        test: (case,), true for the cases that are not learned from.
        schedule: Its `patience`, if any, watches the training loss, and never the test cases.
        seed: For the starting weights, the order of the cases and the dropout.
        checkpoint: A file at which to resume; `step.run` gives one.

    Returns:
        The head with its curve of `test_accuracy`, and the probabilities (case, task).
    """
    torch.manual_seed(seed)
    head = _head(design, labels.shape[1])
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

    `head` is the first stage's weights and `early` comes from `early_features`; the rest is as
    for `train_head`. Returns the `curve`, and for every case the last block's features (`conv`),
    the first dense layer's (`dense`) and the probabilities (`scores`).
    """
    tuned = training.restore(_head(design, labels.shape[1]), head)
    network = nn.Sequential(_late_blocks(design, start), tuned)
    trained = _fit(network, early, labels, test, schedule, seed, checkpoint)
    conv = _run(network[0], early)
    dense = training.predict(tuned[:2], conv, "head", batch=128)
    scores = expit(training.predict(tuned[2:], dense, "head", batch=128))
    conv = conv.astype(np.float16)
    return {"curve": trained.curve, "conv": conv, "dense": dense, "scores": scores}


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
        truth = training.to_tensor(labels[train[batch.indices]])
        return nn.functional.binary_cross_entropy_with_logits(logits, truth)

    def watch() -> dict[str, float]:
        # For the curve only. There is no `validation_loss`, so nothing can stop on test slices.
        scores = expit(_run(network, inputs[test]))
        return {"test_accuracy": accuracy(labels[test], scores)}

    fit = partial(training.fit, seed=seed, label="VGG16", checkpoint=checkpoint)
    return fit(network, batch_loss, len(train), watch, schedule)


def _run(network: nn.Module, inputs: np.ndarray) -> np.ndarray:
    # Small pictures go in large batches, or the time is spent on fetching the weights.
    batch = int(np.clip(2**21 // inputs[0].size, 8, 128))
    return training.predict(network, inputs, "VGG16", batch)


def _layers(design: Vgg, weights: bytes | None = None) -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for multiple, count in _BLOCKS:
        for _ in range(count):
            convolution = Winograd(channels, channels := multiple * design.width)
            if not weights:
                nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [convolution, nn.ReLU(inplace=True)]
        layers.append(nn.MaxPool2d(2))
    network = nn.Sequential(*layers)
    return training.restore(network, weights) if weights else network


def _head(design: Vgg, tasks: int) -> nn.Sequential:
    inputs = 8 * design.width * (design.side // 32) ** 2
    return nn.Sequential(
        nn.Linear(inputs, design.dense),
        nn.ReLU(),
        nn.Dropout(design.dropout),
        nn.Linear(design.dense, tasks),
    )


def _late_blocks(design: Vgg, start: bytes) -> nn.Sequential:
    """The last two blocks, flattened."""
    return nn.Sequential(_layers(design, start)[_FOURTH_BLOCK:], nn.Flatten())
