"""Outlining without learning: the paper's three stages, and scikit-image's two contours.

Each takes a window on a scale of 0..255 with the click at its middle, and returns a mask.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from lunglab.ct import level_set
from lunglab.ct.paper import fuzzy
from lunglab.ct.window import Window
from lunglab.images.grey import window as grey_window
from lunglab.images.masks import under


def patch_at(plane: np.ndarray, point: tuple[int, int], side: int) -> np.ndarray:
    patch = Window(point, (side, side)).cut(plane)
    return 255 * grey_window(patch, patch.min(), patch.max()).astype(float)


def fcm(patch: np.ndarray, clusters: int) -> np.ndarray:
    return _clicked(_membership(fuzzy.fcm(patch, clusters)) >= 0.5)


def spatial_fcm(patch: np.ndarray, clusters: int) -> np.ndarray:
    return _clicked(spatial_membership(patch, clusters) >= 0.5)


def paper(patch: np.ndarray, clusters: int, rule: str) -> np.ndarray:
    return _clicked(evolution(patch, clusters, rule)[-1])


def chan_vese(patch: np.ndarray, mu: float) -> np.ndarray:
    from skimage import segmentation

    start = _seed(patch) - 0.5
    found = segmentation.chan_vese(patch, mu, max_num_iter=200, init_level_set=start)
    return _clicked(found == found[_middle(patch)])


def geodesic(patch: np.ndarray, threshold: float, steps: int) -> np.ndarray:
    from skimage import segmentation

    edges = segmentation.inverse_gaussian_gradient(patch / 255, sigma=1)
    contour = segmentation.morphological_geodesic_active_contour(
        edges, steps, _seed(patch), threshold=threshold, balloon=1
    )
    return _clicked(contour > 0)


def spatial_membership(patch: np.ndarray, clusters: int) -> np.ndarray:
    return _membership(fuzzy.spatial_fcm(fuzzy.denoise(patch), clusters))


def evolution(patch: np.ndarray, clusters: int, rule: str) -> list[np.ndarray]:
    """The paper's contour at its start and at every tenth step."""
    membership = spatial_membership(patch, clusters)
    region = _clicked(membership >= 0.5)
    surface, forces = level_set.initial_surface(region), level_set.Forces.from_region(region, rule)
    surfaces = level_set.evolve(surface, membership, level_set.edge_indicator(patch), forces)
    return [region, *level_set.settle(surfaces)]


METHODS: dict[str, Callable[..., np.ndarray]] = {
    method.__name__: method for method in (fcm, spatial_fcm, paper, chan_vese, geodesic)
}
_CHOICES: dict[str, dict[str, list]] = {
    "fcm": {"clusters": [2, 3]},
    "spatial_fcm": {"clusters": [2, 3]},
    "paper": {"clusters": [2, 3], "rule": ["paper", "code"]},
    "chan_vese": {"mu": [0.05, 0.25]},
    "geodesic": {"threshold": [0.3, 0.45], "steps": [8, 20]},
}


def choices(method: str) -> list[dict]:
    """The settings among which development patients choose, the window's side included."""
    grid = {"side": [32, 48, 64], **_CHOICES[method]}
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _middle(patch: np.ndarray) -> tuple[int, int]:
    return patch.shape[-2] // 2, patch.shape[-1] // 2


def _membership(memberships: np.ndarray) -> np.ndarray:
    """That of the cluster under the click."""
    return memberships[memberships[:, *_middle(memberships)].argmax()]


def _clicked(mask: np.ndarray) -> np.ndarray:
    return under(mask, _middle(mask))


def _seed(patch: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(patch.shape) - len(patch) // 2
    return np.hypot(rows, columns) <= 2.5
