"""Reading a mask from a DICOM Segmentation, or from a plain DICOM picture."""

import re
from pathlib import Path

import numpy as np
from pydicom import Dataset

from lunglab.images import labels
from lunglab.images.dicom_headers import Frame, frames, modality, number, read_header, text, value
from lunglab.images.dicom_pixels import stored_pixels
from lunglab.images.grid import Grid, require_within_limits
from lunglab.images.scan import Scan

_SUBJECTS = {
    "lungs": "lung|lobe",
    "heart": "heart",
    "lesions": "lesion|nodule|tumo|neoplasm|gtv|mass",
}


def read_dicom_mask(path: Path, subject: str) -> Scan:
    """The segments that are named as the subject: "lungs", "heart" or "lesions". Else the rest."""
    header = read_header(path)
    if modality(header) == "RTSTRUCT":
        raise ValueError("it is an RTSTRUCT, which holds contours. Export it as DICOM SEG or NIfTI")
    pictures, stored = frames(header), stored_pixels(header, labels.from_channels)
    if modality(header) != "SEG":
        return _assembled(pictures, [labels.from_values(plane) > 0 for plane in stored])
    wanted, kind = _wanted(header, subject), text(header, "SegmentationType")
    if kind == "LABELMAP":
        return _assembled(pictures, [np.isin(plane, wanted) for plane in stored])
    half = number(header, "MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 0
    segments = [
        number(f.group("SegmentIdentification"), "ReferencedSegmentNumber") for f in pictures
    ]
    planes = [(plane > half) & (n in wanted) for plane, n in zip(stored, segments, strict=True)]
    return _assembled(pictures, planes)


def _wanted(header: Dataset, subject: str) -> list[float]:
    names = {}
    for segment in value(header, "SegmentSequence") or []:
        kinds = value(segment, "SegmentedPropertyTypeCodeSequence") or []
        words = [text(segment, "SegmentLabel"), *(text(kind, "CodeMeaning") for kind in kinds)]
        names[number(segment, "SegmentNumber")] = " ".join(words)
    names.pop(0, None)  # a label map's background
    named = {
        kind: [n for n, name in names.items() if re.search(words, name, re.IGNORECASE)]
        for kind, words in _SUBJECTS.items()
    }
    unnamed = [n for n in names if not any(n in numbers for numbers in named.values())]
    return named[subject] or unnamed or list(names) * (subject != "heart")


def _assembled(pictures: list[Frame], planes: list[np.ndarray]) -> Scan:
    """A SEG leaves out its empty frames, and has several in one place."""
    first = pictures[0]
    if not (first.spacing and all(frame.is_placed for frame in pictures)):
        return Scan(np.logical_or.reduce(planes))
    positions = np.array([frame.position for frame in pictures])
    heights = positions @ first.normal
    gaps = np.diff(np.unique(heights.round(2)))
    stated = number(first.group("PixelMeasures"), "SpacingBetweenSlices") or first.thickness
    gap = gaps.min() if len(gaps) and gaps.min() < 1.9 * stated else stated
    last = round(np.ptp(heights) / gap)
    require_within_limits((last + 1, *first.shape))
    lowest, highest = heights.argmin(), heights.argmax()
    step = (positions[highest] - positions[lowest]) / last if last else None
    voxels = np.zeros((last + 1, *first.shape), bool)
    for height, plane in zip(heights - heights.min(), planes, strict=True):
        voxels[round(height / np.ptp(heights) * last) if last else 0] |= plane
    affine = pictures[lowest].affine(first.spacing, step)
    return Scan.on_grid(voxels, Grid(voxels.shape[::-1], affine))
