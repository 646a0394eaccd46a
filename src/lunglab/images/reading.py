"""The one reader: pictures, DICOM, NIfTI and JSRT's raw films."""

import os
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lunglab.files import walk
from lunglab.images.grey import as_grey
from lunglab.images.masks import binarise
from lunglab.images.scan import MAX_PIXELS, Scan, require_within_limits

Source = str | os.PathLike | np.ndarray
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2"),
    *(".dcm", ".dicom", ".ima", ".img", ".nii", ".nii.gz"),
)
_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000")
JSRT_SIDE = 2048
# Slow libraries load on first use. Several import pydicom, and a thread that enters its circular
# imports beside another is handed half a module.
IMPORTING = threading.Lock()

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # failures become messages
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have a limit


def read_scan(path: str | os.PathLike, *, flat: bool = False) -> Scan:
    """Read a picture or a volume as it is displayed: dense tissue bright, CT in HU.

    A folder is read as one DICOM series. With `flat`, a volume is refused from its header.
    """
    path = Path(os.path.expanduser(path))
    try:
        scan = _read(path, flat)
        return replace(scan, pixels=as_grey(scan.pixels)) if scan.pixels.ndim == 2 else scan
    except Image.DecompressionBombError as error:
        message = f"it is past the limit of {MAX_PIXELS:,} pixels"
        raise ValueError(f"Cannot read {path.name}: {message}.") from error
    except Exception as error:  # decoders raise all manner of things on a damaged file
        cause = getattr(error, "strerror", None) or str(error).replace(str(path), path.name)
        raise ValueError(f"Cannot read {path.name}: {cause.rstrip('.')}.") from error


def read_picture(source: Source) -> Scan:
    """One 2-D picture, from a file or an array."""
    if isinstance(source, str | os.PathLike):
        return read_scan(source, flat=True)
    return Scan(as_grey(source))


def read_mask(*sources: Source) -> np.ndarray:
    """One mask from one or more files or arrays, such as a file per lung."""
    parts = [
        binarise(read_scan(part).pixels if isinstance(part, str | os.PathLike) else as_grey(part))
        for part in sources
    ]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("The files of one mask differ in size.")
    return parts[0] if len(parts) == 1 else np.logical_or.reduce(parts)


def is_dicom(path: Path) -> bool:
    """By content: the marker, or in a file with no preamble, a tag of the first groups."""
    if path.exists() and not path.is_file():
        return False  # reading a pipe would wait for ever
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def _read(path: Path, flat: bool) -> Scan:
    name = path.name.lower()
    if path.is_dir():
        if flat:
            raise ValueError("it is a folder, not a picture")
        with IMPORTING:
            from lunglab.images.dicom import read_series

        return read_series(list(filter(is_dicom, walk(path))))
    if name.endswith((".nii", ".nii.gz")):
        with IMPORTING:
            from lunglab.images.nifti import read_nifti

        return read_nifti(path, flat)
    if name.endswith(".img") and path.stat().st_size == 2 * JSRT_SIDE**2:
        raw = np.fromfile(path, ">u2").reshape(JSRT_SIDE, JSRT_SIDE)
        return Scan(4095 - np.minimum(raw, 4095).astype(np.uint16), spacing=(0.175, 0.175))
    if is_dicom(path):
        with IMPORTING:
            from lunglab.images.dicom import read_dicom

        return read_dicom(path)
    return Scan(_decode(path))


def _decode(path: Path) -> np.ndarray:
    # Pillow reads the header without the pixels; OpenCV decodes faster, and keeps 16-bit colour.
    try:
        with Image.open(path, formats=_PICTURE_FORMATS) as header:
            require_within_limits((header.height, header.width))
            if header.format == "TIFF" and getattr(header, "n_frames", 1) > 1:
                raise ValueError("it holds several pages; save each as its own file")
    except Image.UnidentifiedImageError:
        raise ValueError("it is not a PNG, JPEG, TIFF, DICOM or NIfTI image") from None
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise ValueError("it is damaged or cut short")
    return pixels


def stem(path: Path) -> str:
    """The name without an image suffix. A DICOM file named by its UID keeps all of it."""
    suffix = next((s for s in (*SUFFIXES, ".npy") if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)]
