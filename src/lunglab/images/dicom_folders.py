"""Sorting loose DICOM files into series."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lunglab.images.dicom_headers import Frame, frames, modality, number, read_header, text
from lunglab.images.dicom_series import is_localizer, stack
from lunglab.images.scan import Scan

_NO_IMAGES = ("SEG", "RTSTRUCT", "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "DOC")


@dataclass(frozen=True)
class Series:
    study: tuple[str, str]  # its patient and its study
    uid: str
    number: str
    modality: str
    is_volume: bool  # unlike a dose report or a key image, which may call itself CT too
    summary: str  # for a user to choose by; it leaves out free text, which may hold names
    files: tuple[Path, ...]


def find_series(files: list[Path]) -> tuple[list[Series], Counter[str]]:
    """The series of images, and a count of the other files by their kind."""
    skipped: Counter[str] = Counter()
    members: dict[tuple, list[Path]] = defaultdict(list)
    slices: Counter[tuple[tuple[str, str], str, str, str]] = Counter()
    firsts: dict[tuple, Frame] = {}
    for file in files:
        try:
            frame = Frame(header := read_header(file))
        except Exception:  # if it was a slice, the gap in its series is an error
            skipped["damaged DICOM file"] += 1
            continue
        kind = re.sub(r"\W", "", modality(header))[:16]
        if kind in _NO_IMAGES or not all(frame.shape):
            skipped[kind if kind in _NO_IMAGES else "DICOM file without an image"] += 1
        elif is_localizer(Frame(header, int(number(header, "NumberOfFrames")) // 2)):
            skipped["localizer"] += 1
        else:
            study = text(header, "PatientID"), text(header, "StudyInstanceUID") or str(file.parent)
            key = study, text(header, "SeriesInstanceUID"), text(header, "SeriesNumber"), kind
            members[key].append(file)
            slices[key] += max(1, int(number(header, "NumberOfFrames")))
            firsts.setdefault(key, frame)
    return [
        Series(*key, n > 1 and firsts[key].is_placed, _summary(firsts[key], n), tuple(members[key]))
        for key, n in slices.items()
    ], skipped


def read_series(files: Sequence[Path]) -> Scan:
    return stack([frame for file in files for frame in frames(read_header(file))])


def _summary(frame: Frame, slices: int) -> str:
    header = frame.header
    plane = ("sagittal", "coronal", "axial")[int(abs(frame.normal).argmax())]
    kernel = text(header, "ConvolutionKernel")
    return (
        f"number {text(header, 'SeriesNumber') or 'none'}, {slices} {plane} slices of "
        f"{frame.thickness:g} mm{f', kernel {kernel}' * bool(kernel)}, "
        f"UID {text(header, 'SeriesInstanceUID')}"
    )
