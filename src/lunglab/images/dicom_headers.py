"""DICOM headers, read so that a sloppy or empty tag counts as an absent one."""

import math
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset

from lunglab.images.grid import require_within_limits

# pydicom's remarks on sloppy headers quote their values, which may identify the patient.
warnings.filterwarnings("ignore", module="pydicom")


def read_header(path: Path) -> Dataset:
    """A file's tags. Its pixels stay on disk until they are asked for."""
    header = pydicom.dcmread(path, force=True, defer_size="64 KB")
    if not header.file_meta.get("TransferSyntaxUID"):
        implicit, uid = header.original_encoding[0], pydicom.uid
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header


def value(header: Dataset, keyword: str) -> Any:
    try:
        return header.get(keyword)
    except Exception:  # pydicom parses a tag on first use, and raises all manner of things
        return None


def texts(header: Dataset, keyword: str) -> list[str]:
    found = value(header, keyword)
    several = isinstance(found, list | pydicom.multival.MultiValue)
    return [] if found is None else [str(part).strip() for part in (found if several else [found])]


def text(header: Dataset, keyword: str) -> str:
    return "".join(texts(header, keyword)[:1])


def numbers(header: Dataset, keyword: str, count: int) -> tuple[float, ...] | None:
    """The tag's first `count` numbers, if it has as many."""
    try:
        found = [float(part.replace(",", ".")) for part in texts(header, keyword)[:count]]
    except ValueError:
        return None
    return tuple(found) if len(found) == count and all(map(math.isfinite, found)) else None


def number(header: Dataset, keyword: str, default: float = 0) -> float:
    return (numbers(header, keyword, 1) or [default])[0]


def spacing(header: Dataset, keyword: str) -> tuple[float, ...] | None:
    found = numbers(header, keyword, 2)
    return found if found and min(found) > 0 else None


def modality(header: Dataset) -> str:
    """The Modality tag; without it, what the SOP class implies."""
    if stated := re.sub(r"\W", "", text(header, "Modality").upper())[:16]:
        return stated
    kind = pydicom.uid.UID(text(header, "SOPClassUID")).name
    implied = {"CT Image": "CT", "X-Ray Image": "DX", "Radiography": "CR", "Segmentation": "SEG"}
    return next((code for words, code in implied.items() if words in kind), "")


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a file. An enhanced file has many, each with its own groups of tags."""

    header: Dataset = field(repr=False)
    index: int = 0

    def group(self, name: str) -> Dataset:
        """The frame's own functional group, or else the shared one, or else the header."""
        for sequence, index in ("PerFrame", self.index), ("Shared", 0):
            items = value(self.header, f"{sequence}FunctionalGroupsSequence") or []
            if index < len(items) and (found := value(items[index], f"{name}Sequence")):
                return found[0]
        return self.header

    @cached_property
    def position(self) -> tuple[float, ...] | None:
        return numbers(self.group("PlanePosition"), "ImagePositionPatient", 3)

    @cached_property
    def directions(self) -> tuple[float, ...] | None:
        """The directions along a row and down a column, unless they are all zero."""
        found = numbers(self.group("PlaneOrientation"), "ImageOrientationPatient", 6)
        return found if found and np.cross(found[:3], found[3:]).any() else None

    @cached_property
    def spacing(self) -> tuple[float, ...] | None:
        return spacing(self.group("PixelMeasures"), "PixelSpacing")

    @cached_property
    def thickness(self) -> float:
        return abs(number(self.group("PixelMeasures"), "SliceThickness")) or 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(number(self.header, "Rows")), int(number(self.header, "Columns"))

    @cached_property
    def is_placed(self) -> bool:
        return bool(self.position and self.directions and self.spacing)

    @cached_property
    def normal(self) -> np.ndarray:
        """The unit vector through the slice, which points to the head rather than the feet."""
        normal = np.cross(*np.reshape(self.directions or (1, 0, 0, 0, 1, 0), (2, 3)))
        return normal / np.linalg.norm(normal) * (-1 if normal[2] < -1e-3 else 1)

    def affine(self, spacing: tuple[float, ...], step: np.ndarray | None = None) -> np.ndarray:
        """From column, row and slice to the patient, for slices a `step` apart."""
        unit = np.reshape(self.directions or (1, 0, 0, 0, 1, 0), (2, 3))
        across, down = unit / np.linalg.norm(unit, axis=1, keepdims=True)
        step = self.normal * self.thickness if step is None else step
        columns = across * spacing[1], down * spacing[0], step, self.position or (0, 0, 0)
        return np.vstack([np.column_stack(columns), [0, 0, 0, 1]])


def frames(header: Dataset) -> list[Frame]:
    count = max(1, int(number(header, "NumberOfFrames")))
    require_within_limits((count, *Frame(header).shape))
    return [Frame(header, index) for index in range(count)]
