"""Pillow's images, and the files whose headers, colours or transparency it reads for us."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lunglab.images.grid import MAX_PIXELS, require_within_limits
from lunglab.images.png import decode_grey

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have a limit


def read_values(path: Path) -> np.ndarray:
    """A mask's file, as `values_of` gives it."""
    with opened(path) as image:
        values = values_of(image)
    # Pillow keeps only the upper byte of 16-bit colours, in which small labels are all 0.
    black = image.mode == "RGB" and not values[..., :3].any()
    return deep if black and (deep := decode_grey(path.read_bytes())) is not None else values


def opened(path: Path) -> Image.Image:
    """A file whose header shows one picture, within the limit, in a known format."""
    try:
        return _one_picture(Image.open(path, formats=_FORMATS))
    except Image.UnidentifiedImageError:
        if (content := path.read_bytes()).startswith((b"II*\0", b"MM\0*")):
            return _wide_tiff(content)
        formats = "PNG, JPEG, TIFF, DICOM, NIfTI, MetaImage or NRRD"
        raise ValueError(f"it is not a {formats} image") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is past the limit of {MAX_PIXELS:,} pixels") from None


def grey_of(image: Image.Image) -> np.ndarray:
    """A Pillow image of any mode, as its file would read."""
    image = ImageOps.exif_transpose(_one_picture(image))
    if image.mode in ("LAB", "La"):
        return np.array(image.getchannel(0))
    if _is_deep(image):
        return np.array(image, np.uint16 if ";16" in image.mode else None)
    return np.array((image if image.mode == "L" else image.convert("RGB")).convert("L"))


def values_of(image: Image.Image) -> np.ndarray:
    """A mask's values: grey, or (row, column, RGBA) if it has colours or transparency."""
    image = ImageOps.exif_transpose(_one_picture(image))
    if _is_deep(image) or image.mode in ("1", "L"):
        return np.array(image, np.uint16 if ";16" in image.mode else None)
    colours = np.array(image.convert("RGBA"))
    if image.mode == "P" and (colours == colours[0, 0]).all():
        return np.array(image)  # labels that were given no palette
    alpha = colours[..., 3]
    colours[alpha < alpha.max() / 2] = 0  # what is mostly transparent becomes one colour
    return colours


def _wide_tiff(content: bytes) -> Image.Image:
    """scikit-image saves 64-bit values as they are, which Pillow cannot open."""
    from imagecodecs import tiff_decode
    from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, ImageFileDirectory_v2

    tags, file = ImageFileDirectory_v2(content[:8]), io.BytesIO(content)
    file.seek(tags.next)
    tags.load(file)
    require_within_limits((tags.get(IMAGELENGTH, 0), tags.get(IMAGEWIDTH, 0)))
    values = tiff_decode(content)
    require_within_limits((*values.shape, 1 + bool(tags.next)), flat=True)
    return Image.fromarray(values.astype(np.float32))


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))  # Pillow's conversions would clip these


def _one_picture(image: Image.Image) -> Image.Image:
    require_within_limits((image.height, image.width))
    if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
        raise ValueError("it holds several pages; save each as its own file")
    return image
