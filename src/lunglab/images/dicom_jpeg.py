"""A pydicom plug-in for 8-bit, 12-bit and lossless JPEG, through imagecodecs' libjpeg-turbo."""

from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
DECODER_DEPENDENCIES = dict.fromkeys(_SYNTAXES, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in _SYNTAXES


def decode(frame: bytes, runner: DecodeRunner) -> bytes:
    from imagecodecs import jpeg8_decode

    # pydicom converts colours itself, by the header; the same space in and out leaves them alone.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    pixels = jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return pixels.astype(f"<u{runner.bits_allocated // 8}", copy=False).tobytes()


for _syntax in _SYNTAXES:
    get_decoder(_syntax).add_plugin("lunglab", (__name__, "decode"))
