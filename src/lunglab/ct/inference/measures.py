"""The measures that radiologists report of a lesion."""

import cv2
import numpy as np

from lunglab.ct.anatomy import LUNG_LIMIT
from lunglab.images.masks import depth

_SOLID = -300  # HU


def axes(mask: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """A section's long axis, and its greatest width at right angles to that.

    `mask` is (row, column), and `sizes` are its pixel's sides in the unit of the result.
    """
    pixels = cv2.findNonZero(np.ascontiguousarray(mask).view(np.uint8))
    corners = cv2.convexHull(pixels).reshape(-1, 2) * sizes[::-1]
    chords = (corners[:, None] - corners).reshape(-1, 2)
    chord, pixel = chords[np.square(chords).sum(1).argmax()], sizes.mean()
    length = np.hypot(*chord)
    x, y = chord / length if length else (1, 0)
    along, across = (pixels.reshape(-1, 2) * sizes[::-1] @ [[x, -y], [y, x]]).T
    strips = np.rint((along - along.min()) / pixel).astype(int)
    low, high = np.full((2, strips.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, strips, across)
    np.maximum.at(high, strips, across)
    # Between pixel centres, plus the half pixel at either end.
    return float(length + pixel), float((high - low).max() + pixel)


def texture(plane: np.ndarray, mask: np.ndarray) -> str:
    """Solid, part-solid or ground-glass, from the HU of a section without its blurred rim."""
    inward = depth(mask)
    core = plane[inward >= 0.5 * inward.max()]
    solid = np.mean(core > _SOLID)
    return "solid" if solid >= 0.5 else "part-solid" if solid > 0.05 else "ground-glass"


def side(plane: np.ndarray, column: int) -> str:
    """The patient's "right" or "left", on a slice in HU as radiologists view it."""
    tissue = (plane > LUNG_LIMIT).sum(0).cumsum()
    return "right" if tissue[column] < tissue[-1] / 2 else "left"
