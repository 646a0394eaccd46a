"""Training the candidate segmenters, and their probability maps."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from lunglab import training
from lunglab.images.grey import to_bytes
from lunglab.metrics import iou, mean
from lunglab.schedule import Schedule, Trained
from lunglab.xray.augment import varied
from lunglab.xray.paper import networks
from lunglab.xray.paper.options import Candidate


def train_segmenter(
    train: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    candidate: Candidate,
    schedule: Schedule,
    seed: int,
    augment: bool = False,
    checkpoint: Path | None = None,
) -> Trained:
    """Train one network on cross-entropy plus IoU, until its validation IoU levels off.

    Args:
        train: Films and their masks, each (film, side, side) and 8-bit.
        validation: The same, for the learning curve and the stopping rule.
        candidate: The network. Its `epochs`, `batch` and `learning_rate`, if it has them,
            replace the schedule's.
        schedule: The recipe that all networks share.
        seed: For the starting weights, the order of the films and the augmentation.
        augment: Whether films are moved, turned, and changed in appearance at random.
        checkpoint: A file at which to resume; `step.run` gives one.

    Returns:
        The weights, and a curve with the `validation_iou` at each validation.
    """
    torch.manual_seed(seed)
    network = networks.build(candidate, fresh=True)
    own = candidate.model_dump(include=set(Schedule.model_fields), exclude_none=True)
    if not candidate.pretrained:
        own["encoder_share"] = 1.0  # it has nothing to forget
    schedule = schedule.model_copy(update=own)

    def batch_loss(pairs: np.ndarray) -> Tensor:
        images, masks = training.to_tensor(pairs[:, :1]), training.to_tensor(pairs[:, 1:])
        return training.mask_loss(network(images), masks)

    def validate() -> dict[str, float]:
        found = _maps(network, validation[0]) > 127
        return {"validation_iou": mean(list(map(iou, found, validation[1] > 127)))}

    return training.fit(
        network,
        batch_loss,
        len(train[0]),
        validate,
        schedule,
        seed=seed,
        label=candidate.description,
        checkpoint=checkpoint,
        draw=partial(_pairs, *train, augment),
    )


def load_segmenter(candidate: Candidate, weights: bytes) -> nn.Module:
    """The trained network, from (film, 1, side, side) in 0..1 to logits of the same shape."""
    return training.restore(networks.build(candidate, fresh=False), weights)


def predict_maps(candidate: Candidate, weights: bytes, images: np.ndarray) -> np.ndarray:
    """The probability of lung, as 0..255, at each pixel of 8-bit images (film, side, side)."""
    return _maps(load_segmenter(candidate, weights), images)


def unet_levels(candidate: Candidate, weights: bytes, image: np.ndarray) -> dict[str, np.ndarray]:
    """What a plain U-Net makes of one film: each level's mean channel, on the way down and up."""
    network, levels = load_segmenter(candidate, weights), {}

    def keep(name: str, _: nn.Module, __: tuple, output: Tensor) -> None:
        levels[name] = output[0].float().mean(0).cpu().numpy()

    for way, blocks in (
        ("down", network.get_submodule("down")),
        ("up", network.get_submodule("merge")),
    ):
        for number, block in enumerate(blocks.children(), way == "up"):
            block.register_forward_hook(partial(keep, f"{way} {number}"))
    _maps(network, image[None])
    return levels


def _pairs(
    images: np.ndarray, masks: np.ndarray, augment: bool, batch: training.Batch
) -> np.ndarray:
    pairs = np.stack([images[batch.indices], masks[batch.indices]], 1)
    return np.stack([varied(image, mask, batch.rng) for image, mask in pairs]) if augment else pairs


def _maps(network: nn.Module, images: np.ndarray) -> np.ndarray:
    return to_bytes(expit(training.predict(network, images[:, None], "predicting")[:, 0]))
