import io

import cv2
import numpy as np
import pytest
from PIL import Image

from lunglab.images.png import decode_grey


def opencvs(content):
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH
    return cv2.imdecode(np.frombuffer(content, np.uint8), flags)


def pillows(pixels, mode, **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (301, 433)])
def test_every_kind_of_png_reads_as_opencv_reads_it(shape):
    deep = np.random.default_rng(0).integers(2**16, size=(*shape, 3), dtype="u2")
    colour, turned = deep.astype("u1"), Image.Exif()
    turned[0x112] = 6
    files = [cv2.imencode(".png", p)[1].tobytes() for p in (deep, deep[..., 0], colour[..., 0])]
    files += [pillows(colour, mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    files += [pillows(deep[..., 0], "I;16"), pillows(colour, "L", exif=turned)]
    for content in files:
        np.testing.assert_array_equal(decode_grey(content), opencvs(content), strict=True)


def test_a_damaged_png_never_gives_other_pixels():
    rng = np.random.default_rng(0)
    pixels = rng.integers(9, size=(200, 200), dtype="u1")
    for whole in cv2.imencode(".png", pixels)[1].tobytes(), pillows(pixels, "L"):
        for place in rng.integers(50, len(whole) - 30, 40):
            flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
            assert decode_grey(whole[:place]) is None
            assert (found := decode_grey(flipped)) is None or (found == pixels).all()
