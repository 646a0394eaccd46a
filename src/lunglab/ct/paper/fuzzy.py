"""Fuzzy c-means on grey values, plain (scikit-fuzzy) and spatial (Chuang et al. 2006)."""

import cv2
import numpy as np

FUZZIFIER = 2
_WINDOW = (5, 5)


def denoise(image: np.ndarray) -> np.ndarray:
    """The 5x5 adaptive Wiener filter that Li et al. apply before clustering."""
    mean = cv2.blur(image, _WINDOW)
    variance = np.maximum(cv2.blur(image**2, _WINDOW) - mean**2, 1e-9)
    return mean + np.maximum(1 - variance.mean() / variance, 0) * (image - mean)


def fcm(image: np.ndarray, clusters: int, *, tolerance: float = 1e-2) -> np.ndarray:
    """Cluster the grey values of an image (row, column), without regard to where they lie.

    Returns the memberships (cluster, row, column), darkest cluster first. A pixel's sum to 1.
    It stops when they change by less than `tolerance`.
    """
    from skfuzzy.cluster import cmeans

    start = _random_start(clusters, image.size)
    centres, members, *_ = cmeans(
        image.reshape(1, -1), clusters, FUZZIFIER, tolerance, 300, init=start
    )
    return members[centres.ravel().argsort()].reshape(clusters, *image.shape)


def spatial_fcm(
    image: np.ndarray, clusters: int, *, p: float = 1, q: float = 1, tolerance: float = 1e-4
) -> np.ndarray:
    """As `fcm`, but each round weighs a pixel's membership (power `p`) by its neighbours' (`q`).

    It stops when no centre moves by `tolerance` of the image's range.
    """
    members = _random_start(clusters, image.size).reshape(clusters, *image.shape)
    centres, reach = np.full(clusters, np.inf), tolerance * np.ptp(image)
    for turn in range(300):
        weights = members**FUZZIFIER
        previous, centres = centres, (weights * image).sum((1, 2)) / weights.sum((1, 2))
        distances = np.maximum(abs(image - centres[:, None, None]), 1e-12)
        own = _normalised(distances ** (-2 / (FUZZIFIER - 1)))
        members = _normalised(own**p * np.maximum(spatial_term(own), 1e-30) ** q)
        # A random start puts all centres near the mean, where they barely move at first.
        if turn > 5 and abs(centres - previous).max() <= reach:
            break
    return members[centres.argsort()]


def spatial_term(memberships: np.ndarray) -> np.ndarray:
    """h: the memberships (cluster, row, column) averaged over the 5x5 pixels around each."""
    return np.stack([cv2.blur(one, _WINDOW, borderType=cv2.BORDER_CONSTANT) for one in memberships])


def _random_start(clusters: int, pixels: int) -> np.ndarray:
    return _normalised(np.random.default_rng(0).random((clusters, pixels)))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(0)
