"""A calibrated linear classifier on frozen features, pooled over a region of the picture."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from lunglab.datasets.splits import folds
from lunglab.images.geometry import resize
from lunglab.metrics import auc
from lunglab.schedule import Backbone
from lunglab.store import storable

Views = Iterable[tuple[np.ndarray, np.ndarray]]  # 8-bit pictures, each with its region's mask
_STRENGTHS = (3e-4, 2e-3, 1e-2)


@storable
@dataclass(frozen=True)
class Probe:
    weights: np.ndarray  # (pooling, channel)
    bias: float

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.tensordot(features, self.weights, 2) + self.bias

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return expit(self.logits(features))


def pooled_features(backbone: Backbone, views: Views) -> np.ndarray:
    """(picture, pooling, channel): four summaries of the region's patch features."""
    return np.array([_shares(f, inside).sum(0) for f, inside in _patches(backbone, views)])


def heat_maps(backbone: Backbone, probe: Probe, views: Views) -> list[np.ndarray]:
    """How much each patch raises the logit over what a typical patch of its picture would."""
    maps = []
    for features, inside in _patches(backbone, views):
        excess = features - np.median(features[inside], 0)
        maps.append(np.zeros(inside.shape, np.float32))
        maps[-1][inside] = np.tensordot(_shares(excess, inside), probe.weights, 2)
    return maps


def fit_probe(
    features: np.ndarray, labels: np.ndarray, patients: Iterable[str], seed: int
) -> tuple[Probe, np.ndarray]:
    """Choose the penalty, and calibrate, by folds of these patients alone.

    Also returns the chosen setting's out-of-fold probabilities.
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


def _shares(features: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(patch, pooling, channel): what each patch of the region adds to the mean, to the mean of
    the upper half, to the standard deviation and to the maximum."""
    patches, rows = features[inside], np.nonzero(inside)[0]
    upper, squares = (rows <= np.median(rows))[:, None], (patches - patches.mean(0)) ** 2
    highest = np.arange(len(patches))[:, None] == patches.argmax(0)
    spread = squares / (len(patches) * np.sqrt(squares.mean(0)) + 1e-9)
    parts = patches / len(patches), patches * upper / upper.sum(), spread, patches * highest
    return np.stack(parts, 1, dtype=np.float32)


def _patches(backbone: Backbone, views: Views) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each picture its features (row, column, channel), and the patches in its region."""
    import torch

    from lunglab import training
    from lunglab.progress import progress

    torch.manual_seed(0)  # a backbone that is not pretrained must still be the same each time
    network = training.timm_network(backbone.network, backbone.pretrained, img_size=backbone.side)
    network, prepare = training.place(network).eval(), training.ImageNetInput(backbone.side)
    depth = len(network.blocks)
    layers = sorted(range(depth - 1, depth // 3, -2))  # earlier ones say more about the scanner
    for picture, region in progress(views, "features"):
        with torch.no_grad(), training.precision(network):
            grids = network.forward_intermediates(
                prepare(training.to_tensor(picture[None, None])),
                indices=layers,
                norm=True,
                intermediates_only=True,
            )
        features = torch.cat(grids, 1)[0].permute(1, 2, 0).float().cpu().numpy()
        inside = resize(region, features.shape[:2]) > 64
        yield features, inside if inside.any() else ~inside
