"""Reading a film, a scan or a mask from a file of any format, an array or a Pillow image."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

import numpy as np

from lunglab.images import labels
from lunglab.images.formats import IMPORTING, ITK, NIFTI, is_dicom, reading
from lunglab.images.grey import MOST_CHANNELS, Blend, as_grey, as_numbers, luminance
from lunglab.images.grid import require_within_limits
from lunglab.images.pictures import read_plain
from lunglab.images.placing import place
from lunglab.images.scan import Scan
from lunglab.images.spacing import film_spacing, unless_shrunk

if TYPE_CHECKING:
    from PIL.Image import Image


@runtime_checkable
class PillowImage(Protocol):
    """Known by a method of its own, so that Pillow need not be loaded to ask."""

    def getbands(self) -> tuple[str, ...]: ...


Source = str | os.PathLike | np.ndarray | PillowImage


def read_scan(path: str | os.PathLike, *, flat: bool = False) -> Scan:
    """Read a picture or a volume as it is displayed: dense tissue bright, CT in HU.

    A folder is read as one DICOM series. With `flat`, a volume is refused from its header.
    Raises ValueError, with the file's name and the cause.
    """
    if (path := Path(os.path.expanduser(path))).is_dir() and not flat:
        from lunglab.images.ct import read_ct

        return read_ct(path)
    with reading(path, must_be_file=True):
        scan = _read_file(path, flat, luminance)
        scan = scan if scan.frames else unless_shrunk(scan)  # DICOM's reader knows the field
        return replace(scan, pixels=as_numbers(scan.pixels)) if scan.pixels.ndim == 2 else scan


def read_picture(source: Source) -> Scan:
    """One film, from a file, an array (which is copied) or a Pillow image.

    Its `spacing` is None unless the stated one could be a chest film's.
    """
    if hasattr(source, "getbands"):  # so that Pillow need not be loaded to ask
        from lunglab.images.pillow import grey_of

        source = grey_of(cast("Image", source))
    if not isinstance(source, str | os.PathLike):
        pixels = as_grey(source)
        require_within_limits(pixels.shape)
        return Scan(pixels.astype(pixels.dtype.newbyteorder("="), order="C"))
    scan = read_scan(source, flat=True)
    if scan.frames or not scan.spacing:
        return scan
    spacing, note = film_spacing(scan.pixels.shape, {scan.spacing_note: scan.spacing})
    return replace(scan, spacing=spacing, spacing_note=note, stated_grid=scan.grid)


def read_mask(*sources: Source, on: Scan | None = None, heart: bool = False) -> np.ndarray:
    """One bool mask from one or more files, arrays or Pillow images, such as a file per lung.

    A mask may be labels, colours, alpha, probabilities, logits, a map per class, or DICOM SEG.
    Given its image as `on`, it is placed there by its own header, and has that image's shape.
    Of a mask that holds both lungs and heart, the lungs are taken, or with `heart` the heart.
    """
    masks = [_read_mask(source, on, heart) for source in sources]
    parts = [place(mask, on) if on else mask.pixels for mask in masks]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("The files of one mask differ in size.")
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.logical_or.reduce(parts)


def _read_file(path: Path, flat: bool, blend: Blend) -> Scan:
    if path.name.lower().endswith(NIFTI):
        with IMPORTING:
            from lunglab.images.nifti import read_nifti
        return read_nifti(path, flat, blend)
    if path.name.lower().endswith(ITK):
        with IMPORTING:
            from lunglab.images.itk import read_itk
        return read_itk(path, flat, blend)
    if is_dicom(path):
        with IMPORTING:
            from lunglab.images.dicom import read_dicom
        return read_dicom(path, flat, blend)
    return read_plain(path)


def _read_mask(source: Source, on: Scan | None, heart: bool) -> Scan:
    in_ct = on is not None and (on.modality == "CT" or on.pixels.ndim == 3)
    dimensions = on.pixels.ndim if on else None
    if hasattr(source, "getbands"):
        from lunglab.images.pillow import values_of

        source = values_of(cast("Image", source))
    if isinstance(source, str | os.PathLike):
        with reading(path := Path(os.path.expanduser(source)), must_be_file=True):
            subject = "heart" if heart else "lesions" if in_ct else "lungs"
            mask = _read_mask_file(path, dimensions, subject)
    else:
        mask = Scan(_labels(source, dimensions or 2))
    label = None if in_ct else labels.heart_label(mask.pixels)
    if label is None:
        return replace(mask, pixels=mask.pixels.astype(bool, copy=False))
    is_heart = mask.pixels == label
    return replace(mask, pixels=is_heart if heart else (mask.pixels > 0) & ~is_heart)


def _read_mask_file(path: Path, dimensions: int | None, subject: str) -> Scan:
    if path.name.lower().endswith(NIFTI + ITK):
        mask = _read_file(path, False, labels.from_channels)
        # A few slices with no position of their own, on one picture, are a map for each class.
        layers = mask.pixels.ndim == 3 and min(mask.pixels.shape) <= MOST_CHANNELS
        if dimensions == 2 and layers and mask.grid.zero_corner is not None:
            values = _labels(mask.pixels, 2)
            if values.shape != mask.pixels.shape[1:]:
                return Scan(values)
            return Scan.on_grid(values, replace(mask.grid, size=(*values.shape[::-1], 1)))
        return replace(mask, pixels=labels.from_values(as_numbers(mask.pixels)))
    if path.suffix.lower() == ".npy":
        values = np.load(path)
        return Scan(_labels(values, dimensions or min(values.ndim, 3)))
    if is_dicom(path):
        with IMPORTING:
            from lunglab.images.dicom_masks import read_dicom_mask
        return read_dicom_mask(path, subject)
    from lunglab.images.pillow import read_values

    return Scan(_labels(read_values(path), 2))


def _labels(array: object, dimensions: int) -> np.ndarray:
    """An array that has these dimensions, and may have channels before or after them."""
    values = as_numbers(array)
    given, values = values.shape, values.squeeze() if values.ndim > dimensions else values
    if values.ndim == dimensions and values.size:
        return labels.from_values(values)
    if values.ndim == dimensions + 1 and values.size:
        channels = np.moveaxis(values, 0, -1) if len(values) < values.shape[-1] else values
        if channels.shape[-1] <= MOST_CHANNELS:
            return labels.from_channels(channels)
    raise ValueError(f"A mask must be {dimensions}-D, or that with channels, not {given}.")
