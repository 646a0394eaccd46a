"""Decoding large PNGs quickly. Most of the time goes to inflating, where ISA-L far outruns zlib."""

import struct
from collections.abc import Iterator

import cv2
import numpy as np
from isal import igzip_lib, isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BLOCK = 0xFFFF  # the most bytes in one of deflate's uncompressed blocks
_CHANNELS = {2: 3, 4: 2, 6: 4}  # by colour type; grey and palette pictures have one
_SUB = 1  # the filter that stores each byte less the one a pixel to its left
Pieces = list[bytes | memoryview]


def decode_grey(content: bytes) -> np.ndarray | None:
    """What OpenCV makes of any picture's file, as grey of its own depth; None if it is damaged."""
    chunks = list(_chunks(content)) if content.startswith(SIGNATURE) else []
    data = [index for index, one in enumerate(chunks) if one[4:8] == b"IDAT"]
    if data:
        width, height, bits, colours, interlaced = struct.unpack_from(">IIBBxxB", content, 16)
        line = 1 + -(-width * bits * _CHANNELS.get(colours, 1) // 8)
        if not interlaced and (rows := _inflated([chunks[i] for i in data], height * line)):
            is_plain = len(chunks) == len(data) + 2 and not colours and bits >= 8
            if is_plain and set(rows[::line]) == {_SUB}:  # as OpenCV writes it
                return _summed(np.frombuffer(rows, np.uint8).reshape(height, line), bits // 8)
            before, after = chunks[: data[0]], chunks[data[-1] + 1 :]
            content = b"".join([SIGNATURE, *before, *chunk(b"IDAT", *_stored(rows)), *after])
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH
    return cv2.imdecode(np.frombuffer(content, np.uint8), flags)


def chunk(kind: bytes, *parts: bytes | memoryview) -> Pieces:
    """A chunk that holds these parts, in pieces to be joined with the rest of the file."""
    checksum = isal_zlib.crc32(kind)
    for part in parts:
        checksum = isal_zlib.crc32(part, checksum)
    return [struct.pack(">I", sum(map(len, parts))), kind, *parts, struct.pack(">I", checksum)]


def _chunks(content: bytes) -> Iterator[memoryview]:
    view, start = memoryview(content), len(SIGNATURE)
    while start < len(view):
        end = start + 12 + int.from_bytes(view[start : start + 4])
        yield view[start:end]
        start = end


def _inflated(chunks: list[memoryview], size: int) -> bytes | None:
    """The filtered rows, if they have this size and the right checksum."""
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    try:
        rows = inflater.decompress(b"".join(one[8:-4] for one in chunks), size + 1)
    except igzip_lib.IsalError:  # type: ignore[misc]
        return None
    return rows if inflater.eof and len(rows) == size else None


def _stored(rows: bytes) -> Pieces:
    """A zlib stream with no compression, which leaves OpenCV only the filters to undo."""
    stream: Pieces = [b"\x78\x01"]
    for start in range(0, len(rows), _BLOCK):
        block = memoryview(rows)[start : start + _BLOCK]
        stream += [struct.pack("<xHH", len(block), _BLOCK - len(block)), block]
    return [*stream, b"\x01\0\0\xff\xff", struct.pack(">I", isal_zlib.adler32(rows))]


def _summed(rows: np.ndarray, depth: int) -> np.ndarray:
    from imagecodecs import delta_decode

    planes = [delta_decode(rows[:, 1 + byte :: depth], axis=1) for byte in range(depth)]
    return planes[0] if depth == 1 else cv2.merge(planes[::-1]).view("<u2")[..., 0]
