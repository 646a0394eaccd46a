"""Output folders of release 0.1.1, which did not record which file a row came from."""

import csv
import re
from collections.abc import Iterator

from lunglab.commands.inputs import distinct, output_stems
from lunglab.commands.jobs import Entry, Job, Row
from lunglab.files import OutputFolder, digest, read_journal
from lunglab.images.writing import MASK_SUFFIXES
from lunglab.report.html import PICTURES

_MODELS = ["ac66dd1557eade97cb942c4a", "c246c24d1e59bf5e60ac93ae"]  # its packaged two, by digest


def entries(folder: OutputFolder) -> Iterator[Entry]:
    """The rows of its table, and those of earlier batches whose masks are still there."""
    rows: list[Row] = []
    if folder.owns("results.csv"):
        with (folder.path / "results.csv").open(encoding="utf-8", newline="") as file:
            rows = [{k: _typed(k, v) for k, v in row.items() if v} for row in csv.DictReader(file)]
    journal = read_journal(folder.path / ".lunglab-done")
    done = {row["mask"]: (stamp, row) for _, stamp, row, _ in journal if "mask" in row}
    listed = {row.get("mask") for row in rows}
    rows += [row for mask, (_, row) in done.items() if mask not in listed]
    for name, row in zip(distinct(map(_stem, rows)), rows, strict=True):
        row = {"status": "accepted", "reason": "", "model": "lunglab 0.1.1"} | row
        mask, label = row.get("mask", ""), row.pop("file").removeprefix("./")
        own = filter(folder.owns, (mask, f"{PICTURES}/{name}.jpg"))
        files = {file: folder.stamp(file) or "" for file in own}
        forms = [form for form, end in MASK_SUFFIXES.items() if mask.endswith(end)]
        state = done[mask][0] if mask in done else ""
        yield Entry(name, label, state=state, extras=forms, rows=[row], files=files)


def is_of(entry: Entry, job: Job) -> bool:
    """Whether such an entry is an earlier result of this job, which may then take its place."""
    mask = entry.rows[0].get("mask", "").removeprefix("./")
    if "mask" in job.cells or not mask:  # a grade, or a film that has no mask to lose
        return job.cells.get("mask", "") == mask
    state = job.sources[0].stat() if job.sources[0].exists() else None
    version = state and (state.st_size, state.st_mtime_ns, state.st_ctime_ns)
    stamps = (
        ["0.1.1", [job.variant, *entry.extras, *_MODELS], mask, thumbnail, [version]]
        for thumbnail in (f"{PICTURES}/{entry.name}.jpg", "")
    )
    return entry.state in (digest(repr(stamp).encode()) for stamp in stamps)


def _stem(row: Row) -> str:
    folder, _, below = row.get("mask", "").partition("/")
    return output_stems([below if folder == "masks" else row["file"]])[0]


def _typed(column: str, cell: str) -> object:
    if column not in ("file", "mask") and re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", cell):
        return int(cell) if cell.isdecimal() else float(cell)
    return cell
