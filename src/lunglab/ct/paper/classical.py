"""Outlining without learning: the paper's three stages, and scikit-image's two contours.

Each takes a window on a scale of 0..255 with the click at its middle, and returns a mask.
"""

from collections.abc import Callable

import numpy as np

from lunglab.ct import level_set
from lunglab.ct.paper import fuzzy
from lunglab.ct.window import Window, disc
from lunglab.images.grey import window as grey_window
from lunglab.images.masks import under


def patch_at(plane: np.ndarray, point: tuple[int, int], side: int) -> np.ndarray:
    """The window of `side` pixels around a (row, column), stretched to a scale of 0..255."""
    patch = Window(point, (side, side)).cut(plane)
    return 255 * grey_window(patch, patch.min(), patch.max()).astype(float)


def fcm(patch: np.ndarray, clusters: int) -> np.ndarray:
    """The piece under the click of the click's cluster, by plain fuzzy c-means."""
    return _clicked(_membership(fuzzy.fcm(patch, clusters)) >= 0.5)


def spatial_fcm(patch: np.ndarray, clusters: int) -> np.ndarray:
    """The same after denoising and with the spatial term: the paper's starting contour."""
    return _clicked(spatial_membership(patch, clusters) >= 0.5)


def paper(patch: np.ndarray, clusters: int, rule: str) -> np.ndarray:
    """The paper's whole method. `rule` sets the forces: see `level_set.Forces.from_region`."""
    membership = spatial_membership(patch, clusters)
    region = _clicked(membership >= 0.5)
    surface, forces = level_set.initial_surface(region), level_set.Forces.from_region(region, rule)
    surfaces = level_set.evolve(surface, membership, level_set.edge_indicator(patch), forces)
    return _clicked(level_set.settle(surfaces)[-1])


def chan_vese(patch: np.ndarray, mu: float) -> np.ndarray:
    """The split into two even greys that grows from the click. A larger `mu` is smoother."""
    from skimage import segmentation

    start = _seed(patch) - 0.5
    found = segmentation.chan_vese(patch, mu, max_num_iter=200, init_level_set=start)
    return _clicked(found == found[_middle(patch)])


def geodesic(patch: np.ndarray, threshold: float, steps: int) -> np.ndarray:
    """A balloon that swells a pixel a step, wherever the edge indicator is above `threshold`."""
    from skimage import segmentation

    edges = segmentation.inverse_gaussian_gradient(patch / 255, sigma=1)
    contour = segmentation.morphological_geodesic_active_contour(
        edges, steps, _seed(patch), threshold=threshold, balloon=1
    )
    return _clicked(contour > 0)


def spatial_membership(patch: np.ndarray, clusters: int) -> np.ndarray:
    """R: each pixel's membership, from 0 to 1, of the spatial cluster under the click."""
    return _membership(fuzzy.spatial_fcm(fuzzy.denoise(patch), clusters))


METHODS: dict[str, Callable[..., np.ndarray]] = {
    method.__name__: method for method in (fcm, spatial_fcm, paper, chan_vese, geodesic)
}
_SIDES = [8, 12, 16, 24, 32, 48, 64]  # of the window, in pixels
_CLUSTERING: dict[str, list] = {"side": _SIDES, "clusters": [2, 3, 4]}
# The values among which development patients choose.
GRIDS: dict[str, dict[str, list]] = {
    "fcm": _CLUSTERING,
    "spatial_fcm": _CLUSTERING,
    "paper": _CLUSTERING | {"rule": ["paper", "code"]},
    "chan_vese": {"side": _SIDES, "mu": [0, 0.01, 0.05, 0.25, 0.5, 1]},
    "geodesic": {
        "side": [16, 32, 64, 96, 128, 192],  # it mainly sets the contrast of the edges
        "threshold": [0, 0.1, 0.2, 0.3, 0.45, 0.6],
        "steps": [2, 4, 6, 8, 12, 20, 40],  # even: scikit-image alternates two smoothings for ever
    },
}


def outline(
    method: str, plane: np.ndarray, click: tuple[int, int], side: int, **setting: object
) -> np.ndarray:
    """The mask that one of the `METHODS` draws on a whole slice.

    Args:
        method: Its name.
        plane: The slice (row, column), in any unit.
        click: A (row, column) inside the lesion.
        side: The window in which the method works, in pixels.
        setting: The method's own arguments, as in `GRIDS`.
    """
    mask = METHODS[method](patch_at(plane, click, side), **setting)
    in_plane, in_window = Window(click, (side, side)).overlap(plane.shape)
    whole = np.zeros(plane.shape, bool)
    whole[in_plane] = mask[in_window]
    return whole


def _middle(patch: np.ndarray) -> tuple[int, int]:
    return patch.shape[-2] // 2, patch.shape[-1] // 2


def _membership(memberships: np.ndarray) -> np.ndarray:
    """That of the cluster under the click."""
    return memberships[memberships[:, *_middle(memberships)].argmax()]


def _clicked(mask: np.ndarray) -> np.ndarray:
    return under(mask, _middle(mask))


def _seed(patch: np.ndarray) -> np.ndarray:
    return disc(patch.shape, _middle(patch), 2.5)
