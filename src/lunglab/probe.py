"""A calibrated linear classifier on frozen features, pooled over a region of the picture."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from lunglab import training
from lunglab.datasets.splits import folds
from lunglab.images.pooling import contributions, pooled
from lunglab.metrics import auc
from lunglab.progress import progress
from lunglab.schedule import Backbone
from lunglab.store import storable

Views = Iterable[tuple[np.ndarray, np.ndarray]]  # 8-bit pictures, each with its region's mask
_STRENGTHS = (3e-4, 2e-3, 1e-2)


@storable
@dataclass(frozen=True)
class Probe:
    """A linear classifier. Call it on (picture, pooling, channel) for each one's probability."""

    weights: np.ndarray  # (pooling, channel)
    bias: float

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features, self.weights, 2) + self.bias

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return expit(self.logits(features))


class PatchFeatures(nn.Module):
    """A frozen vision transformer: (1, 1, side, side) in 0..1 to (row, column, channel)."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        torch.manual_seed(0)  # a backbone that is not pretrained must still be the same each time
        self.vit = training.timm_network(
            backbone.network, backbone.pretrained, img_size=backbone.side
        )
        self.prepare = training.ImageNetInput(backbone.side, self.vit.pretrained_cfg)
        self.vit.blocks = self.vit.blocks[: backbone.blocks]
        depth = len(self.vit.blocks)
        # Earlier layers say more about the scanner.
        self.layers = sorted(range(depth - 1, depth // 3, -2))

    def forward(self, grey: Tensor) -> Tensor:
        grids = self.vit.forward_intermediates(
            self.prepare(grey), indices=self.layers, norm=True, intermediates_only=True
        )
        return torch.cat([grid[0].permute(1, 2, 0) for grid in grids], 2)


def pooled_features(backbone: Backbone, views: Views) -> np.ndarray:
    """(picture, pooling, channel): four summaries of each region's patch features."""
    return np.array([pooled(grid, region) for grid, region in _patches(backbone, views)])


def heat_maps(backbone: Backbone, probe: Probe, views: Views) -> list[np.ndarray]:
    """How much each patch raises the logit over what a typical patch of its picture would."""
    return [contributions(*patches, probe.weights) for patches in _patches(backbone, views)]


def fit_probe(
    features: np.ndarray, labels: np.ndarray, patients: Iterable[str], seed: int
) -> tuple[Probe, np.ndarray]:
    """Choose the penalty, and calibrate, by folds of these patients alone.

    `features` is (picture, pooling, channel), with a bool label and a patient for each picture.
    Also returns the chosen penalty's out-of-fold probabilities.
    """
    names, groups, counts = np.unique(list(patients), return_inverse=True, return_counts=True)
    fold = folds(names[groups], labels, min(4, len(names)), seed)
    weight = counts[groups] ** -0.5  # many slices of one patient are not many patients
    weight /= weight.mean()

    def out_of_fold(strength: float) -> np.ndarray:
        logits = np.zeros(len(labels))
        for out in (fold == number for number in set(fold)):
            probe = _linear(features[~out], labels[~out], weight[~out], strength)
            logits[out] = probe.logits(features[out])
        return logits

    trials = {strength: out_of_fold(strength) for strength in _STRENGTHS}
    strength = max(trials, key=lambda strength: auc(labels, trials[strength]))
    probe, logits = _linear(features, labels, weight, strength), trials[strength][:, None, None]
    # Calibrated without those weights, because each probability is for one picture.
    scale = _linear(logits, labels, np.ones_like(weight), 1.0)
    slope = scale.weights.item()
    calibrated = Probe(probe.weights * slope, probe.bias * slope + scale.bias)
    return calibrated, scale(logits)


def cross_validate(
    features: np.ndarray, labels: np.ndarray, patients: Iterable[str], fold: np.ndarray, seed: int
) -> tuple[np.ndarray, list[Probe]]:
    """Each case's probability from a probe that never saw its fold, and those probes."""
    names, scores, probes = np.array(list(patients)), np.zeros(len(labels)), []
    for out in (fold == number for number in range(fold.max() + 1)):
        probes.append(fit_probe(features[~out], labels[~out], names[~out], seed)[0])
        scores[out] = probes[-1](features[out])
    return scores, probes


def _linear(features: np.ndarray, labels: np.ndarray, weight: np.ndarray, strength: float) -> Probe:
    if labels.all() or not labels.any():  # a fold of a very small set
        return Probe(np.zeros(features.shape[1:]), 3.0 if labels.any() else -3.0)
    centre, scale = features.mean(0), 1 / (features.std(0) + 1e-6)
    standard = ((features - centre) * scale).reshape(len(features), -1)
    model = LogisticRegression(C=strength, max_iter=500, tol=1e-3).fit(standard, labels, weight)
    weights = model.coef_.reshape(scale.shape) * scale
    return Probe(weights, float(model.intercept_[0] - (weights * centre).sum()))


def _patches(backbone: Backbone, views: Views) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    network = training.place(PatchFeatures(backbone)).eval()
    for picture, region in progress(views, "features"):
        with torch.no_grad(), training.precision(network):
            grid = network(training.to_tensor(picture[None, None]))
        yield grid.float().cpu().numpy(), region
