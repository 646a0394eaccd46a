"""PNG, JPEG and other plain pictures, JSRT's raw films, and Pillow's images."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from lunglab.images.grid import MAX_PIXELS, require_within_limits
from lunglab.images.png import decode_grey
from lunglab.images.scan import Scan

JSRT_SIDE = 2048
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # failures become messages
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have a limit


def is_jsrt(path: Path) -> bool:
    return path.suffix.lower() == ".img" and path.stat().st_size == 2 * JSRT_SIDE**2


def read_jsrt(path: Path) -> Scan:
    raw = np.fromfile(path, ">u2").reshape(JSRT_SIDE, JSRT_SIDE)
    return Scan(4095 - np.minimum(raw, 4095).astype(np.uint16), (0.175, 0.175), "scanned film")


def read_grey(path: Path) -> np.ndarray:
    # Pillow reads the header without the pixels; OpenCV decodes faster, and keeps 16-bit colour.
    with _opened(path):
        pixels = decode_grey(path.read_bytes())
    if pixels is None:
        raise ValueError("it is damaged or cut short")
    return pixels


def read_values(path: Path) -> np.ndarray:
    """A mask's file, as `values_of` gives it."""
    with _opened(path) as image:
        values = values_of(image)
    # Pillow keeps only the upper byte of 16-bit colours, in which small labels are all 0.
    return read_grey(path) if image.mode == "RGB" and not values[..., :3].any() else values


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            _require_one_picture(image)
            yield image
    except Image.UnidentifiedImageError:
        formats = "PNG, JPEG, TIFF, DICOM, NIfTI, MetaImage or NRRD"
        raise ValueError(f"it is not a {formats} image") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is past the limit of {MAX_PIXELS:,} pixels") from None


def grey_of(image: Image.Image) -> np.ndarray:
    """A Pillow image of any mode, as its file would read."""
    image = _upright(image)
    if image.mode in ("LAB", "La"):
        return np.array(image.getchannel(0))
    if _is_deep(image):
        return np.array(image, np.uint16 if ";16" in image.mode else None)
    return np.array((image if image.mode == "L" else image.convert("RGB")).convert("L"))


def values_of(image: Image.Image) -> np.ndarray:
    """A mask's values: grey, or (row, column, RGBA) if it has colours or transparency."""
    image = _upright(image)
    if _is_deep(image) or image.mode in ("1", "L"):
        return np.array(image, np.uint16 if ";16" in image.mode else None)
    colours = np.array(image.convert("RGBA"))
    if image.mode == "P" and (colours == colours[0, 0]).all():
        return np.array(image)  # labels that were given no palette
    alpha = colours[..., 3]
    colours[alpha <= alpha.max() // 2] = 0  # what is mostly transparent becomes one colour
    return colours


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))  # Pillow's conversions would clip these


def _upright(image: Image.Image) -> Image.Image:
    _require_one_picture(image)
    return ImageOps.exif_transpose(image)


def _require_one_picture(image: Image.Image) -> None:
    require_within_limits((image.height, image.width))
    if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
        raise ValueError("it holds several pages; save each as its own file")
