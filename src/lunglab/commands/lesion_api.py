"""`lunglab.find_lesions` and `lunglab.outline_lesion`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np

from lunglab.ct.anatomy import is_phantom, may_be_radiograph
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.outline import Outline
from lunglab.ct.inference.upright import Upright
from lunglab.images.ct import RefusedError, read_ct
from lunglab.images.reading import PillowImage, read_picture
from lunglab.images.scan import NO_SPACING, Scan
from lunglab.runtime import cores

Source = str | os.PathLike | np.ndarray | PillowImage | Scan


def find_lesions(
    array: Source,
    *,
    spacing: Sequence[float] | None = None,
    min_score: float | None = None,
    model: str | Path | None = None,
) -> list[Outline]:
    """Find, outline, measure and rate the lung lesions in a CT slice or scan.

    Args:
        array: a file or a folder of DICOM slices, which reads as (slice, row, column); a PIL
            image; or a 2-D or 3-D array of HU, or of grey values on any scale. An array's slices
            are taken along the axis whose spacing, or else whose length, stands out.
        spacing: millimetres, in the order of the axes. It overrides a file's own.
        min_score: list every candidate down to this score, as for a FROC curve. By default, the
            model's own threshold.
        model: a study's work folder, in place of the packaged models.

    Returns:
        An `Outline` for each lesion, best first; an empty list if there is none.

    Raises:
        ValueError: with the cause, if the input cannot be read or is a radiograph.

    Example:
        >>> for lesion in lunglab.find_lesions("series/"):
        ...     print(lesion.point, lesion.diameter, lesion.malignancy, lesion.status)
    """
    scan = _read(array, spacing)
    if isinstance(array, np.ndarray):  # the outlines read it later, when it may have been reused
        scan = replace(scan, pixels=scan.pixels.copy())
    models = LesionModels.load(model)
    return models.find(accepted(scan, models), min_score, cores())


def outline_lesion(
    array: Source,
    point: Sequence[float],
    *,
    spacing: Sequence[float] | None = None,
    model: str | Path | None = None,
) -> Outline:
    """Outline, measure and rate the lesion that holds `array[point]`.

    Args:
        array, spacing, model: as for `find_lesions`.
        point: indices from 0, in the order of the axes: (slice, row, column) for a path.

    Returns:
        An `Outline`. Its status is "review" if the point seems to be on something else.

    Raises:
        ValueError: if the point is outside the array, or nothing at all stands out there.

    Example:
        >>> lesion = lunglab.outline_lesion("series/", (6, 367, 316))
        >>> lesion.mask.shape, lesion.status
        ((14, 512, 512), 'accepted')
    """
    scan, models = _read(array, spacing), LesionModels.load(model)
    # The caller may reuse the array. A slice is cheap to copy, and a volume cheaper to measure.
    if scan.pixels.ndim == 2:
        return models.outline(accepted(replace(scan, pixels=scan.pixels.copy()), models), point)
    return models.outline(accepted(scan, models), point).measured()


def _read(source: Source, spacing: Sequence[float] | None) -> Scan:
    if isinstance(source, str | os.PathLike):
        source = read_ct(source)
        if spacing is None and not source.spacing and source.spacing_note != NO_SPACING:
            warn(f"Sizes are in pixels: {source.spacing_note}. Give `spacing=`.", stacklevel=3)
    elif not isinstance(source, Scan) and _is_picture(source, spacing):
        source = read_picture(source)
    scan = source if isinstance(source, Scan) else Scan(np.asarray(source))
    return scan if spacing is None else replace(scan, spacing=tuple(np.ravel(spacing).tolist()))


def _is_picture(source: np.ndarray | PillowImage, spacing: Any) -> bool:
    """Three or four bytes for each pixel are its colour, unless a spacing makes them slices."""
    if not isinstance(source, np.ndarray):
        return isinstance(source, PillowImage)
    return source.dtype == np.uint8 and source.shape[2:] in [(3,), (4,)] and np.size(spacing) != 3


def accepted(scan: Scan, models: LesionModels) -> Upright:
    """The scan, turned for the models. Raises `RefusedError` if they must not be given it."""
    upright = Upright(scan)
    plane = upright.volume[len(upright.volume) // 2]
    if len(upright.volume) == 1 and scan.modality != "CT" and may_be_radiograph(plane):
        from lunglab.xray.inference.api import segment

        if segment(plane).status != "refused":
            raise RefusedError("It is a chest radiograph, not a CT scan. Use `lunglab segment`.")
    if models.synthetic and not is_phantom(plane):
        raise RefusedError("This model was trained on synthetic phantoms, and this is a real scan.")
    return upright
