"""`lunglab segment`: the lungs and the heart on many films, with their sizes."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from lunglab.commands.batch import Job, Outcome, Row, batch_folder, joined, run_batch
from lunglab.commands.films import find_films
from lunglab.commands.review import Review
from lunglab.commands.worker import Worker, drawn, publish
from lunglab.images.grey import window
from lunglab.images.scan import NO_SPACING, Scan
from lunglab.images.writing import MASK_SUFFIXES, mask_bytes
from lunglab.report.html import PICTURES
from lunglab.xray.inference.api import current_tb_model, tb_version
from lunglab.xray.inference.lungs import ZONES, Lungs

CROPS = "crops"
_HEAT_SIDE = 48
_SIDES, _EDGES = ("right", "left"), ("top", "left", "bottom", "right")
_SIZES = [
    *("left_pixels", "right_pixels", "left_cm2", "right_cm2", "spacing_source"),
    *("ctr", "heart_pixels", "heart_cm2"),
    *(f"{side}_box_{edge}" for side in _SIDES for edge in _EDGES),
    *(f"{side}_{zone}_{unit}" for unit in ("pixels", "cm2") for side in _SIDES for zone in ZONES),
]
_COLUMNS = ["file", "status", "reason", "predicted_iou", "mask", *_SIZES, "extent", "model"]
_EXTRA_COLUMNS = {"tb": ["tb_score", "tb_model"], "labels": ["labels"], CROPS: ["crop"]}


def segment_files(
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    extent: str = "visible",
    model: str | Path | None = None,
    form: str = "png",
    tb: bool = False,
    crops: bool = False,
    labels: bool = False,
    images: bool = True,
    decisions: Path | None = None,
    corrected: Path | None = None,
    scheduler: str | None = None,
) -> list[Row]:
    """Write masks, results.csv and report.html, as `lunglab segment` does.

    Args:
        inputs: Films, folders of films, and manifests.
        out: The output folder. Earlier results in it stay, and finished films are skipped.
        extent: "visible", or "whole" to include the lung behind the heart.
        model: A study's work folder, to use in place of the packaged model.
        form: The masks' format: "png", "nifti" or "dicom-seg".
        tb, crops, labels: Add a tuberculosis score, each film cut to its lungs, and a map of
            lungs and heart.
        images: False leaves every picture of a patient out.
        decisions, corrected: A CSV file saved from the page, and a folder of corrected masks.
            They give manifest.csv.
        scheduler: The address of a Dask cluster that shares these folders.

    Returns:
        These inputs' rows of results.csv, as dictionaries.

    >>> rows = segment_files(["films"], "out", tb=True)
    >>> [row["file"] for row in rows if row["status"] == "review"]
    """
    if crops and not images:
        raise ValueError("Crops are pictures of patients: leave out --crops or --no-images.")
    paths, out = [Path(path).expanduser() for path in inputs], Path(out).expanduser()
    review = Review(decisions, corrected)
    films, notes = find_films(paths, without=corrected)
    worker = Segmenter(model, extent, form)
    wanted = {"tb": tb, "labels": labels, CROPS: crops, PICTURES: images, form: True}
    extras = {name for name, asked in wanted.items() if asked}
    jobs, recipe = worker.jobs(films), [worker.model.name, form, tb_version(worker.work)]
    with batch_folder(out, "segment", images) as folder:
        results = run_batch(jobs, worker, recipe, folder, extras=extras, scheduler=scheduler)
        notes += review.apply(results, films, worker, folder)
        columns = list(_COLUMNS)
        for extra, added in _EXTRA_COLUMNS.items():
            if extra in extras or any(added[0] in row for row in results.rows):
                columns += added
        publish("segment", results, columns, notes, folder)
    return results.asked


@dataclass
class Segmenter(Worker):
    form: str = "png"

    def corrected(self, row: Row, scan: Scan, mask: np.ndarray) -> Outcome:
        lungs = replace(self.model.segment(scan, self.extent), corrected=mask)
        extras = {extra for extra, columns in _EXTRA_COLUMNS.items() if columns[0] in row}
        cells, files = _files(row["corrected"].removesuffix(".png"), extras, lungs, scan, self.form)
        sizes = dict.fromkeys(_SIZES) | (_sizes(lungs, scan) if lungs.boxes else {})
        return Outcome([sizes | cells | {"mask": row["corrected"]}], files)

    def __call__(self, job: Job) -> Outcome:
        scan = job.details.read()
        lungs = self.model.segment(scan, self.extent)
        row: Row = {"status": lungs.status, "reason": lungs.reason}
        if lungs.mask is None:
            picture, files = drawn(job, scan, {})
            return Outcome([row | picture], files)

        row["predicted_iou"], heat = round(lungs.predicted_iou, 4), None
        if not scan.spacing and scan.spacing_note != NO_SPACING:
            row["reason"] = joined(lungs.reason, f"areas in pixels only: {scan.spacing_note}")
        if "tb" in job.extras:
            found = current_tb_model(self.work, threads=1).detect(lungs)
            row |= {"tb_score": found.score, "tb_model": found.model}
            heat = found.heat_at((_HEAT_SIDE, _HEAT_SIDE))
        regions = {"lungs": lungs.mask, "heart": lungs.heart}
        picture, files = drawn(job, scan, regions, lungs.widths, heat)
        # Formats that earlier runs asked for stay beside this run's, which the row names.
        for form in sorted(job.extras & MASK_SUFFIXES.keys(), key=self.form.__eq__):
            cells, written = _files(job.name, job.extras, lungs, scan, form)
            row, files = row | cells, files | written
        return Outcome([row | _sizes(lungs, scan) | picture], files)


def _files(
    name: str, extras: Set[str], lungs: Lungs, scan: Scan, form: str
) -> tuple[Row, dict[str, bytes]]:
    """A film's files: their names by column, and their contents by name."""
    made = {}
    if lungs.corrected is None and lungs.mask is not None and lungs.right is not None:
        mask = lungs.mask.view(np.uint8) + lungs.right if form == "dicom-seg" else lungs.mask
        made["mask"] = ("masks", *mask_bytes(mask, scan, form, ("Left lung", "Right lung")))
    if "labels" in extras and lungs.labels is not None:
        names = ("Right lung", "Left lung", "Heart")[: 3 if lungs.heart is not None else 2]
        made["labels"] = ("labels", *mask_bytes(lungs.labels, scan, form, names))
    if CROPS in extras and lungs.crop is not None:
        made["crop"] = (CROPS, _png(lungs.crop), ".png")
    cells = {column: f"{folder}/{name}{end}" for column, (folder, _, end) in made.items()}
    return cells, {cells[column]: content for column, (_, content, _) in made.items()}


