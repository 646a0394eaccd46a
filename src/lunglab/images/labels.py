"""Making labels of a mask in any of the forms that tools hand over. The background becomes 0."""

from itertools import permutations
from math import dist

import cv2
import numpy as np

from lunglab.images.masks import fill_holes

_MOST_LABELS = 32
_OVERSHOOT = 0.25  # how far resizing can take a probability past 0 or 1


def from_values(values: np.ndarray) -> np.ndarray:
    """Labels stay. Probabilities, logits and the greys of a soft edge are cut at their middle."""
    if values.dtype == bool:
        return values
    low, high = float(values.min()), float(values.max())
    edge = _rim(values)
    is_whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
    if is_whole and low == -1 == edge.max():
        return values + 1  # some tools count the background from -1
    if low < -_OVERSHOOT * max(high, 0) or np.median(edge) < -_OVERSHOOT:
        return values < 0 if edge.min() > 0 else values > 0  # a signed distance, or logits
    if not is_whole and high <= 1 + _OVERSHOOT:
        levels = values * 255  # loaders divide any 8-bit picture by this, even one of labels
        were_labels = high * 255 <= _MOST_LABELS and np.allclose(levels, np.rint(levels), atol=1e-3)
        return np.rint(levels) if were_labels else values >= 0.5
    if high > _MOST_LABELS and low < edge.min() > 0.9 * high and values.ndim == 2:
        values, high = values.max() - values, high - low  # drawn on white
    elif is_whole and 0 < low < high:
        values, high = values - values.min(), high - low  # some tools count the background from 1
    if is_whole and (high <= _MOST_LABELS or _is_flat(values, (values > 0) & (values < high))):
        return values
    # Resizing or JPEG has blurred the labels: each pixel takes the nearest of the common greys.
    greys, counts = np.unique(values[values > high / 8], return_counts=True)
    levels = np.r_[0, greys[(counts > counts.sum() / 10) & (greys < 0.8 * high)], high]
    return np.digitize(values, (levels[1:] + levels[:-1]) / 2, right=True)


def from_channels(channels: np.ndarray) -> np.ndarray:
    """Colours, alpha, or one map for each class, along the last axis.

    The background is whatever lines the picture's edge.
    """
    if channels.shape[-1] == 4 and channels.dtype == np.uint8 and _is_alpha(channels):
        return from_values(channels[..., 3])
    varying = [c for c in np.moveaxis(channels, -1, 0) if c.min() < c.max()] or [channels[..., 0]]
    if all(np.array_equal(channel, varying[0]) for channel in varying[1:]) and (
        len(varying) >= 3 or not varying[0].flat[0]
    ):
        return from_values(varying[0])
    values = np.stack(varying, -1).astype(np.float32)
    background = np.array([np.median(_rim(channel)) for channel in varying], np.float32)
    if values.min() < -_OVERSHOOT:  # logits, with or without a class for the background
        if background.max() > np.log(0.5):
            return np.where(values.argmax(-1) == background.argmax(), 0, 1 + values.argmax(-1))
        return np.where(values.max(-1) > 0, 1 + values.argmax(-1), 0)
    distance, tinted = abs(values - background).max(-1), np.ptp(values[..., :3], -1) > 24
    is_painted = tinted.any() and len(np.unique(values[~tinted, 0])) > 128
    if is_painted and values.shape[2:] in [(3,), (4,)]:
        return fill_holes(tinted)  # painted or outlined on the film
    colours, labels = np.unique(values @ np.pi ** np.arange(len(varying)), return_inverse=True)
    if len(colours) <= _MOST_LABELS and _is_flat(labels, distance > 0):
        return np.where(distance > 0, labels + 1, 0)
    inside = distance > np.median(distance[distance > distance.max() / 4]) / 2
    return np.where(inside, 1 + (values - background).argmax(-1), 0)


def heart_label(labels: np.ndarray) -> float | None:
    """Of three large regions on a film, the one between the others, if its label is its own."""
    if labels.ndim != 2 or labels.dtype == bool:
        return None
    step = max(1, min(labels.shape) // 64)
    sample, regions = labels[::step, ::step], []
    for label in np.unique(sample[sample > 0]).tolist():
        _, _, boxes, centres = cv2.connectedComponentsWithStats((sample == label).view(np.uint8))
        regions += [(area, label, *xy) for area, xy in zip(boxes[1:, 4], centres[1:], strict=True)]
    regions.sort(reverse=True)
    areas = [region[0] for region in regions] + [0] * 4
    if areas[2] < max(sample.size / 100, 2.5 * areas[3]):  # clavicles are far smaller
        return None
    first, middle, last = max(permutations(regions[:3]), key=lambda r: dist(r[0][2:], r[2][2:]))
    across = np.subtract(last[2:], first[2:])
    between = 0.2 < np.subtract(middle[2:], first[2:]) @ across / (across @ across or 1) < 0.8
    return middle[1] if between and middle[1] not in (first[1], last[1]) else None


def _is_alpha(colours: np.ndarray) -> bool:
    """Whether the fourth channel cuts a shape out of a picture, which goes on around it."""
    hidden = colours[..., 0][colours[..., 3] == 0]
    return bool(colours[..., 3].any()) and np.count_nonzero(hidden % 255 > 1) > hidden.size / 2


def _rim(values: np.ndarray) -> np.ndarray:
    """The values along the edge of each picture."""
    return np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])


def _is_flat(values: np.ndarray, where: np.ndarray) -> bool:
    """Whether these pixels form a few even regions, unlike those of a soft or compressed edge."""
    if not where.any():
        return True
    found, which = np.unique(values[where], return_inverse=True)
    even = (values == np.roll(values, 1, -1)) & (values == np.roll(values, 1, -2))
    shares = np.bincount(which, even[where]) / np.bincount(which)
    return len(found) <= _MOST_LABELS and bool((shares > 0.5).all())
