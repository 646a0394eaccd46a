"""`lunglab.outline_lesion`: from one click to a mask and its size."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from lunglab.ct.inference.tracer import Tracer
from lunglab.runtime import Session, model_file


@dataclass(frozen=True)
class Outline:
    """`mask` has the array's shape. Sizes are in millimetres with a spacing, else in pixels."""

    mask: np.ndarray = field(repr=False)
    diameter: float  # the longest, on any slice
    size: float  # the area, or in 3-D the volume
    slices: list[tuple[np.ndarray, np.ndarray]] = field(repr=False)  # windows and their masks

    def _repr_html_(self) -> str:
        from lunglab.report.pictures import Gallery, outlined

        tiles = [(outlined(patch, mask), "") for patch, mask in self.slices]
        return Gallery(tiles, f"Diameter {self.diameter:.1f}, size {self.size:.0f}")._repr_html_()


def outline_lesion(
    array: np.ndarray, point: Sequence[int], *, spacing: Sequence[float] | None = None
) -> Outline:
    """Outline the lesion that holds `array[point]`, in a CT slice or volume.

    Values may be HU or grey of any type and scale. `spacing` is in millimetres, in the order
    of the axes. Slices are taken along the axis whose spacing, or else length, stands out.
    Raises ValueError if the point is outside the array or on nothing.
    """
    return outline(packaged_prior(), array, point, spacing)


@cache
def packaged_prior() -> Session:
    return Session(model_file(None, "lesion.onnx").read_bytes())


def outline(
    prior: Session,
    array: np.ndarray,
    point: Sequence[int],
    spacing: Sequence[float] | None = None,
    *,
    steps: int = 3,
    axis: int | None = None,
) -> Outline:
    """`outline_lesion` with any prior. With no level-set `steps`, the prior's own answer."""
    array = np.asarray(array)
    point, sizes = _checked(array, point, spacing)
    mask = np.zeros(array.shape, bool)
    if array.ndim == 2:
        volume, planes, start = array[None], mask[None], 0
    else:
        axis = _slice_axis(array.shape, sizes) if axis is None else axis
        volume, planes = np.moveaxis(array, axis, 0), np.moveaxis(mask, axis, 0)
        start = point.pop(axis)
    thickness = sizes.pop(axis) if array.ndim == 3 and axis is not None else 1

    tracer = Tracer(prior, sizes, steps)
    found = {start: tracer.from_click(volume[start], (point[0], point[1]))}
    # In either direction, a lesion is taken to end within one and a half diameters.
    reach = int(1.5 * _diameter(found[start][1], sizes) / thickness) + 1
    for direction in (-1, 1) if len(volume) > 1 else ():
        found |= tracer.follow(volume, start, found[start], direction, reach)
    for index, (window, patch) in found.items():
        window.paste(patch, planes[index])
    patches = [patch for _, patch in found.values()]
    return Outline(
        mask,
        max(_diameter(patch, sizes) for patch in patches),
        float(sum(map(np.count_nonzero, patches)) * thickness * sizes[0] * sizes[1]),
        [(found[index][0].cut(volume[index]), found[index][1]) for index in sorted(found)],
    )


def _diameter(mask: np.ndarray, sizes: list[float]) -> float:
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))).reshape(-1, 2) * sizes[::-1]
    # Between pixel centres, plus the half pixel at either end.
    return float(np.linalg.norm(corners[:, None] - corners, axis=2).max() + np.mean(sizes))


def _slice_axis(shape: tuple[int, ...], sizes: list[float]) -> int:
    for values in np.round(sizes, 3).tolist(), list(shape):
        if len(set(values)) == 2:
            return min(range(3), key=lambda axis: values.count(values[axis]))
    return int(np.argmax(sizes) if len(set(sizes)) > 1 else np.argmin(shape))


def _checked(
    array: np.ndarray, point: Sequence[int], spacing: Sequence[float] | None
) -> tuple[list[int], list[float]]:
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise ValueError(f"The array must be 2-D or 3-D numbers, not {array.dtype} {array.shape}.")
    try:
        indices = [operator.index(round(value)) for value in point]
        sizes = [1.0] * array.ndim if spacing is None else [float(size) for size in spacing]
    except (TypeError, ValueError, OverflowError):
        raise ValueError("The point and the spacing must be sequences of numbers.") from None
    if len(indices) != array.ndim:
        raise ValueError(f"The point needs {array.ndim} coordinates, and has {len(indices)}.")
    if not all(0 <= index < length for index, length in zip(indices, array.shape, strict=True)):
        raise ValueError(
            f"The point {tuple(indices)} is outside the array, of shape {array.shape}."
        )
    if len(sizes) != array.ndim or not 0 < max(sizes) <= 100 * np.min(sizes) < np.inf:
        raise ValueError(
            f"The spacing needs {array.ndim} positive numbers of like size, not {spacing}."
        )
    return indices, sizes
