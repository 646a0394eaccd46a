"""Making labels of a mask in any of the forms that tools hand over. The background becomes 0."""

from itertools import combinations

import numpy as np

_MOST_LABELS = 32
_OVERSHOOT = 0.25  # how far resizing can take a probability past 0 or 1


def from_values(values: np.ndarray) -> np.ndarray:
    """Labels stay. Probabilities, logits and the greys of a soft edge are cut at their middle."""
    if values.dtype == bool:
        return values
    low, high = float(values.min()), float(values.max())
    if low < -_OVERSHOOT * max(high, 0):
        return values > 0  # logits
    if values.dtype.kind == "f" and (values != np.rint(values)).any():
        return values >= 0.5 if high <= 1 + _OVERSHOOT else values > high / 2
    if 0 < low < high:
        values, high = values - values.min(), high - low  # some tools count the background from 1
    if high <= _MOST_LABELS:
        return values
    between = (values > 0) & (values < high)
    return values if not between.any() or _is_flat(values, between) else values > high / 2


def from_channels(channels: np.ndarray) -> np.ndarray:
    """Colours, alpha, or one map for each class, along the last axis.

    The background is whatever lines the picture's edge.
    """
    varying = [c for c in np.moveaxis(channels, -1, 0) if c.min() < c.max()] or [channels[..., 0]]
    if all(np.array_equal(channel, varying[0]) for channel in varying[1:]) and (
        len(varying) >= 3 or not varying[0].flat[0]
    ):
        return from_values(varying[0])
    values = np.stack(varying, -1).astype(np.float32)
    rim = np.ones(values.shape[:-1], bool)
    rim[tuple(slice(1, -1) if length > 2 else slice(None) for length in rim.shape)] = False
    background = np.median(values[rim], axis=0)
    if values.min() < -_OVERSHOOT:  # logits, with or without a class for the background
        if background.max() > 0:
            return np.where(values.argmax(-1) == background.argmax(), 0, 1 + values.argmax(-1))
        return np.where(values.max(-1) > 0, 1 + values.argmax(-1), 0)
    distance = abs(values - background).max(-1)
    colours, labels = np.unique(values @ np.pi ** np.arange(len(varying)), return_inverse=True)
    if len(colours) <= _MOST_LABELS and _is_flat(labels, distance > 0):
        return np.where(distance > 0, labels + 1, 0)
    return distance > np.median(distance[distance > distance.max() / 4]) / 2


def heart_label(labels: np.ndarray) -> float | None:
    """Of three large regions on a film, the heart: the two that lie furthest apart are lungs."""
    if labels.ndim != 2 or labels.dtype == bool:
        return None
    step = max(1, min(labels.shape) // 64)
    sample = labels[::step, ::step]
    found, counts = np.unique(sample[sample > 0], return_counts=True)
    if len(found) != 3 or counts.min() < sample.size / 100:
        return None
    centres = {label: np.argwhere(sample == label).mean(0) for label in found.tolist()}
    lungs = max(
        combinations(centres, 2), key=lambda p: np.linalg.norm(centres[p[0]] - centres[p[1]])
    )
    return next(label for label in centres if label not in lungs)


def _is_flat(values: np.ndarray, where: np.ndarray) -> bool:
    """Whether these pixels form a few even regions, unlike those of a soft or compressed edge."""
    found, which = np.unique(values[where], return_inverse=True)
    even = (values == np.roll(values, 1, -1)) & (values == np.roll(values, 1, -2))
    shares = np.bincount(which, even[where]) / np.bincount(which)
    return len(found) <= _MOST_LABELS and bool((shares > 0.5).all())
