"""What every reader returns: pixels with their place in the patient."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lunglab.images import orientation as views
from lunglab.images.grid import Grid
from lunglab.images.orientation import Orientation, same_plane

SCANNER_SIDE = 512  # pixels
NO_SPACING = "the file states no spacing"
DEFAULT_SPACING = "the spacing of 1 at position 0 may be true, or only a writer's default"


@dataclass(frozen=True)
class Scan:
    """A picture (row, column) or a volume (slice, row, column), in its file's own order.

    `Scan(array)` and `Scan(array, spacing)` describe an array that came from no file.
    """

    pixels: np.ndarray = field(repr=False)
    spacing: tuple[float, ...] | None = None  # millimetres, in the order of the axes
    spacing_note: str = NO_SPACING  # where the spacing is from, or why there is none
    stated_grid: Grid | None = field(default=None, repr=False)  # what the header says, if any
    axes: str = ""  # the side that each axis runs to, such as "HPL"; blank if unknown
    modality: str = ""  # DICOM's, such as "CT" or "DX"
    view: str = ""  # DICOM's, such as "AP" or "PA"
    notes: tuple[str, ...] = ()  # sentences on anything unusual in the source
    nifti: Any = field(default=None, repr=False)  # the header, which a mask copies
    frames: tuple = field(default=(), repr=False)  # the DICOM frame of each slice

    @classmethod
    def on_grid(cls, pixels: np.ndarray, grid: Grid, meant: bool = False, **details: Any) -> Self:
        """Voxels (k, j, i) with the spacing and the directions of their header's grid.

        A grid of 1 mm at position 0 counts only if the rest of the header shows it to be `meant`.
        Slices that still have a scanner's 512 pixels were hardly resampled, and stay in doubt.
        """
        pixels = pixels.reshape(grid.shape)
        if grid.is_default and (not meant or grid.size[:2] == (SCANNER_SIDE, SCANNER_SIDE)):
            # A writer's default directions say nothing, but exchanged axes were meant.
            axes = "" if grid.affine.diagonal().round(3).all() else grid.axes
            return cls(pixels, None, DEFAULT_SPACING, grid, axes, **details)
        if grid.tilt > 0.5:
            tilt = (
                f"The slices are tilted by {grid.tilt:.0f} degrees, which the sizes allow for. "
                "A viewer that ignores the tilt shows the scan and its mask equally skewed."
            )
            details["notes"] = (*details.get("notes", ()), tilt)
        return cls(pixels, grid.spacing, "header", grid, grid.axes, **details)

    def with_spacing(self, mm: float) -> Self:
        """With the spacing that a manifest gives a picture, unless that is NaN or 0."""
        applies = mm > 0 and self.pixels.ndim == 2
        return replace(self, spacing=(mm, mm), spacing_note="manifest") if applies else self

    @property
    def grid(self) -> Grid:
        return self.stated_grid or Grid.at_origin(self.pixels.shape, self.spacing)

    @property
    def placed(self) -> bool:
        """Whether the header gives a true position for each voxel."""
        return bool(self.spacing and self.stated_grid and self.axes == self.stated_grid.axes)

    @property
    def orientation(self) -> Orientation:
        """Turns the pixels as radiologists view them; changes nothing if the header is silent.

        A volume becomes axial slices from the feet up, with the front at the top and the
        patient's right on the left. A single slice stays in its plane.
        """
        for view in views.VOLUME, views.AXIAL, views.CORONAL, views.SAGITTAL:
            if same_plane(self.axes, view):
                return Orientation.between(self.axes, view)
        return Orientation(tuple(range(self.pixels.ndim)))

    @property
    def film_orientation(self) -> Orientation | None:
        """Turns a frontal film head up, with the patient's left on the right. None if unknown.

        Most converters call every picture axial, which says nothing about a film.
        """
        return self.orientation if same_plane(self.axes, views.CORONAL) else None

    def file_index(self, index: Sequence[int]) -> tuple[int, ...]:
        """The file's own i, j and k of `pixels[index]`."""
        by_axis = dict(zip(self.grid.file_axes, index, strict=True))
        return tuple(int(by_axis.get(axis, 0)) for axis in range(3))

    def position(self, index: Sequence[float]) -> tuple[float, ...] | None:
        """The patient coordinates (LPS, mm) of `pixels[index]`, if the header gives them."""
        return tuple(self.grid.position(tuple(index)).tolist()) if self.placed else None

    def index_at(self, point: Sequence[float]) -> tuple[int, ...]:
        """The array index of the file's own (i, j, k), or of a single slice's (column, row)."""
        grid = self.grid
        if len(point) == 2 == self.pixels.ndim:
            point = np.insert(np.array(point, float), 3 - sum(grid.file_axes), 0).tolist()
        if len(point) != 3:
            wanted = "X,Y,SLICE in a volume" if self.pixels.ndim == 3 else "X,Y in one picture"
            raise ValueError(f"A point is {wanted}, not {_listed(point)}.")
        ijk = np.array(point, float)
        if grid.holds(ijk):
            return self._index(ijk)
        hints = {
            "It fits as millimetres: give it with --at-mm.": self._holds_mm(ijk),
            "It fits as RAS millimetres: negate X and Y, and give it with --at-mm.": (
                self._holds_mm(ijk * [-1, -1, 1])
            ),
            "It fits if counted from 1.": grid.holds(ijk - 1),
            "It fits in reverse order: the column comes first.": grid.holds(ijk[::-1]),
            "It fits with X and Y exchanged: X is the column.": grid.holds(ijk[[1, 0, 2]]),
            "For millimetres, use --at-mm.": True,
        }
        raise ValueError(
            f"The point {_listed(point)} is outside the image, whose indices run from 0,0,0 to "
            f"{_listed(np.subtract(grid.size, 1))}. {max(hints, key=hints.__getitem__)}"
        )

    def index_at_mm(self, position: Sequence[float]) -> tuple[int, ...]:
        """The array index of a point in DICOM's patient coordinates (LPS, mm)."""
        if not self.placed:
            why = "the file states no position" if self.spacing else self.spacing_note
            raise ValueError(f"A point in millimetres cannot be placed: {why}. Use --at.")
        if len(position) != 3:
            raise ValueError(f"A point in millimetres is X,Y,Z, not {_listed(position)}.")
        grid, xyz = self.grid, np.array(position, float)
        if self._holds_mm(xyz):
            return self._index(grid.locate(xyz))
        hints = {
            "It fits as RAS, which NIfTI viewers show: negate X and Y to get DICOM's LPS.": (
                self._holds_mm(xyz * [-1, -1, 1])
            ),
            "It fits as indices: give it with --at.": grid.holds(xyz),
            "It fits in reverse order: X comes first.": self._holds_mm(xyz[::-1]),
            "It may belong to another scan.": True,
        }
        ends = np.sort([grid.affine[:3, 3], grid.position(tuple(np.subtract(grid.shape, 1)))], 0)
        raise ValueError(
            f"The point {_listed(position)} mm is outside the scan, which runs from "
            f"{' to '.join(map(_listed, ends.round(1)))} mm. {max(hints, key=hints.__getitem__)}"
        )

    def _holds_mm(self, position: np.ndarray) -> bool:
        return self.placed and self.grid.holds(self.grid.locate(position))

    def _index(self, ijk: np.ndarray) -> tuple[int, ...]:
        return tuple(round(float(ijk[axis])) for axis in self.grid.file_axes)


def _listed(numbers: Sequence[float] | np.ndarray) -> str:
    return ",".join(f"{number:g}" for number in numbers)
