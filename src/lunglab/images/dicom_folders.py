"""Sorting loose DICOM files into series."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from lunglab.images.dicom_headers import Frame, frames, modality, read_header, text
from lunglab.images.dicom_series import is_localizer, stack
from lunglab.images.scan import Scan

_NO_IMAGES = ("SEG", "RTSTRUCT", "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "DOC")
_MOST_KEPT = 2000  # headers; those of a whole archive would fill the memory, and are read again


@dataclass
class Series:
    study: tuple[str, str]  # its patient and its study
    uid: str
    number: str
    modality: str
    first: Frame
    slices: int = 0
    files: list[Path] = field(default_factory=list)
    headers: list[Dataset] = field(default_factory=list)

    @property
    def is_volume(self) -> bool:
        """Unlike a dose report or a pair of scouts, which may call themselves CT too."""
        return self.slices > 2 and self.first.is_placed

    def __str__(self) -> str:
        """For a user to choose by. It leaves out free text, which may hold names."""
        plane = ("sagittal", "coronal", "axial")[int(abs(self.first.normal).argmax())]
        kernel = text(self.first.header, "ConvolutionKernel")
        return (
            f"number {self.number or 'none'}, {self.slices} {plane} slices of "
            f"{self.first.thickness:g} mm{f', kernel {kernel}' * bool(kernel)}, UID {self.uid}"
        )


def find_series(files: list[Path], skipped: Counter[str]) -> list[Series]:
    """The series of images. The other files are counted in `skipped`, by their kind."""
    found: dict[tuple, Series] = {}
    studies: dict[object, tuple[str, str]] = {}
    for file in files:
        try:
            pictures = frames(header := read_header(file))
        except Exception:  # if it was a slice, the gap in its series is an error
            skipped["damaged DICOM file"] += 1
            continue
        middle, kind = pictures[len(pictures) // 2], modality(header)
        if kind in _NO_IMAGES or not all(middle.shape):
            skipped[kind if kind in _NO_IMAGES else "DICOM file without an image"] += 1
        elif is_localizer(middle):
            skipped["localizer"] += 1
        else:
            study = text(header, "PatientID"), text(header, "StudyInstanceUID") or str(file.parent)
            uid, number = text(header, "SeriesInstanceUID"), text(header, "SeriesNumber")
            # An anonymiser may have given each slice a study of its own.
            study = studies.setdefault((file.parent, uid) if uid else file, study)
            series = found.setdefault(
                (study, uid or number, kind), Series(study, uid, number, kind, middle)
            )
            series.slices += len(pictures)
            series.files.append(file)
            series.headers += [header] if len(files) <= _MOST_KEPT else []
    return list(found.values())


def read_series(files: tuple[Path, ...], headers: list[Dataset]) -> Scan:
    """From the `headers` that `find_series` kept, if any. Reading uses them up."""
    taken, headers[:] = headers[:] or map(read_header, files), []
    return stack([frame for header in taken for frame in frames(header)])
