"""Manifests: tables that list a set's images, masks and labels."""

from pathlib import Path, PureWindowsPath

import pandas as pd

from lunglab.datasets.cases import manifest_cases, patients
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.tables import TABLE_SUFFIXES, MissingColumn, number, read_table


def read_manifest(path: Path, name: str | None = None) -> Dataset:
    """Read a table with an `image` column. Paths in it are relative to its folder."""
    name = name or path.resolve().parent.name
    cases = manifest_cases(path, name)
    table, has_patients = pd.DataFrame(cases).drop(columns="cells"), "patient" in cases[0]["cells"]
    if not has_patients:
        table["patient"] = patients(table.patient, table.image)
    return Dataset(name, table, _findings(path.parent), has_patients)


def _findings(folder: Path) -> pd.DataFrame | None:
    """The marks in a `findings` table beside the manifest, if it has their places."""
    paths = (folder / f"findings{suffix}" for suffix in TABLE_SUFFIXES)
    if not (path := next(filter(Path.is_file, paths), None)):
        return None
    try:
        rows = read_table(path, "x")
    except MissingColumn:  # it is the user's own table of something else
        return None
    marks = []
    for line, row in rows:
        try:
            sizes = {c: number(row.get(c, ""), c) for c in ("x", "y", "diameter_mm")}
        except ValueError as error:
            raise ValueError(f"{path.name}, row {line}: {error}.") from None
        case = row.get("id") or PureWindowsPath(row.get("image", "")).as_posix()
        marks.append({"id": case, **sizes, "kind": row.get("kind", "").lower() or "nodule"})
    return pd.DataFrame(marks) if marks else None