def _sizes(lungs: Lungs, scan: Scan) -> Row:
    areas = dict(lungs.zones or {})
    areas |= {side: sum(areas[f"{side}_{zone}"] for zone in ZONES) for side in _SIDES}
    if lungs.heart is not None:
        areas["heart"] = int(np.count_nonzero(lungs.heart))
    row: Row = {f"{name}_pixels": area for name, area in areas.items()}
    if scan.spacing:
        cm2 = math.prod(scan.spacing) / 100
        row |= {f"{name}_cm2": round(area * cm2, 1) for name, area in areas.items()}
        row["spacing_source"] = scan.spacing_note
    if lungs.ctr is not None:
        row["ctr"] = round(lungs.ctr, 3)
    for side, box in (lungs.boxes or {}).items():
        row |= {f"{side}_box_{edge}": at for edge, at in zip(_EDGES, box, strict=True)}
    return row


def _png(pixels: np.ndarray) -> bytes:
    """8 and 16 bits stay as they are; other values are spread over 16 bits."""
    if pixels.dtype not in (np.uint8, np.uint16):
        unit = window(pixels, float(pixels.min()), float(pixels.max()))
        pixels = np.rint(unit * 65535).astype(np.uint16)
    return cv2.imencode(".png", pixels)[1].tobytes()
