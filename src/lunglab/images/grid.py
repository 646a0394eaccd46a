"""The one description of where a file's voxels lie in the patient."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from lunglab.images.orientation import axis_names

MAX_PIXELS = 100_000_000  # in one picture; the largest chest films have 20 million
MAX_VOXELS = 1_000_000_000  # 512 x 512 x 3,800


@dataclass(frozen=True, eq=False)
class Grid:
    """A file's voxels by its own i, j and k. Its array is (k, j, i), less an axis of length 1."""

    size: tuple[int, ...]  # along i, j and k
    affine: np.ndarray  # 4 x 4, from (i, j, k, 1) to DICOM's patient coordinates (LPS, in mm)
    dimensions: int = 3  # 2 where the file has no k at all

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or not np.linalg.det(self.affine[:3, :3]):
            raise ValueError("the spacing or the directions in its header are not valid")

    @classmethod
    def at_origin(cls, shape: tuple[int, ...], spacing: tuple[float, ...] | None = None) -> Self:
        """Where ITK and 3D Slicer put an array that has no place of its own."""
        affine = np.diag([*(spacing or ())[::-1], 1.0, 1, 1, 1][:4])
        return cls((*shape[::-1], 1)[:3], affine, len(shape))

    @property
    def file_axes(self) -> list[int]:
        """Which of i, j and k (0, 1, 2) each axis of the array is."""
        axes = [2, 1, 0]
        if 1 in self.size:
            del axes[self.size[::-1].index(1)]
        return axes

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.size[axis] for axis in self.file_axes)

    @property
    def steps(self) -> np.ndarray:
        """A step along each axis of the array, as columns of x, y and z."""
        return self.affine[:3, self.file_axes]

    @property
    def axes(self) -> str:
        return axis_names(self.steps)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres along each axis of the array, whose product is a voxel's true size.

        Under a gantry tilt, the table moves further than the slices are apart.
        """
        lengths = np.linalg.norm(self.steps, axis=0)
        if len(lengths) == 3:
            upright = abs(np.linalg.det(self.steps / lengths))
            lengths[self.axes.replace("F", "H").index("H")] *= upright
        return tuple(lengths.round(7).tolist())

    @property
    def tilt(self) -> float:
        """Degrees by which the axes depart from right angles."""
        unit = self.steps / np.linalg.norm(self.steps, axis=0)
        return math.degrees(math.asin(min(1, abs(np.triu(unit.T @ unit, 1)).max())))

    @property
    def untilted(self) -> Self:
        """As ITK reads a tilted series: k is turned square to the slices, and keeps its length."""
        affine = self.affine.copy()
        normal, step = np.cross(affine[:3, 0], affine[:3, 1]), affine[:3, 2]
        step[:] = normal * np.sign(normal @ step) * np.linalg.norm(step) / np.linalg.norm(normal)
        return replace(self, affine=affine)

    @property
    def zero_corner(self) -> tuple[int, ...] | None:
        """The corner of the array at (0, 0, 0) mm, where writers put one if told no position."""
        corners = product(*((0, length - 1) for length in self.shape))
        return next((c for c in corners if abs(self.position(c)).max() < 1e-3), None)

    @property
    def is_default(self) -> bool:
        return self.zero_corner is not None and np.allclose(self.spacing, 1, atol=1e-5)

    def position(self, index: tuple[float, ...]) -> np.ndarray:
        return self.steps @ index + self.affine[:3, 3]

    def locate(self, position: np.ndarray) -> np.ndarray:
        """The i, j and k of a position, as fractions."""
        return np.linalg.solve(self.affine[:3, :3], position - self.affine[:3, 3])

    def holds(self, ijk: np.ndarray) -> bool:
        return bool(np.all((np.rint(ijk) >= 0) & (np.rint(ijk) < self.size)))


def require_within_limits(shape: tuple[int, ...], *, flat: bool = False) -> None:
    """Refuse a huge image, or with `flat` a volume, before any pixel is decoded."""
    if math.prod(sorted(shape)[-2:]) > MAX_PIXELS or math.prod(shape) > MAX_VOXELS:
        raise ValueError(
            f"it is {' x '.join(map(str, shape))}, past the limit of {MAX_PIXELS:,} pixels in a "
            f"picture or {MAX_VOXELS:,} in a volume"
        )
    if sum(length > 1 for length in shape) > (2 if flat else 3):
        wanted = "one picture" if flat else "a picture or a 3-D volume"
        raise ValueError(f"it is a volume of shape {shape}, not {wanted}")
