"""The scans that `lunglab lesion` is given, and the points in each."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path, PurePosixPath

from lunglab.commands.batch import Job, Row
from lunglab.commands.inputs import distinct, files_below
from lunglab.datasets.tables import number, read_table
from lunglab.files import digest
from lunglab.images.ct import ScanSource, find_scans
from lunglab.images.formats import files_of, stem
from lunglab.images.scan import Scan


@dataclass(frozen=True)
class Point:
    """A file's own indices (column, row and slice); or with `mm`, patient coordinates (LPS)."""

    values: tuple[float, ...]
    mm: bool = False

    def index_in(self, scan: Scan) -> tuple[int, ...]:
        return scan.index_at_mm(self.values) if self.mm else scan.index_at(self.values)

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self.values) + " mm" * self.mm


@dataclass(frozen=True)
class Request:
    source: ScanSource
    points: tuple[Point, ...]  # with none, the finder looks


def lesion_jobs(
    inputs: Sequence[str | Path],
    points: Sequence[Point],
    table: Path | None,
    series: str | None,
    variant: str,
    cells: Row,
) -> tuple[list[Job], list[str]]:
    """A job for each scan, and sentences on what was passed over."""
    sources, skipped = _sources(inputs, series)
    notes = [f"Left out: {count} x {kind}." for kind, count in skipped.items()]
    wanted = dict.fromkeys(sources, tuple(points))
    if table:
        listed, elsewhere = _listed_points(table.expanduser(), sources)
        wanted = {label: (*points, *listed[label]) for label in sources if label in listed}
        if elsewhere:
            notes.append(f"{elsewhere} rows of {table.name} name scans that are not in the input.")
        if unlisted := len(sources) - len(wanted):
            notes.append(f"Left out: {unlisted} scans that {table.name} does not name.")
    jobs = []
    for label, own in wanted.items():
        source, own = sources[label], tuple(dict.fromkeys(own))
        files = tuple(file for one in source.files for file in files_of(one))
        at = " ".join(map(str, own)) if len(own) < 4 else digest(repr(own).encode())[:8]
        words = variant, f"at {at}" if own else ""
        request, kind = Request(source, own), " ".join(filter(None, words))
        jobs.append(Job(label, files, kind, request, options=repr(own), cells=cells))
    return jobs, notes


def _sources(
    inputs: Sequence[str | Path], series: str | None
) -> tuple[dict[str, ScanSource], Counter[str]]:
    """Each scan by its label: its path from the input down, never an absolute one."""
    paths = list(dict.fromkeys(Path(os.path.abspath(os.path.expanduser(one))) for one in inputs))
    labels: dict[ScanSource, str] = {}
    skipped: Counter[str] = Counter()
    for path in paths:
        found, passed_over = find_scans(path, series)
        skipped += passed_over
        given = set(files_below(path, skipped)) if path.is_dir() else {path}
        for source in (source for source in found if source.files[0] in given):
            root = path if len(paths) == 1 and source.path != path else path.parent
            label = source.path.relative_to(root).as_posix()
            labels.setdefault(source, label.encode(errors="replace").decode())
    if not labels:
        only = ", ".join(f"{count} x {kind}" for kind, count in skipped.items())
        names = ", ".join(map(str, inputs))
        raise ValueError(f"There is no CT scan in {names}{f', only {only}' * bool(only)}.")
    return dict(zip(distinct(labels.values()), labels, strict=True)), skipped


def _listed_points(table: Path, sources: dict[str, ScanSource]) -> tuple[dict[str, list], int]:
    """The points of each scan, and how many rows name none of the scans."""
    known = defaultdict(set)
    for label, source in sources.items():
        for name in source.uid, label, *_endings(source.path):
            known[name].add(label)
    points, elsewhere = defaultdict(list), 0
    for line, row in read_table(table, "file", "seriesuid"):
        name = row.get("file") or row.get("seriesuid", "")
        path = PurePosixPath(name.replace("\\", "/"))
        beside = Path(os.path.abspath(table.parent / path)).as_posix()
        labels = {name} & sources.keys() or known[beside] or known[str(path)]
        try:
            if len(labels) > 1:
                raise ValueError(f"{name} could be {' or '.join(sorted(labels)[:3])}")
            for label in labels:
                points[label].append(_point(row))
        except ValueError as error:
            raise ValueError(f"{table.name}, row {line}: {error}.") from None
        elsewhere += not labels
    if not points:
        example = next(iter(sources))
        raise ValueError(f"No row of {table.name} names a scan of the input, such as {example}.")
    return points, elsewhere


def _endings(path: Path) -> list[str]:
    """The ways in which a table can name a file: its last parts, with or without the suffix."""
    whole = path.parts, path.with_name(stem(path) or path.name).parts
    return [Path(*parts[start:]).as_posix() for parts in whole for start in range(len(parts))]


def _point(row: dict[str, str]) -> Point:
    mm, indices = "coordx" in row, ["x", "y", "slice"] if row.get("slice") else ["x", "y"]
    columns = ["coordx", "coordy", "coordz"] if mm else indices
    values = tuple(number(row.get(column, ""), column) for column in columns)
    if not all(map(isfinite, values)):
        raise ValueError("a point needs x, y and in a volume slice; or coordX, coordY and coordZ")
    return Point(values, mm)
