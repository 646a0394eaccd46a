"""`lunglab segment` and `lunglab grade`."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lunglab.commands.batch import Job, Outcome, batch_folder, run_batch, write_table
from lunglab.commands.inputs import find_images
from lunglab.files import file_digest
from lunglab.images.reading import IMPORTING, read_mask, read_picture
from lunglab.images.scan import Scan
from lunglab.images.writing import MASK_SUFFIXES, png_bytes
from lunglab.report.batch import Row, report_body
from lunglab.report.html import PICTURES, page
from lunglab.report.pictures import jpeg, outlined
from lunglab.xray.inference.api import current_model
from lunglab.xray.inference.model import GOOD_IOU, LOW_GRADE, LungModel, Lungs

_COLUMNS = ["file", "status", "reason", "predicted_iou", "mask"]
_AREAS = ["left_pixels", "right_pixels", "left_cm2", "right_cm2"]
_SMALLEST_FILM = 220  # millimetres along its longer side, from the age of 12
_NO_AREAS = "areas in pixels only: the stated spacing is too small for the patient's age"


def segment_files(
    inputs: list[Path],
    out: Path,
    *,
    extent: str = "visible",
    model: str | Path | None = None,
    form: str = "png",
    images: bool = True,
    scheduler: str | None = None,
) -> list[Row]:
    """Write masks, results.csv and report.html for these files and folders; returns the rows."""
    worker = _Worker(_anchored(model), extent, form)
    jobs = [Job(label, (path,), f"{extent} {form}") for label, path in find_images(inputs).items()]
    return _run("segment", jobs, worker.segment, worker, out, images, scheduler)


def _run(command, jobs, work, worker, out, images, scheduler=None):
    recipe, title = worker.recipe(), "Lung masks"
    with batch_folder(out, command, images) as folder:
        extras = {PICTURES} if images else set()
        results = run_batch(jobs, work, recipe, folder, extras=extras, scheduler=scheduler)
        write_table(results.rows, _COLUMNS + _AREAS, folder)
        shown = [r if images else r | {"thumbnail": ""} for r in results.rows]
        folder.write("report.html", page(title, report_body(title, shown, out)))
    return results.asked


def grade_files(
    manifest: Path,
    out: Path,
    *,
    extent: str = "visible",
    model: str | Path | None = None,
    images: bool = True,
) -> list[Row]:
    """Write the predicted IoU of each mask in a manifest; returns the rows."""
    from lunglab.datasets.manifest import read_manifest

    def shown(path: Path) -> str:
        inside = (
            path.is_relative_to(manifest.parent)
            and ".." not in path.relative_to(manifest.parent).parts
        )
        return path.relative_to(manifest.parent).as_posix() if inside else path.name

    manifest = manifest.absolute()
    cases = read_manifest(manifest).cases
    if not cases.masks.map(bool).any():
        raise ValueError(
            f"{manifest.name} names no masks. It needs a `mask` column beside `image`."
        )
    worker = _Worker(_anchored(model), extent, "grade")
    jobs = [
        Job(shown(image), (image, *masks), extent, " + ".join(map(shown, masks)))
        for image, masks in zip(cases.image, cases.masks, strict=True)
    ]
    return _run("grade", jobs, worker.grade, worker, out, images)


@dataclass(frozen=True)
class _Worker:
    """Holds no model, so that it travels to a cluster's workers, which load their own."""

    work: Path | None
    extent: str
    form: str

    @property
    def model(self) -> LungModel:
        return current_model(self.work, threads=1)

    def recipe(self) -> list:
        self.model.require_extent(self.extent)
        return [self.extent, self.form, *map(file_digest, LungModel.files(self.work))]

    def segment(self, job: Job) -> Outcome:
        scan = read_picture(job.sources[0])
        lungs = self.model.segment(scan.pixels, self.extent)
        row, files = _described(job, lungs, lungs.mask)
        if lungs.mask is not None:
            name = f"masks/{job.name}{MASK_SUFFIXES[self.form]}"
            row |= {"predicted_iou": round(lungs.predicted_iou, 4), "mask": name}
            row |= _areas(lungs, scan)
            files[name] = self._encoded(lungs, scan)
        return Outcome([row], files)

    def grade(self, job: Job) -> Outcome:
        image, *masks = job.sources
        if not masks:
            raise ValueError("Its row names no mask.")
        lungs, mask = self.model.segment(read_picture(image).pixels, self.extent), read_mask(*masks)
        grade = self.model.grade(lungs, mask)
        row, files = _described(job, lungs, mask)
        if lungs.status != "refused":
            good = grade >= GOOD_IOU
            row |= {"status": "accepted" if good else "review", "reason": "" if good else LOW_GRADE}
        return Outcome([row | {"predicted_iou": round(grade, 4), "mask": job.details}], files)

    def _encoded(self, lungs: Lungs, scan: Scan) -> bytes:
        assert lungs.mask is not None and lungs.left is not None
        if self.form == "dicom-seg":
            with IMPORTING:
                from lunglab.images.dicom_seg import dicom_seg_bytes

            return dicom_seg_bytes(lungs.left, lungs.mask ^ lungs.left, scan)
        if self.form == "nifti":
            with IMPORTING:
                from lunglab.images.nifti import nifti_bytes

            return nifti_bytes(lungs.mask, scan)
        return png_bytes(lungs.mask)


def _anchored(work: str | Path | None) -> Path | None:
    """A path that means the same on a cluster's workers."""
    return Path(os.path.expanduser(work)).absolute() if work else None


def _described(job: Job, lungs: Lungs, mask: np.ndarray | None) -> tuple[Row, dict[str, bytes]]:
    name = f"{PICTURES}/{job.name}.jpg" * (PICTURES in job.extras)
    row = {"status": lungs.status, "reason": lungs.reason, "thumbnail": name}
    return row, {name: jpeg(outlined(lungs.picture, mask))} if name else {}


def _areas(lungs: Lungs, scan: Scan) -> Row:
    assert lungs.mask is not None and lungs.left is not None
    left = int(np.count_nonzero(lungs.left))
    right = int(np.count_nonzero(lungs.mask)) - left
    areas: Row = {"left_pixels": left, "right_pixels": right}
    if _has_stale_spacing(scan):
        areas["reason"] = "; ".join(filter(None, [lungs.reason, _NO_AREAS]))
    elif scan.spacing:
        cm2 = math.prod(scan.spacing) / 100
        areas |= {"left_cm2": round(left * cm2, 1), "right_cm2": round(right * cm2, 1)}
    return areas


def _has_stale_spacing(scan: Scan) -> bool:
    """The RSNA and SIIM sets shrank their films to 1024 pixels, and kept the detector's spacing."""
    if not scan.spacing or scan.dicom is None:
        return False
    years = re.fullmatch(r"(\d+)Y?", str(scan.dicom.get("PatientAge")))
    longer = np.multiply(scan.pixels.shape, scan.spacing).max()
    return years is not None and int(years[1]) >= 12 and longer < _SMALLEST_FILM
