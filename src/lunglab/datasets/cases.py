"""The rows of a manifest as cases. The commands read them without loading pandas."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from lunglab.datasets.tables import read_table
from lunglab.images.formats import is_dicom, is_plain

OTHER_MASKS = ("heart", "ignore")
# Anything else in a manifest, such as a name or a birth date, never enters a study.
KEPT = (
    *("tb", "label", "lesion", "kind", "sex", "age", "view", "finding", "texture", "licence"),
    *("ctr", "spacing", "slice", "rating", "readers", "diameter_mm", "diagnosis", "malignancy"),
)
MASK_COLUMNS = ("mask", "left_mask", "right_mask")
_NUMBERS = ("age", "ctr", "spacing", "rating", "diameter_mm")
_NO_ID = re.compile(r"anon[a-z]*|unknown|none|removed|patient|[0\W]*", re.IGNORECASE)
_UNKNOWN = ("na", "n/a", "#n/a", "nan")  # how R, pandas and Excel write a blank


def manifest_cases(path: Path, name: str | None = None) -> list[dict]:
    """A row of `Dataset.cases` for each row of a manifest, with all of its cells as `cells`."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a CSV file with `image` and `mask` columns.")
    name = name or path.resolve().parent.name
    if not (rows := read_table(path, "image")):
        raise ValueError(f"{name} is empty: {path.name} has a header and no rows.")
    if blank := [line for line, row in rows if not row["image"]]:
        raise ValueError(f"{path.name}, row {blank[0]} names no image.")
    return [_case(row, line, path.parent, name) for line, row in rows]


def patients(names: Iterable[str], images: Iterable[Path]) -> list[str]:
    """For each image, the name of the first with its DICOM patient ID, which itself stays out."""
    firsts: dict[object, str] = {}
    pairs = zip(names, images, strict=True)
    return [firsts.setdefault(patient_id(image) or image, name) for name, image in pairs]


def patient_id(image: Path) -> str:
    """Blank unless the file is DICOM, and has more than an anonymiser's placeholder."""
    with suppress(Exception):  # whatever reads its pixels says what is wrong with the file
        if not is_plain(image) and is_dicom(image):
            from lunglab.images.dicom_headers import read_header, text

            stated = text(read_header(image), "PatientID")
            return "" if _NO_ID.fullmatch(stated) else stated
    return ""


def _case(row: dict[str, str], line: int, folder: Path, name: str) -> dict:
    def files(*columns: str) -> tuple[Path, ...]:
        return tuple(folder / row[c].replace("\\", "/") for c in columns if row.get(c))

    optional = (*MASK_COLUMNS, *OTHER_MASKS, *KEPT)
    row = row | {c: "" for c in optional if row.get(c, "").lower() in _UNKNOWN}
    row |= {column: row[column].replace(",", ".") for column in _NUMBERS if column in row}
    image = PureWindowsPath(row["image"])
    # An absolute path would reach the report.
    identifier = row.get("id") or (image.name if image.anchor else image.as_posix())
    return {
        "id": identifier,
        # A blank in a `patient` column stays blank, and is reported as a fault.
        "patient": row.get("patient", f"{name}/{identifier}"),
        "image": folder / row["image"].replace("\\", "/"),
        "masks": files(*MASK_COLUMNS),
        **{column: files(column) for column in OTHER_MASKS if column in row},
        "row": f"row {line}",
        **{column: row[column] for column in KEPT if column in row},
        "cells": row,
    }
