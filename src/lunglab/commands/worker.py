"""What `segment`, `grade` and `evaluate` share: the model at work, its pictures and its output."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lunglab.commands.batch import Job, Outcome, Results, Row, write_table
from lunglab.commands.films import Film
from lunglab.files import OutputFolder, digest
from lunglab.images.formats import files_of
from lunglab.images.scan import Scan
from lunglab.report.batch import films_page
from lunglab.report.html import PICTURES
from lunglab.report.pictures import outlined
from lunglab.xray.inference.api import current_model
from lunglab.xray.inference.model import LungModel

MANIFEST = "manifest.csv"
_SIDE = 512  # of a film's picture: enough to judge a mask by, in about 25 kB


@dataclass
class Worker:
    """Does one film's job. It holds no model, so that it travels to a cluster's workers."""

    work: str | Path | None
    extent: str

    def __post_init__(self) -> None:
        self.work = Path(self.work).expanduser().resolve() if self.work else None
        self.model.require_extent(self.extent)

    @property
    def model(self) -> LungModel:
        return current_model(self.work, threads=1)

    @property
    def variant(self) -> str:
        """What makes its results stand beside another run's, and not in their place."""
        own = self.work and f" {Path(self.work).name} {digest(bytes(Path(self.work)))[:6]}"
        return f"{self.extent}{own or ''}"

    def jobs(self, films: list[Film]) -> list[Job]:
        variant, cells = self.variant, {"extent": self.extent, "model": self.model.name}
        jobs = []
        for film in films:
            about, also, named = self.inputs(film)
            sources = (film.image, *about)
            read = [file for path in sources + also for file in files_of(path)]
            also = tuple(file for file in read if file not in sources)
            options = " ".join(film.stated)
            jobs.append(Job(film.label, sources, variant, film, also, options, cells | named))
        return jobs

    def inputs(self, film: Film) -> tuple[tuple[Path, ...], tuple[Path, ...], Row]:
        """Beside the film: the files that a job is about, others that it reads, and their names."""
        return (), (), {}

    def corrected(self, row: Row, scan: Scan, mask: np.ndarray) -> Outcome:
        """The cells and files that take the place of a row's, once its mask has been corrected."""
        return Outcome([{}])


def drawn(
    job: Job,
    scan: Scan,
    regions: Mapping[str, np.ndarray | None],
    widths: Mapping[str, tuple] | None = None,
    heat: np.ndarray | None = None,
) -> tuple[Row, dict[str, bytes]]:
    """A film for the viewer, if the job asks for pictures: its part of the row, and its files."""
    if PICTURES not in job.extras:
        return {}, {}
    outlines = {name: region for name, region in regions.items() if region is not None}
    picture = outlined(scan.pixels, side=_SIDE, outlines=outlines)
    if heat is not None:  # on one scale for all films, so that a low score hardly glows
        picture = replace(picture, heat=0.6 * heat)
    data = picture.data(f"{PICTURES}/{job.name}.jpg", f"{PICTURES}/{job.name}.png")
    files = {data["src"]: picture.jpeg} | ({} if heat is None else {data["heat"]: picture.heat_png})
    for name, ends in (widths or {}).items():
        data["outlines"][f"{name.capitalize()} width"] = _ruler(ends, scan.pixels.shape)
    return {"picture": data}, files


def traced(mask: np.ndarray) -> str:
    """A mask's outline, as the viewer takes it."""
    [path] = outlined(mask.view(np.uint8), mask, side=_SIDE).data("unused")["outlines"].values()
    return path


def publish(
    command: str, results: Results, columns: list[str], notes: list[str], folder: OutputFolder
) -> None:
    """Write results.csv and the review desk, and print the notes."""
    if earlier := len(results.rows) - len(results.asked):
        notes = [*notes, f"Rows kept from earlier runs into this folder: {earlier}."]
    reviewed = [c for c in ("decision", "corrected") if any(row.get(c) for row in results.rows)]
    write_table(results.rows, columns + reviewed, folder)
    tables = ["results.csv", *[MANIFEST] * folder.owns(MANIFEST)]
    folder.write("report.html", films_page(command, results.rows, notes, tables, folder.path))
    for note in notes:
        print(note)


def _ruler(ends: tuple, shape: tuple[int, ...]) -> str:
    """A line between two (x, y) pixels with a tick at each end, in thousandths of the picture."""
    (x0, y0), (x1, y1) = np.rint(np.multiply(ends, 1000) / shape[::-1]).astype(int).tolist()
    tick = "m0-12v24" if abs(x1 - x0) > abs(y1 - y0) else "m-12 0h24"
    return f"M{x0} {y0}L{x1} {y1}{tick}M{x0} {y0}{tick}"
