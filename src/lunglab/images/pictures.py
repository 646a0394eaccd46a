"""PNG, JPEG and other plain pictures, and JSRT's raw films."""

import struct
from pathlib import Path

import cv2
import numpy as np

from lunglab.images.grid import require_within_limits
from lunglab.images.png import SIGNATURE, decode_grey
from lunglab.images.scan import Scan

JSRT_SIDE = 2048
_JPEG_FRAMES = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc2")  # the segments that state its size

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # failures become messages


def read_plain(path: Path) -> Scan:
    content = path.read_bytes()
    if path.suffix.lower() == ".img" and len(content) == 2 * JSRT_SIDE**2:
        raw = np.frombuffer(content, ">u2").reshape(JSRT_SIDE, JSRT_SIDE)
        return Scan(4095 - np.minimum(raw, 4095).astype(np.uint16), (0.175, 0.175), "scanned film")
    if shape := _stated_shape(content):
        require_within_limits(shape)
    else:
        from lunglab.images.pillow import grey_of, opened

        with opened(path) as image:
            if image.mode == "F":
                return Scan(grey_of(image))
    if (pixels := decode_grey(content)) is None:
        raise ValueError("it is damaged or cut short")
    return Scan(pixels)


def _stated_shape(start: bytes) -> tuple[int, ...] | None:
    """That of a usual PNG or JPEG. Loading Pillow for it takes a tenth of a one-film command."""
    if start.startswith(SIGNATURE) and len(start) >= 24:
        return struct.unpack_from(">II", start, 16)[::-1]
    at = 2
    while start.startswith(b"\xff\xd8") and at + 9 <= len(start) and start[at] == 0xFF:
        if start[at : at + 2] in _JPEG_FRAMES:
            return struct.unpack_from(">HH", start, at + 5)
        at += 2 + int.from_bytes(start[at + 2 : at + 4])
    return None
