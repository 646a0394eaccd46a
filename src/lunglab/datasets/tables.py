"""Tables as spreadsheets save them: .xlsx, or text with any of the usual separators."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lunglab.images.formats import reading

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_OTHER_NAMES = {
    "patient_id": "patient",
    "patientid": "patient",
    "image_path": "image",
    "mask_path": "mask",
    "mask_left": "left_mask",
    "mask_right": "right_mask",
    "heart_mask": "heart",
    **{f"coord_{axis}": f"coord{axis}" for axis in "xyz"},
}
_TITLE_ROWS = 50  # how far down the header is looked for
Rows = list[tuple[int, list[str]]]

warnings.filterwarnings("ignore", module="openpyxl")  # it remarks on styles that it passes over


class MissingColumn(ValueError):
    """The table has none of the columns by which its header is found."""


def read_table(path: Path, *keys: str) -> list[tuple[int, dict[str, str]]]:
    """Each row's number and its cells as text, by column names in lower case with underscores.

    The header is the first row that has a column named as one of `keys`. Blank rows are left out.
    """
    with reading(path):
        content = path.read_bytes()
        sheets = _sheets(content) if content.startswith(b"PK\3\4") else _texts(content, keys)
        found = next(filter(None, (_from_header(rows, keys) for rows in sheets)), None)
    if not found:
        raise MissingColumn(f"{path.name} has no column named {' or '.join(map(repr, keys))}.")
    header, rows = _names(found[0][1]), []
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise ValueError(f"{path.name} has two columns named {min(twice)}.")
    for number, cells in found[1:]:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise ValueError(f"{path.name}, row {number}: more cells than the header has.")
        if any(cells) and _names(cells)[: len(header)] != header:
            rows.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    return rows


def number(cell: str, column: str) -> float:
    """A cell's number, with a decimal point or comma; NaN for a blank."""
    with suppress(ValueError):
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
        if not math.isinf(value):
            return value
    raise ValueError(f"the {column} {cell!r} is not a number")


def column_name(heading: str) -> str:
    """A heading as `read_table` names its column."""
    name = re.sub(r"[\s-]+", "_", heading.strip().lower())
    return _OTHER_NAMES.get(name, name)


def _from_header(rows: Rows, keys: tuple[str, ...]) -> Rows:
    starts = (n for n, (_, cells) in enumerate(rows[:_TITLE_ROWS]) if set(keys) & {*_names(cells)})
    return rows[next(starts, len(rows)) :]


def _names(cells: list[str]) -> list[str]:
    return list(map(column_name, cells))


def _sheets(content: bytes) -> Iterator[Rows]:
    from openpyxl import load_workbook

    for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True):
        sheet.reset_dimensions()  # some writers state too few rows
        rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        yield list(enumerate(rows, 1))


def _texts(content: bytes, keys: tuple[str, ...]) -> Iterator[Rows]:
    from bs4 import UnicodeDammit

    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old or a locked Excel file. Save it as .xlsx or CSV")
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    lines = list(io.StringIO(text, newline=None))
    for start, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in ",;\t|":
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if set(keys) & set(_names(header)):
                yield list(_parsed(lines[start:], start + 1, delimiter, len(header)))


def _parsed(
    lines: list[str], first: int, delimiter: str, columns: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        [line.rstrip("\n") + "\n" for line in lines], delimiter=delimiter, skipinitialspace=True
    )
    start = 0
    try:
        for cells in reader:
            # A cell may span lines, but not take in what reads as a row or end at a stray quote.
            if inside := [line for cell in cells for line in cell.split("\n")[1:]]:
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
                if any(line.count(delimiter) == columns - 1 for line in inside):
                    raise csv.Error
            yield first + start, cells
            start = reader.line_num
    except csv.Error:
        raise ValueError(f"a quote in row {first + start} is not closed") from None
