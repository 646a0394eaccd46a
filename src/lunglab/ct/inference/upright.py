"""A scan turned as radiologists view it, so that its file's order of axes changes no result."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lunglab.ct.anatomy import assumed_pixel, is_hounsfield
from lunglab.images.orientation import Orientation
from lunglab.images.scan import Scan

Index = tuple[int, ...]


class Upright:
    """`volume` is a view of the pixels as (slice, row, column); a picture is one slice.

    `sizes` are the voxel's sides in mm, or ones if the scan has no spacing. `likely_sizes` are
    what the networks assume.
    """

    def __init__(self, scan: Scan) -> None:
        pixels = scan.pixels
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif" or not pixels.size:
            raise ValueError(f"A scan is 2-D or 3-D numbers, not {pixels.dtype} {pixels.shape}.")
        self.scan, self._turn, sizes = scan, scan.orientation, _checked_spacing(scan)
        if pixels.ndim == 3 and not scan.axes:
            axis = _slice_axis(pixels.shape, sizes)
            self._turn = Orientation((axis, *(other for other in range(3) if other != axis)))
        self.volume = self.view(pixels)
        self.sizes = np.array((1.0, *self._turn.permute(sizes))[-3:])
        pixel = assumed_pixel(self.volume.shape)
        self.has_scale = bool(scan.spacing and 0.1 <= self.sizes[2] <= 5)  # as CT's pixels are
        self.likely_sizes = self.sizes if self.has_scale else np.array([2.5, pixel, pixel])

    @cached_property
    def in_hounsfield(self) -> bool:
        return is_hounsfield(self.volume)

    def index(self, point: Sequence[float]) -> Index:
        """The place in `volume` of `scan.pixels[point]`."""
        shape = self.scan.pixels.shape
        try:
            indices = tuple(round(float(value)) for value in point)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("The point must be a sequence of numbers.") from None
        if len(indices) != len(shape):
            raise ValueError(f"The point needs {len(shape)} coordinates, and has {len(indices)}.")
        if not all(0 <= index < length for index, length in zip(indices, shape, strict=True)):
            raise ValueError(f"The point {indices} is outside the array, of shape {shape}.")
        return (0, *self._turn.apply_index(indices, shape))[-3:]

    def point(self, index: Sequence[int]) -> Index:
        """The place in `scan.pixels` of `volume[index]`."""
        axes = self.scan.pixels.ndim
        return tuple(map(int, self._turn.undo_index(index[-axes:], self.volume.shape[-axes:])))

    def view(self, array: np.ndarray) -> np.ndarray:
        """An array shaped like `scan.pixels`, turned like `volume`. It is a view."""
        return np.array(self._turn.apply(array), ndmin=3, copy=None)


def _checked_spacing(scan: Scan) -> list[float]:
    axes = scan.pixels.ndim
    try:
        sizes = [1.0] * axes if scan.spacing is None else [float(size) for size in scan.spacing]
    except (TypeError, ValueError):
        raise ValueError("The spacing must be a sequence of numbers.") from None
    if len(sizes) != axes or not 0 < max(sizes) <= 100 * np.min(sizes) < np.inf:
        raise ValueError(f"The spacing needs {axes} positive numbers of like size: {sizes}.")
    return sizes


def _slice_axis(shape: tuple[int, ...], sizes: list[float]) -> int:
    """The axis whose spacing, or else whose length, stands out."""
    for values in np.round(sizes, 3).tolist(), list(shape):
        if len(set(values)) == 2:
            return min(range(3), key=lambda axis: values.count(values[axis]))
    return int(np.argmax(sizes) if len(set(sizes)) > 1 else np.argmin(shape))
