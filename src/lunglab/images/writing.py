"""Masks as PNG, NIfTI and DICOM SEG."""

import struct
from collections.abc import Sequence

import numpy as np
from isal import isal_zlib

from lunglab.images.formats import IMPORTING
from lunglab.images.png import SIGNATURE, chunk
from lunglab.images.scan import Scan

MASK_SUFFIXES = {"png": ".png", "nifti": ".nii.gz", "dicom-seg": ".dcm"}


def png_bytes(pixels: np.ndarray, spacing: tuple[float, ...] | None = None) -> bytes:
    """An 8-bit grey PNG; a mask becomes 0 and 255. The spacing is stored where ITK keeps it.

    ISA-L compresses a mask ten times faster than OpenCV or Pillow do.
    """
    height, width = pixels.shape
    rows = np.zeros((height, 1 + width), np.uint8)  # each starts with its filter, which is none
    np.multiply(pixels.view(np.uint8), 255 if pixels.dtype == bool else 1, out=rows[:, 1:])
    header = chunk(b"IHDR", struct.pack(">IIB4x", width, height, 8))
    if spacing:
        header += chunk(b"sCAL", b"\1%.7f\0%.7f" % spacing[::-1])
    data = chunk(b"IDAT", isal_zlib.compress(rows.data, 1))
    return b"".join([SIGNATURE, *header, *data, *chunk(b"IEND")])


def mask_bytes(
    mask: np.ndarray, source: Scan, form: str | None = None, names: Sequence[str] = ()
) -> tuple[bytes, str]:
    """The content and the suffix of a file that lies on its source when both are opened.

    `mask` has the shape of `source.pixels`, and is bool or uint8 labels. `form` is one of
    `MASK_SUFFIXES`; by default, PNG for a plain picture and NIfTI for anything with a place.
    `names` are those of labels 1, 2 and so on in a DICOM SEG; by default they are lesions.
    """
    form = form or ("png" if mask.ndim == 2 and not _has_place(source) else "nifti")
    if form == "dicom-seg":
        names = names or [f"Lesion {label}" for label in range(1, max(1, int(mask.max())) + 1)]
        with IMPORTING:
            from lunglab.images.dicom_seg import segmentation_bytes
        content = segmentation_bytes(mask.view(np.uint8), names, source)
    elif form == "nifti":
        with IMPORTING:
            from lunglab.images.nifti import nifti_bytes
        content = nifti_bytes(mask, source)
    elif mask.ndim == 2:
        content = png_bytes(mask, source.grid.spacing if source.stated_grid else None)
    else:
        raise ValueError("A PNG cannot hold a volume's mask. Use --format nifti.")
    return content, MASK_SUFFIXES[form]


def _has_place(source: Scan) -> bool:
    return source.placed if source.frames else source.stated_grid is not None
