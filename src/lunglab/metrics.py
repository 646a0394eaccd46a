"""Overlap, classification scores and intervals."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lunglab.images.masks import edge


class Interval(NamedTuple):
    """An estimate with its 95% interval, whose ends are NaN if there is none."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        if np.isnan(self.low):
            return "n/a" if np.isnan(self.value) else format(self.value, spec)
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union of two masks; 1 if both are empty."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Twice the shared area over the sum of both areas; 1 if both masks are empty."""
    overlap = iou(first, second)
    return 2 * overlap / (1 + overlap)


def overlap_scores(mask: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """IoU, Dice, and the mean of the lung's and the background's IoU."""
    lung = iou(mask, reference)
    two_class = (lung + iou(~mask, ~reference)) / 2
    return {"iou": lung, "dice": 2 * lung / (1 + lung), "iou_two_class": two_class}


def boundary_distances(
    first: np.ndarray, second: np.ndarray, spacing: Sequence[float] = (1, 1)
) -> tuple[float, float]:
    """How far apart two masks' outlines lie; NaN if either mask is empty.

    Each pixel of either outline has a distance to the other outline, in the units of `spacing`
    (row, column). Returns their mean, which is the average symmetric surface distance, and their
    95th percentile, the robust Hausdorff distance.
    """
    a, b = (np.argwhere(edge(mask)) * spacing for mask in (first, second))
    if not len(a) or not len(b):
        return np.nan, np.nan
    distances = np.concatenate([_to_nearest(a, b), _to_nearest(b, a)])
    return float(distances.mean()), float(np.percentile(distances, 95))


def _to_nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By OpenCV's exact k-d tree, because the light install has no room for SciPy."""
    stored = others.astype(np.float32, order="C")
    tree = cv2.flann.Index(stored, {"algorithm": 4})  # FLANN_INDEX_KDTREE_SINGLE
    nearest = tree.knnSearch(points.astype(np.float32, order="C"), 1, params={})[0][:, 0]
    return np.linalg.norm(points - others[nearest], axis=1)  # type: ignore[index]


def surface_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean distance in pixels from either outline to the other; NaN if one is missing."""
    return boundary_distances(first, second)[0]


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative; NaN if either is absent."""
    positive, scores = np.asarray(labels, bool), np.asarray(scores)
    if positive.all() or not positive.any():
        return np.nan
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def accuracy(labels: ArrayLike, scores: ArrayLike) -> float:
    """The share of 0/1 labels that probabilities get right at a threshold of 0.5."""
    return mean(np.asarray(labels, bool) == (np.asarray(scores) >= 0.5))


def sensitivity_at(labels: ArrayLike, scores: ArrayLike, specificity: float) -> float:
    """The best sensitivity among thresholds that reach the specificity."""
    positive, scores = np.asarray(labels, bool), np.asarray(scores)
    if positive.all() or not positive.any():
        return np.nan
    return mean(
        scores[positive] > np.quantile(scores[~positive], specificity, method="inverted_cdf")
    )


def pearson(first: ArrayLike, second: ArrayLike) -> float:
    """The linear correlation of two series; NaN if either is constant."""
    first, second = np.asarray(first), np.asarray(second)
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else np.nan


def mean(values: ArrayLike) -> float:
    """The mean, and NaN without a warning if there are no values."""
    values = np.asarray(values, float)
    return float(values.mean()) if values.size else np.nan


def t_interval(values: ArrayLike) -> Interval:
    """The mean over trials with its Student t interval."""
    from scipy.special import stdtrit

    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(mean(values), np.nan, np.nan)
    reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Interval(values.mean(), values.mean() - reach, values.mean() + reach)


def bootstrap(
    statistic: Callable[[np.ndarray], float], patients: Iterable[str], draws: int = 1000
) -> Interval:
    """A statistic with its percentile interval, from resampling whole patients.

    `patients` names the patient of each row, and `statistic` gets the row numbers of each draw.

    >>> bootstrap(lambda rows: ious[rows].mean(), ["p1", "p1", "p2"])
    """
    _, groups = np.unique(np.array(list(patients), str), return_inverse=True)
    rows = np.arange(len(groups))
    if not len(rows):
        return Interval(np.nan, np.nan, np.nan)
    count, rng = groups.max() + 1, np.random.default_rng(0)
    picks = rng.multinomial(count, np.full(count, 1 / count), draws)
    values = np.array([statistic(np.repeat(rows, pick[groups])) for pick in picks])
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
    return Interval(statistic(rows), low, high)
