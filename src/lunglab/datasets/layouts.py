"""Public sets as their downloads unpack, recognised by the names of their files."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import diagnosis
from lunglab.images.reading import read_picture

# The paper drops 14 of JSRT's nodule films without naming them; these are inferred.
_JSRT_OMITTED = {60, 65, 105, 108, 112, 113, 115, 126, 130, 133, 136, 149, 151, 152}
_FILMS = "(?:CXR_png|images?|img)"  # the folder's name at NLM, and in the copies on Kaggle
# The same person, according to the clinical readings.
_MONTGOMERY_REPEATS = {"0117": "0113", "0166": "0162", "0170": "0162"}
# Correlations of two slices' thumbnails. They err toward joining, which cannot leak a patient.
_NEXT_SLICE, _NEAR_COPY = 0.8, 0.93


def read_published(name: str, files: list[Path]) -> Dataset | None:
    cases = list(_LAYOUTS[name](files)) if name in _LAYOUTS else []
    if not cases:
        return None
    table = pd.DataFrame(cases).drop_duplicates("id", ignore_index=True)
    return Dataset(name, table.assign(row=table.id))


def _shenzhen(files: list[Path]) -> Iterator[dict]:
    masks = _masks(files, r"CHNCXR_\d+_[01]")
    for file, match in _matching(files, rf"{_FILMS}/(CHNCXR_\d+)_([01])\.png"):
        yield _case(file, match[1], masks.get(file.stem, ()), tb=match[2])


def _montgomery(files: list[Path]) -> Iterator[dict]:
    masks = _masks(files, r"MCUCXR_\d+_[01]")
    for file, match in _matching(files, rf"{_FILMS}/MCUCXR_(\d+)_([01])\.png"):
        patient = f"MCUCXR_{_MONTGOMERY_REPEATS.get(match[1], match[1])}"
        yield _case(file, patient, masks.get(file.stem, ()), tb=match[2])


def _masks(files: list[Path], film: str) -> dict[str, tuple[Path, ...]]:
    """By their film's name: NLM's file per lung, or else Kaggle's one file."""
    masks: dict[str, tuple[Path, ...]] = {}
    for pattern in rf"masks?/({film})\.png", rf"({film})_mask\.png":
        masks |= {match[1]: (file,) for file, match in _matching(files, pattern)}
    for file, match in _matching(files, rf"(?:left|right)Mask/({film})\.png"):
        masks[match[1]] = tuple(file.parents[1] / f"{s}Mask" / file.name for s in ("left", "right"))
    return masks


def _jsrt(files: list[Path]) -> Iterator[dict]:
    masks: dict[str, tuple[Path, ...]] = {}
    for file, _ in _matching(files, r"(masks|left lung|right lung)/JPCLN\d+\.(tif|gif)"):
        masks[file.stem] = (*masks.get(file.stem, ()), file)
    for file, match in _matching(files, r"JPCLN(\d+)\.IMG"):
        if int(match[1]) not in _JSRT_OMITTED:
            yield _case(file, file.stem, masks.get(file.stem, ()))


def _iqoth(files: list[Path]) -> Iterator[dict]:
    found = _matching(files, r"(normal|bengin|benign|malignant) cases?/[^/]*\((\d+)\)\.jpg")
    slices = sorted((diagnosis(match[1]), int(match[2]), file) for file, match in found)
    groups = infer_scans([file for *_, file in slices]) if slices else np.zeros(0)
    for (label, number, file), group in zip(slices, groups, strict=True):
        yield _case(file, f"group{group + 1:02}", (), label=label) | {"id": f"{label}_{number:03}"}


def infer_scans(files: list[Path]) -> np.ndarray:
    """A model-labelled patient for slices that come without one: alike slices share a number."""
    from scipy.sparse.csgraph import connected_components

    small = [
        cv2.resize(read_picture(f).pixels, (32, 32), interpolation=cv2.INTER_AREA) for f in files
    ]
    likeness = np.corrcoef(np.reshape(small, (len(files), -1)))
    # Neighbours in a scan need only be alike; any other two slices must be near copies.
    neighbours = np.eye(len(files), k=1, dtype=bool)
    joined = (likeness > _NEAR_COPY) | (neighbours & (likeness > _NEXT_SLICE))
    return connected_components(joined)[1]


def _matching(files: list[Path], pattern: str) -> Iterator[tuple[Path, re.Match]]:
    for file in files:
        if match := re.search(f"/{pattern}$", file.as_posix(), re.IGNORECASE):
            yield file, match


def _case(image: Path, patient: str, masks: tuple[Path, ...], **columns: str) -> dict:
    return {"id": image.stem, "patient": patient, "image": image, "masks": masks, **columns}


_LAYOUTS: dict[str, Callable[[list[Path]], Iterator[dict]]] = {
    "shenzhen": _shenzhen,
    "montgomery": _montgomery,
    "jsrt": _jsrt,
    "iqoth": _iqoth,
}
