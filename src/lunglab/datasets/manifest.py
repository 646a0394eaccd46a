"""Manifests, as spreadsheets save them."""

import csv
import re
from pathlib import Path, PureWindowsPath

import pandas as pd

from lunglab.datasets.dataset import Dataset

_MASK_COLUMNS = ("mask", "left_mask", "right_mask")
_OTHER_NAMES = {
    "patient_id": "patient",
    "patientid": "patient",
    "image_path": "image",
    "mask_path": "mask",
    "mask_left": "left_mask",
    "mask_right": "right_mask",
}
# Anything else in a manifest, such as a name or a birth date, never enters a study.
_KEPT = ("tb", "label", "lesion", "kind", "sex", "age", "finding", "texture", "licence")
_UNKNOWN = ("na", "n/a", "#n/a", "nan")  # how R, pandas and Excel write a blank


def read_manifest(path: Path, name: str | None = None) -> Dataset:
    """Read a table with an `image` column. Paths in it are relative to its folder."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a CSV file with `image` and `mask` columns.")
    name = name or path.resolve().parent.name
    cases = [_case(row, number, path.parent, name) for number, row in _rows(path)]
    if not cases:
        raise ValueError(f"{name} is empty: {path.name} has a header and no rows.")
    return Dataset(name, pd.DataFrame(cases))


def _case(row: dict[str, str], number: int, folder: Path, name: str) -> dict:
    def file(cell: str) -> Path:
        return folder / cell.replace("\\", "/")

    row = row | {c: "" for c in (*_MASK_COLUMNS, *_KEPT) if row.get(c, "").lower() in _UNKNOWN}
    identifier = row.get("id") or PureWindowsPath(row["image"]).as_posix()
    if not row.get("id") and (Path(identifier).anchor or PureWindowsPath(identifier).anchor):
        identifier = Path(identifier).name  # an absolute path would reach the report
    return {
        "id": identifier,
        # A blank in a `patient` column stays blank, and is reported as a fault.
        "patient": row.get("patient", f"{name}/{identifier}"),
        "image": file(row["image"]),
        "masks": tuple(file(row[column]) for column in _MASK_COLUMNS if row.get(column)),
        "row": f"row {number}",
    } | {column: row[column] for column in _KEPT if column in row}


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from error
    start, delimiter, header = _find_header(lines, path)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        number, cells = start + 1 + reader.line_num, [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise ValueError(f"{path.name}, row {number}: more cells than the header has.")
        if any(cells) and _column_names(cells)[: len(header)] != header:
            rows.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    return rows


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line that names an `image` column under one of the usual separators."""
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = _column_names(cells)
            if "image" in header:
                if twice := {name for name in header if name and header.count(name) > 1}:
                    raise ValueError(f"{path.name} has two columns named {min(twice)}.")
                return index, delimiter, header
    raise ValueError(f"{path.name} has no column named 'image'.")


def _column_names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
    return [_OTHER_NAMES.get(name, name) for name in names]
