"""Summing up a grid of patch features over a region of the picture."""

import numpy as np

from lunglab.images.geometry import resize


def pooled(features: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Four summaries of the features (row, column, channel) in a mask of any size.

    Returns (pooling, channel): the mean, the mean of the upper half, the standard deviation and
    the maximum.
    """
    inside = _patches_in(region, features)
    patches = features[inside]
    return np.stack(
        [patches.mean(0), patches[_upper(inside)].mean(0), patches.std(0), patches.max(0)]
    )


def contributions(features: np.ndarray, region: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(row, column): what each patch adds to `(weights * pooled).sum()`, beyond a typical patch."""
    inside = _patches_in(region, features)
    patches, upper = features[inside] - np.median(features[inside], 0), _upper(inside)
    squares = (patches - patches.mean(0)) ** 2
    highest = np.arange(len(patches))[:, None] == patches.argmax(0)
    shares = (
        patches / len(patches),
        patches * upper[:, None] / upper.sum(),
        squares / (len(patches) * patches.std(0) + 1e-9),
        patches * highest,
    )
    added = np.zeros(inside.shape, np.float32)
    added[inside] = sum(share @ weight for share, weight in zip(shares, weights, strict=True))
    return added


def _patches_in(region: np.ndarray, features: np.ndarray) -> np.ndarray:
    inside = resize(region, features.shape[:2]) > 64
    return inside if inside.any() else ~inside


def _upper(inside: np.ndarray) -> np.ndarray:
    rows = np.nonzero(inside)[0]
    return rows <= np.median(rows)
