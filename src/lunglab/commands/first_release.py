"""Output folders of release 0.1.1, which did not record which file a row came from."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

import cv2
import numpy as np

from lunglab.commands.inputs import distinct, output_stems
from lunglab.commands.jobs import Entry, Job, Row
from lunglab.files import OutputFolder, digest, read_journal
from lunglab.images.geometry import resize
from lunglab.images.reading import read_picture
from lunglab.images.writing import MASK_SUFFIXES
from lunglab.metrics import pearson
from lunglab.report.html import PICTURES

_JOURNAL = ".lunglab-done"
_MODELS = ["ac66dd1557eade97cb942c4a", "c246c24d1e59bf5e60ac93ae"]  # its packaged two, by digest
# A film correlates with its own thumbnail above this; with another's, up to 0.91.
_SAME_PICTURE = 0.99


def entries(folder: OutputFolder) -> Iterator[Entry]:
    """The rows of its table, and those of earlier batches whose masks are still there."""
    rows: list[Row] = []
    if folder.owns("results.csv"):
        with (folder.path / "results.csv").open(encoding="utf-8", newline="") as file:
            rows = [{k: _typed(k, v) for k, v in row.items() if v} for row in csv.DictReader(file)]
    if folder.owns("report.html"):
        title = re.search(
            rb"<h1>[\w ]+\((visible|whole)\)", (folder.path / "report.html").read_bytes()
        )
        rows = [{"extent": title[1].decode()} | row for row in rows] if title else rows
    done = list(read_journal(folder.path / _JOURNAL))
    stamps = {row.get("mask"): stamp for _, stamp, row, _ in done}
    unlisted = {row["mask"]: row for _, _, row, _ in done if "mask" in row}
    for row in rows:
        unlisted.pop(row.get("mask"), None)
    rows += unlisted.values()
    for name, row in zip(distinct(map(_stem, rows)), rows, strict=True):
        row = {"status": "accepted", "reason": "", "model": "lunglab 0.1.1"} | row | {"id": name}
        mask, picture = row.get("mask", ""), f"{PICTURES}/{name}.jpg"
        files = {file: folder.stamp(file) or "" for file in (mask, picture) if folder.owns(file)}
        if picture in files:
            height, width, _ = _colours(folder, picture).shape
            row["picture"] = {"src": picture, "width": width, "height": height}
        label = row.pop("file").removeprefix("./")
        forms = [
            form for form, end in MASK_SUFFIXES.items() if mask.endswith(end) and mask in files
        ]
        yield Entry(name, label, state=stamps.get(mask, ""), extras=forms, rows=[row], files=files)


def is_of(entry: Entry, job: Job, folder: OutputFolder) -> bool:
    """Whether such an entry is an earlier result of this job, which may then take its place."""
    [row] = entry.rows
    mask, picture = row.get("mask", "").removeprefix("./"), f"{PICTURES}/{entry.name}.jpg"
    if row.get("extent", job.variant) != job.variant:
        return False
    if "mask" in job.cells:  # a grade
        return job.cells["mask"] == mask
    if not mask:
        return True
    with suppress(OSError, ValueError):
        state = job.sources[0].stat()
        versions = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns)]
        for thumbnail in picture, "":
            stamp = ["0.1.1", [job.variant, *entry.extras, *_MODELS], mask, thumbnail, versions]
            if digest(repr(stamp).encode()) == entry.state:
                return True
        return "extent" in row and _shows(folder, picture, read_picture(job.sources[0]).pixels)
    return False


def _shows(folder: OutputFolder, picture: str, film: np.ndarray) -> bool:
    """For films that were copied since: whether a thumbnail, away from its outline, is of one."""
    colours = _colours(folder, picture)
    small = resize(film, colours.shape[:2])
    grey = (np.ptp(colours, 2) < 8) & (colours[..., 0] > 8) & (colours[..., 0] < 247)
    return grey.any() and pearson(colours[grey, 0], small[grey]) > _SAME_PICTURE


def _colours(folder: OutputFolder, picture: str) -> np.ndarray:
    colours = cv2.imdecode(np.fromfile(folder.path / picture, np.uint8), cv2.IMREAD_COLOR)
    if colours is None:
        raise ValueError(f"{picture} is damaged.")
    return colours


def _stem(row: Row) -> str:
    folder, *below = PurePosixPath(row.get("mask", "_")).parts
    return output_stems(["/".join(below) if folder == "masks" else row["file"]])[0]


def _typed(column: str, cell: str) -> object:
    if column not in ("file", "mask") and re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", cell):
        return int(cell) if cell.isdecimal() else float(cell)
    return cell
