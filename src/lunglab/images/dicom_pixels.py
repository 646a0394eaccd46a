"""A DICOM frame's values: HU for CT, and for a film what a viewer shows, dense tissue bright."""

from contextlib import suppress

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, get_decoder

from lunglab.images import dicom_jpeg
from lunglab.images.dicom_headers import Frame, number, numbers, text
from lunglab.images.geometry import Box
from lunglab.images.grey import Blend, thinned

_DENSEST, _AIR = 3071, -1024  # HU, on the usual 12-bit scale


def stored_pixels(header: Dataset, blend: Blend) -> np.ndarray:
    """(frame, row, column), as stored but for colours, which go through `blend`."""
    keyword = "PixelData" if "PixelData" in header else "FloatPixelData"
    if keyword not in header:
        raise ValueError("it is cut short, or has no pixels")
    samples = int(number(header, "SamplesPerPixel")) or 1
    allocated = int(number(header, "BitsAllocated")) or 16
    colours = text(header, "PhotometricInterpretation").upper()
    if samples == 1 and colours != "PALETTE COLOR":
        colours = "MONOCHROME2"
    options: dict = {
        "number_of_frames": max(1, int(number(header, "NumberOfFrames"))),
        "samples_per_pixel": samples,
        "bits_allocated": allocated,
        "bits_stored": min(int(number(header, "BitsStored")) or allocated, allocated),
        "pixel_representation": int(number(header, "PixelRepresentation")),
        "planar_configuration": int(number(header, "PlanarConfiguration")),
        "photometric_interpretation": colours or "RGB",
    }
    syntax, bits = header.file_meta.TransferSyntaxUID, options["bits_stored"]
    plain = allocated == 16 and samples == 1 and not syntax.is_compressed
    element, shape = header[keyword], Frame(header).shape
    del header[keyword]  # a scan keeps its headers, and must not hold its pixels twice
    options |= {"rows": shape[0], "columns": shape[1], "correct_unused_bits": not plain}
    options |= {"pixel_keyword": keyword, "pixel_vr": element.VR}
    plugin = "lunglab" if dicom_jpeg.is_available(syntax) else ""  # whatever else is installed
    stored, _ = get_decoder(syntax).as_array(element.value, decoding_plugin=plugin, **options)
    if plain:
        stored = _unwrapped(stored.astype(stored.dtype.newbyteorder("="), copy=False), bits)
    if colours == "PALETTE COLOR":
        stored = blend(apply_color_lut(stored, header))
    elif samples > 1:
        stored = blend(stored)
    return stored.reshape(-1, *shape)


def _unwrapped(words: np.ndarray, bits: int) -> np.ndarray:
    """16-bit words by their stated depth and sign, unless the values then wrap from end to end."""

    def jumps(values: np.ndarray) -> int:
        rows = values.reshape(-1, values.shape[-1])
        sample = rows[:: 1 + len(rows) // 16].astype(np.float32)
        return int(np.count_nonzero(abs(np.diff(sample)) > 0.75 * np.ptp(sample)))

    stated = words if bits == 16 else (words << 16 - bits) >> 16 - bits
    if (count := jumps(stated)) < 16:
        return stated
    other = min(words.view(np.uint16), words.view(np.int16), key=jumps)
    return other if jumps(other) < count / 10 else stated


def hounsfield(stored: np.ndarray, frame: Frame) -> np.ndarray:
    values = _rescaled(stored, frame)
    padding = _padding(frame.header, stored)
    # Padding below air does no harm, but some scanners pad with what would read as metal.
    if padding and _rescaled(np.array(padding), frame).min() >= _DENSEST:
        values[(stored >= padding[0]) & (stored <= padding[1])] = _AIR
    return values


def displayed(stored: np.ndarray, frame: Frame) -> np.ndarray:
    """A film through its look-up tables and its window, unless those would hide the chest."""
    is_negative = text(frame.header, "PhotometricInterpretation").upper() == "MONOCHROME1"
    stored = _without_padding(stored, frame.header, is_negative)
    # Transforming each possible value once is far quicker than transforming each pixel.
    by_table, low = stored.itemsize <= 2, stored.min()
    levels = np.arange(int(low), int(stored.max()) + 1) if by_table else stored
    middle = thinned(Box(0.25, 0.25, 0.75, 0.75).crop(stored), 128)
    most_lost, rescaled = _lost(middle) + 0.05, _rescaled(levels, frame)
    for shown in _windowed(rescaled, frame), rescaled, levels.astype(np.float32):
        if _lost(shown[middle.astype(int) - low] if by_table else thinned(shown, 128)) < most_lost:
            break
    # Inverted once, and after the window, which is stated in stored polarity.
    shown = shown.max() - shown if is_negative else shown
    if stored.dtype.kind == "u" and np.array_equal(shown, levels):
        return stored
    return shown[np.subtract(stored, low, dtype=np.int32)] if by_table else shown


def _padding(header: Dataset, stored: np.ndarray) -> tuple[float, float] | None:
    first = numbers(header, "PixelPaddingValue", 1)
    if not first:
        return None
    ends = np.array([first[0], number(header, "PixelPaddingRangeLimit", first[0])], int)
    # Writers often give these tags another sign than the pixels have.
    ends = ends.astype(np.uint16 if stored.dtype.kind == "u" else np.int16)
    return int(ends.min()), int(ends.max())


def _without_padding(stored: np.ndarray, header: Dataset, is_negative: bool) -> np.ndarray:
    """Padding that lies apart from the film's own values becomes black.

    Without its tag it must be the highest value, and far above the rest.
    """
    stated, sample = _padding(header, stored), thinned(stored, 128)
    first, last = stated or (sample.max(),) * 2
    film = sample[(sample < first) | (sample > last)]
    if film.size in (0, sample.size) or not np.ptp(film):
        return stored
    low, high = float(film.min()), float(film.max())
    margin = (high - low) * (0.05 if stated else 2)
    if last >= low - margin and first <= high + margin:
        return stored
    black = film.max() if is_negative else film.min()
    return np.where((stored >= first) & (stored <= last), black, stored)


def _rescaled(stored: np.ndarray, frame: Frame) -> np.ndarray:
    with suppress(Exception):  # a table that pydicom cannot apply counts as absent
        if frame.header.get("ModalityLUTSequence"):
            return apply_modality_lut(stored.astype(int), frame.header).astype(np.float32)
    group = frame.group("PixelValueTransformation")
    values = np.multiply(stored, number(group, "RescaleSlope") or 1, dtype=np.float32)
    return np.add(values, number(group, "RescaleIntercept"), out=values)


def _windowed(values: np.ndarray, frame: Frame) -> np.ndarray:
    with suppress(Exception):
        if frame.header.get("VOILUTSequence"):
            return apply_voi(np.rint(values).astype(int), frame.header).astype(np.float32)
    group = frame.group("FrameVOILUT")
    centre, width = numbers(group, "WindowCenter", 1), number(group, "WindowWidth")
    if not centre or width <= 1:
        return values
    if text(group, "VOILUTFunction") == "SIGMOID":
        return np.tanh(2 * (values - centre[0]) / width)
    return np.clip(values, centre[0] - width / 2, centre[0] + width / 2)


def _lost(values: np.ndarray) -> float:
    """The share of values that are as good as black or white."""
    low, high = values.min(), values.max()
    margin = (high - low) / 200
    return float(np.mean((values <= low + margin) | (values >= high - margin)))
