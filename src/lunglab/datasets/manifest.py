"""Manifests: tables that list a set's images, masks and labels."""

from pathlib import Path, PureWindowsPath

import pandas as pd

from lunglab.datasets.dataset import OTHER_MASKS, Dataset
from lunglab.datasets.tables import TABLE_SUFFIXES, number, read_table

_MASK_COLUMNS = ("mask", "left_mask", "right_mask")
# Anything else in a manifest, such as a name or a birth date, never enters a study.
_KEPT = (
    *("tb", "label", "lesion", "kind", "sex", "age", "view", "finding", "texture", "licence"),
    *("ctr", "spacing", "slice", "rating", "readers", "diameter_mm", "diagnosis", "malignancy"),
)
_NUMBERS = ("age", "ctr", "spacing", "rating", "diameter_mm")
_UNKNOWN = ("na", "n/a", "#n/a", "nan")  # how R, pandas and Excel write a blank


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir()


def read_manifest(path: Path, name: str | None = None) -> Dataset:
    """Read a table with an `image` column. Paths in it are relative to its folder."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a CSV file with `image` and `mask` columns.")
    name = name or path.resolve().parent.name
    rows = read_table(path, "image")
    if not rows:
        raise ValueError(f"{name} is empty: {path.name} has a header and no rows.")
    cases = pd.DataFrame([_case(row, line, path.parent, name) for line, row in rows])
    return Dataset(name, cases, _findings(path.parent), "patient" in rows[0][1])


def _case(row: dict[str, str], line: int, folder: Path, name: str) -> dict:
    def files(*columns: str) -> tuple[Path, ...]:
        return tuple(folder / row[c].replace("\\", "/") for c in columns if row.get(c))

    optional = (*_MASK_COLUMNS, *OTHER_MASKS, *_KEPT)
    row = row | {c: "" for c in optional if row.get(c, "").lower() in _UNKNOWN}
    row |= {column: row[column].replace(",", ".") for column in _NUMBERS if column in row}
    identifier = row.get("id") or PureWindowsPath(row["image"]).as_posix()
    if not row.get("id") and (Path(identifier).anchor or PureWindowsPath(identifier).anchor):
        identifier = Path(identifier).name  # an absolute path would reach the report
    return {
        "id": identifier,
        # A blank in a `patient` column stays blank, and is reported as a fault.
        "patient": row.get("patient", f"{name}/{identifier}"),
        "image": folder / row["image"].replace("\\", "/"),
        "masks": files(*_MASK_COLUMNS),
        **{column: files(column) for column in OTHER_MASKS if column in row},
        "row": f"row {line}",
        **{column: row[column] for column in _KEPT if column in row},
    }


def _findings(folder: Path) -> pd.DataFrame | None:
    """The marks in a `findings` table beside the manifest, if it has their places."""
    paths = (folder / f"findings{suffix}" for suffix in TABLE_SUFFIXES)
    if not (path := next(filter(Path.is_file, paths), None)):
        return None
    marks = []
    for line, row in read_table(path, "id", "image"):
        if not {"x", "y"} <= set(row):
            return None
        try:
            sizes = {c: number(row.get(c, ""), c) for c in ("x", "y", "diameter_mm")}
        except ValueError as error:
            raise ValueError(f"{path.name}, row {line}: {error}.") from None
        case = row.get("id") or PureWindowsPath(row.get("image", "")).as_posix()
        marks.append({"id": case, **sizes, "kind": row.get("kind", "").lower() or "nodule"})
    return pd.DataFrame(marks) if marks else None
