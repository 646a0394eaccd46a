"""The features from which our slice classifier and its controls are fitted."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lunglab.ct.slices import blanked_view, lung_view, sharp_view
from lunglab.probe import pooled_features
from lunglab.schedule import Backbone

_VIEWS: dict[str, list[Callable]] = {
    "lungs": [lung_view, partial(lung_view, mirrored=True)],
    "sharp": [sharp_view],
    "blanked": [blanked_view],
}


def slice_features(backbone: Backbone, images: np.ndarray, view: str) -> np.ndarray:
    """Pooled features of the disguised `lungs`, of them left `sharp`, or of all else."""
    copies = [pooled_features(backbone, list(map(show, images))) for show in _VIEWS[view]]
    return np.mean(copies, 0)
