"""Training the candidate segmenters, and their probability maps."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from lunglab import training
from lunglab.images.grey import to_bytes
from lunglab.metrics import iou, mean
from lunglab.schedule import Schedule, Trained
from lunglab.xray import augment
from lunglab.xray.paper import networks
from lunglab.xray.paper.options import Candidate


def train_segmenter(
    train: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    candidate: Candidate,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> Trained:
    """Cross-entropy and IoU on (images, masks). The plain U-Nets get no augmentation."""
    torch.manual_seed(seed)
    network = networks.build(candidate, fresh=True)
    own = candidate.model_dump(include=set(Schedule.model_fields), exclude_none=True)
    if not candidate.pretrained:
        own["encoder_share"] = 1.0  # it has nothing to forget
    schedule = schedule.model_copy(update=own)

    def batch_loss(batch: training.Batch) -> Tensor:
        pairs = np.stack([train[0][batch.indices], train[1][batch.indices]], 1)
        if not candidate.depth:
            pairs = np.stack([augment.varied(image, mask, batch.rng) for image, mask in pairs])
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
        label=f"U-Net, depth {candidate.depth}" if candidate.depth else "segmenter",
        checkpoint=checkpoint,
    )


def load_segmenter(candidate: Candidate, weights: bytes) -> nn.Module:
    return training.restore(networks.build(candidate, fresh=False), weights)


def predict_maps(candidate: Candidate, weights: bytes, images: np.ndarray) -> np.ndarray:
    """The probability of lung at each pixel of each image, as 0..255."""
    return _maps(load_segmenter(candidate, weights), images)


def _maps(network: nn.Module, images: np.ndarray) -> np.ndarray:
    return to_bytes(expit(training.predict(network, images[:, None], "predicting")[:, 0]))
