"""`lunglab lesion`: find or outline each scan's lesions, and write their masks and measures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lunglab.commands.batch import Job, Outcome, Results, Row, batch_folder, run_batch
from lunglab.commands.lesion_api import accepted
from lunglab.commands.lesion_inputs import Point, Request, lesion_jobs
from lunglab.commands.lesion_report import NO_LESION, lesion_row, scan_page, write_report
from lunglab.ct.anatomy import is_mask, shows_lung
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.outline import Outline
from lunglab.ct.inference.tracer import NothingThereError
from lunglab.ct.inference.upright import Upright
from lunglab.files import digest
from lunglab.images.ct import RefusedError
from lunglab.images.writing import mask_bytes
from lunglab.report.html import PICTURES
from lunglab.runtime import cores

_MOST_LABELS = 255
Examined = tuple[Upright | None, list[Outline | Row]]  # a refusal has a row for its outline


def lesion_files(
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    points: Sequence[Point] = (),
    table: Path | None = None,
    series: str | None = None,
    spacing: Sequence[float] = (),
    model: str | Path | None = None,
    form: str | None = None,
    images: bool = True,
    scheduler: str | None = None,
) -> tuple[Results, list[str]]:
    """Do what `lunglab lesion` does. Returns the rows, and sentences on what was passed over.

    Args:
        inputs: files, or folders with scans anywhere below them.
        out: the folder for `results.csv`, `scans.csv`, `report.html` and the masks.
        points, table: where to outline, in every scan or by a table. Without, the finder looks.
        series: the number or UID of the series to take, where a DICOM study has several.
        spacing: millimetres along X, Y and Z, for the scans whose files give none to believe.
        model: a study's work folder, in place of the packaged models.
        form: "png", "nifti" or "dicom-seg"; by default what suits each scan.
        images: whether the page shows the patients.
        scheduler: the address of a Dask cluster that shares these folders.
    """
    out, work = Path(out).expanduser(), Path(model).expanduser().resolve() if model else None
    models = LesionModels.load(work)
    if not points and not table:
        _ = models.finder  # a study without one is refused before anything is read
    variant = f"{work.name} {digest(bytes(work))[:6]}" if work else ""
    jobs, notes = lesion_jobs(inputs, points, table, series, variant, {"model": models.name})
    worker = _Worker(work, form, tuple(spacing), threads=cores() if len(jobs) == 1 else 1)
    if len(jobs) == 1 and not scheduler and (points or not (out / "results.csv").exists()):
        worker = worker.checked(jobs[0])

    with batch_folder(out, "lesion", images) as folder:
        results = run_batch(
            jobs,
            worker,
            (models.name, form, worker.spacing),
            folder,
            extras={PICTURES} if images else set(),
            unit="scans",
            workers=4,
            scheduler=scheduler,
        )
        write_report(results.rows, notes, folder)
    return results, notes


@dataclass(frozen=True)
class _Worker:
    """Does one scan's job. It holds no model, so that it travels to a cluster's workers."""

    work: Path | None
    form: str | None
    spacing: tuple[float, ...]
    threads: int
    done: Examined | None = None

    def checked(self, job: Job) -> "_Worker":
        """Do a lone job ahead, so that a mistyped point is an error that leaves nothing behind."""
        scan, found = self._examined(job.details)
        if scan and found and not any(isinstance(one, Outline) for one in found):
            raise ValueError(" ".join(one["reason"] for one in found if isinstance(one, dict)))
        if scan and self.form:  # as is a format that cannot hold this scan's mask
            mask_bytes(np.ones(scan.scan.pixels.shape, bool), scan.scan, self.form)
        return replace(self, done=(scan, found))

    def __call__(self, job: Job) -> Outcome:
        scan, found = self.done or self._examined(job.details)
        outlines = [one for one in found if isinstance(one, Outline)]
        failures = [one for one in found if isinstance(one, dict)]
        if scan is None:
            return Outcome(failures)
        labels = np.zeros(scan.scan.pixels.shape, np.uint8)
        numbers = _paint(outlines, labels)
        mask = labels.view(bool) if max(numbers, default=0) < 2 else labels
        files: dict[str, bytes] = {}
        shared: Row = {"notes": list(scan.scan.notes)}
        if not found and not shows_lung(scan.volume, scan.likely_sizes[2]):
            shared["notes"].append("It seems to show no air-filled lung, so little was searched.")
        if outlines or self.form != "dicom-seg":  # which cannot be empty
            content, suffix = mask_bytes(mask, scan.scan, self.form)
            shared["mask"] = name = f"mask{suffix}" if job.alone else f"masks/{job.name}{suffix}"
            files[name] = content
        rows = [lesion_row(*pair, scan.scan) for pair in zip(outlines, numbers, strict=True)]
        if PICTURES in job.extras:
            whole = None if job.details.points else labels
            files[f"{PICTURES}/{job.name}.html"] = scan_page(job, outlines, rows, scan, whole)
        return Outcome([row | shared for row in rows + failures or [{"status": NO_LESION}]], files)

    def _examined(self, request: Request) -> Examined:
        models = LesionModels.load(self.work)
        try:
            read = request.source.read()
            if self.spacing and not read.spacing:
                read = replace(read, spacing=self.spacing[: read.pixels.ndim][::-1])
            scan = accepted(read, models)
            if not request.points and is_mask(scan.volume):
                raise RefusedError("It holds so few values that it must be a mask, not a CT scan.")
            if not request.points:
                return scan, [*models.find(scan, threads=self.threads)]
        except RefusedError as error:
            return None, [{"status": "refused", "reason": str(error)}]
        if len(request.points) > _MOST_LABELS:
            raise ValueError(f"A mask holds {_MOST_LABELS} lesions at most: give fewer points.")
        return scan, [_at(point, scan, models) for point in request.points]


def _at(point: Point, scan: Upright, models: LesionModels) -> Outline | Row:
    try:
        return models.outline(scan, point.index_in(scan.scan))
    except NothingThereError as error:
        return {"status": "refused", "reason": f"{point}: {error}"}
    except ValueError as error:
        return {"status": "error", "reason": str(error)}


def _paint(outlines: list[Outline], labels: np.ndarray) -> list[int]:
    """Number the lesions from 1 in `labels`. Two points in one lesion share its number."""
    numbers: list[int] = []
    for outline in outlines:
        if not (number := int(labels[outline.point])):
            outline.paint(labels, number := max(numbers, default=0) + 1)
        numbers.append(number)
    return numbers
