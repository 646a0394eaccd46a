"""Windows cut from a slice, and what each of our networks is shown of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from lunglab.ct.anatomy import finite
from lunglab.images.geometry import resize

SIDE = 64
CHANNELS = 5
FINDER_MM, FINDER_STRIDE = 1.0, 2  # its pixel, and how many of them make a pixel of its heat map
RATER_MM, RATER_SIDE = 0.8, 48
_OFFSETS = np.arange(SIDE, dtype=np.float32) - SIDE // 2
_CLICK = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * 4**2))
MIDDLE = np.s_[SIDE // 2 - 3 : SIDE // 2 + 4, SIDE // 2 - 3 : SIDE // 2 + 4]


@dataclass(frozen=True)
class Window:
    """A rectangle of a slice. Work on it costs the same whatever the size of the scan."""

    centre: tuple[int, int]
    shape: tuple[int, int] = (SIDE, SIDE)

    @property
    def corner(self) -> np.ndarray:
        return np.subtract(self.centre, np.floor_divide(self.shape, 2))

    def cut(self, plane: np.ndarray) -> np.ndarray:
        """Its pixels as float32; past the slice's edge, the edge repeats."""
        rows, columns = (
            np.clip(np.arange(start, start + length), 0, limit - 1)
            for start, length, limit in zip(self.corner, self.shape, plane.shape, strict=True)
        )
        near = plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(np.float32)
        return near.take(rows - rows[0], 0).take(columns - columns[0], 1)

    def overlap(self, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """Where it meets a slice of this shape: in the slice, and in the window."""
        start, stop = np.maximum(self.corner, 0), np.minimum(self.corner + self.shape, shape)
        in_window = tuple(map(slice, start - self.corner, stop - self.corner))
        return tuple(map(slice, start, stop)), in_window

    def for_prior(self, plane: np.ndarray, in_hounsfield: bool = False) -> np.ndarray:
        """Its pixels at the outliner's size."""
        # Scanners fill the corners with -2048 or less, which would pass for the lung's grey.
        patch = finite(self.cut(plane)) if in_hounsfield else self.cut(plane)
        if not np.isfinite(patch).all():
            raise ValueError("The image holds NaN or infinite values near the point.")
        return patch if self.shape == (SIDE, SIDE) else resize(patch, (SIDE, SIDE))


def disc(shape: tuple[int, ...], centre: Iterable[float], radius: float) -> np.ndarray:
    """A mask of the pixels within `radius` of `centre` (row, column)."""
    (row, column), (rows, columns) = centre, np.ogrid[: shape[0], : shape[1]]
    return np.hypot(rows - row, columns - column) <= radius


def levels(patch: np.ndarray) -> tuple[float, float, float]:
    """The grey values of lung, of the lesion and of the densest tissue, in any unit."""
    ranked, middle = np.sort(patch, axis=None), np.sort(patch[MIDDLE], axis=None)
    lung, densest = float(ranked[len(ranked) // 25]), float(ranked[-8])
    return lung, max(float(middle[-5]), lung + 0.1 * (densest - lung)), densest


def prior_input(
    patch: np.ndarray,
    grey: tuple[float, float, float],
    neighbour: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The patch on two scales, and a prompt: the click, or the next slice with its outline."""
    lung, lesion, densest = grey

    def scaled(values: np.ndarray, top: float) -> np.ndarray:
        return np.clip((values - lung) / ((top - lung) or 1), -0.2, 2) - 0.5

    planes = np.zeros((CHANNELS, SIDE, SIDE), np.float32)
    planes[0], planes[1] = scaled(patch, lesion), scaled(patch, densest)
    if neighbour is None:
        planes[2] = _CLICK
    else:
        planes[3], planes[4] = scaled(neighbour[0], lesion), neighbour[1]
    return planes


def finder_input(planes: np.ndarray) -> np.ndarray:
    """Slices in HU at `FINDER_MM` a pixel, (count, row, column), as the finder's one channel."""
    return ((np.clip(planes, -1000, 400) + 400) / 500).astype(np.float32)[:, None]


def rater_input(patches: np.ndarray) -> np.ndarray:
    """Patches in HU, (count, row, column), in a lung, a soft-tissue and a bone window."""
    windows = np.array([[-1000, 200], [-200, 250], [100, 1000]], np.float32)
    low, high = windows.T[..., None, None]
    return (2 * np.clip((patches[:, None] - low) / (high - low), 0, 1) - 1).astype(np.float32)


def resampled(plane: np.ndarray, centre: np.ndarray, axes: np.ndarray, side: int) -> np.ndarray:
    """A square patch whose middle pixel is `centre` (row, column), as float32.

    The columns of the 2 x 2 `axes` are the steps in the plane that go one pixel down and one
    pixel across the patch. Past the plane's edge, the edge repeats.
    """
    reach = np.abs(axes).sum(1) * side / 2 + 3
    start = np.clip(centre - reach, 0, np.subtract(plane.shape, 1)).astype(int)
    stop = np.maximum(centre + reach, start + 1).astype(int)
    near: np.ndarray = plane[start[0] : stop[0], start[1] : stop[1]].astype(np.float32)
    if (step := np.linalg.norm(axes, axis=1).min()) > 1.5:
        near = cv2.GaussianBlur(near, (0, 0), 0.35 * step)
    matrix = np.column_stack([axes[::-1, ::-1], (centre - start - axes.sum(1) * (side // 2))[::-1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(near, matrix, (side, side), None, flags, cv2.BORDER_REPLICATE)
