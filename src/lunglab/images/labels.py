"""Making labels of a mask in any of the forms that tools hand over. The background becomes 0."""

import numpy as np

from lunglab.images.geometry import bounds
from lunglab.images.grey import thinned
from lunglab.images.masks import edge, fill_holes, grow, largest

_MOST_LABELS = 32
_OVERSHOOT = 0.25  # how far resizing can take a probability past 0 or 1


def from_values(values: np.ndarray) -> np.ndarray:
    """Labels stay. Probabilities, logits and the greys of a soft edge are cut at their middle."""
    if values.dtype == bool:
        return values
    if values.ndim == 2 and (inside := _masked_film(values)) is not None:
        return inside
    low, high = float(values.min()), float(values.max())
    rim = _rim(values)
    is_whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
    if is_whole and low == -1 == rim.max():
        return values + 1  # some tools count the background from -1
    if low < -_OVERSHOOT * max(high, 0) or np.median(rim) < -_OVERSHOOT:
        return values < 0 if rim.min() > 0 else values > 0  # a signed distance, or logits
    if not is_whole and high <= 1 + _OVERSHOOT:
        levels = values * 255  # loaders divide any 8-bit picture by this, even one of labels
        were_labels = high * 255 <= _MOST_LABELS and np.allclose(levels, np.rint(levels), atol=1e-3)
        return np.rint(levels) if were_labels else values >= 0.5
    if high > _MOST_LABELS and low < rim.min() > 0.9 * high and values.ndim == 2:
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
    """The label on a film that closes the gap between the lungs, as no part of a lung does."""
    if labels.ndim != 2 or labels.dtype == bool:
        return None
    sample = thinned(labels, 64)
    closing = {
        label: max(_closing(view == label, view > 0) for view in (sample, sample.T))
        for label in np.unique(sample[sample > 0]).tolist()
    }
    best = max(closing, key=closing.__getitem__, default=None)
    return best if closing.get(best, 0) > 3 else None


def _closing(part: np.ndarray, chest: np.ndarray) -> float:
    """How many times thicker a part makes the thinnest column in the middle of the chest."""
    rest, piece = chest & ~part, largest(part)
    (top, left, bottom, right), (first, start, last, end) = bounds(rest), bounds(piece)
    height, width = bottom - top, right - left
    # A heart is one piece that lies across the midline, far shorter than the lungs beside it.
    is_whole = piece.mean() > max(0.01, 0.8 * part.mean())
    is_central = start < (left + right) / 2 < end
    is_beside = top < (first + last) / 2 < bottom and last - first < 0.8 * height
    if not (is_whole and is_central and is_beside and width < 2 * height):
        return 0
    middle = np.s_[:, left + width // 4 : right - width // 4]
    closed = rest | grow(piece, 1 + width // 40)  # a drawn heart need not touch the lungs
    return float(closed[middle].sum(0).min() / (rest[middle].sum(0).min() + height / 10))


def _masked_film(values: np.ndarray) -> np.ndarray | None:
    """The mask by which a film was multiplied, if these values are that product.

    Its greys spread widely, unlike those of labels, and stop short at its edge, where
    probabilities fade.
    """
    sample = thinned(values, 64).astype(np.float32)
    high = abs(sample).max()
    counts, _ = np.histogram(sample[abs(sample) > high / 16], 32)
    is_spread = np.sort(counts)[-4:].sum() < 0.8 * counts.sum()
    if not is_spread or len(np.unique(sample)) < 16 or np.median(_rim(sample)):
        return None
    for noise in 0, high / 12:  # JPEG leaves faint ripples around it
        inside = fill_holes(abs(values) > noise)
        if np.median(abs(values[edge(inside)])) > np.median(abs(values[inside])) / 3:
            return inside
    return None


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
