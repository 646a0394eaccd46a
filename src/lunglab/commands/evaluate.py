"""`lunglab evaluate`: how the model's masks, or another tool's, overlap with references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lunglab import metrics
from lunglab.commands.batch import Job, Outcome, Row, batch_folder, run_batch, write_table
from lunglab.commands.films import Film, listed_films
from lunglab.commands.grade import Grader, extent_hint
from lunglab.commands.inputs import output_stems
from lunglab.commands.matching import match_masks
from lunglab.commands.summary import groupings, summarise
from lunglab.commands.worker import drawn
from lunglab.datasets.cases import patients
from lunglab.datasets.tables import column_name
from lunglab.images.reading import read_mask
from lunglab.images.scan import Scan
from lunglab.report import evaluation as report
from lunglab.report.html import PICTURES
from lunglab.xray.inference.lungs import Lungs

_COLUMNS = ["file", "status", "reason", "predicted_iou", "mask", "reference", "patient"]
_HEART_COLUMNS = ["heart_iou", "ctr", "reference_ctr", "ctr_error"]
_PREDICTION = "prediction"  # the manifest's column of another tool's masks


def evaluate_files(
    manifest: Path,
    out: Path,
    *,
    masks: str | None = None,
    by: Sequence[str] = (),
    extent: str = "visible",
    model: str | Path | None = None,
    images: bool = True,
    scheduler: str | None = None,
) -> list[Row]:
    """Score masks against a manifest's, and write results.csv, summary.csv and report.html.

    Args:
        masks: Another tool's masks, to score in place of the model's: a column of the manifest,
            or a folder of files named as the films are. By default the column `prediction`.
        by: Columns of the manifest to give the scores by, besides the usual ones such as `sex`.
        extent, model, images, scheduler: As for `segment_files`.
    """
    everything = listed_films(manifest, extent)
    masks = masks or (_PREDICTION if _PREDICTION in everything[0].cells else None)
    tool = "/".join(Path(masks).parts[-2:]) or "." if masks else ""
    worker = Scorer(model, extent, tool)
    films, notes = _referenced(everything, tool or worker.model.name)
    if blank := [film for film in films if film.cells.get("patient") == ""]:
        raise ValueError(f"{manifest.name} names no patient for {blank[0].label}.")
    groups = groupings([film.cells for film in films], list(map(column_name, by)))
    if masks:
        films = _with_predictions(films, masks, manifest)
    recipe, jobs, extras = worker.model.name, worker.jobs(films), {PICTURES} if images else set()
    with batch_folder(out, "evaluate", images) as folder:
        folder.require_free("summary.csv", "summary.tex")
        results = run_batch(
            jobs, worker, recipe, folder, extras=extras, exclusive=True, scheduler=scheduler
        )
        rows = results.asked
        for index, (row, patient) in enumerate(zip(rows, _patients(films), strict=True)):
            row["patient"] = patient
            row["groups"] = {name: values[index] for name, values in groups.items()}
        notes += extent_hint(rows, extent, "iou")
        summary = summarise(rows)
        hearts = [name for name in _HEART_COLUMNS if any(name in row for row in rows)]
        columns = dict.fromkeys([*_COLUMNS, *report.OVERLAPS, *hearts, "extent", "model", *groups])
        write_table([row["groups"] | row for row in rows], list(columns), folder)
        folder.write("summary.csv", report.summary_csv(summary, rows, tool))
        folder.write("summary.tex", report.summary_latex(summary, rows))
        folder.write("report.html", report.evaluation_page(summary, rows, tool, notes, folder.path))
    print(report.headline(summary), *notes, sep="\n")
    return rows


def _referenced(films: list[Film], scored: str) -> tuple[list[Film], list[str]]:
    """The films that have a fair reference, and sentences on the others."""
    masked = [film for film in films if film.masks]
    kept = [film for film in masked if film.cells.get("drawn_by") != scored]
    if not kept:
        raise ValueError(f"Every mask was drawn by {scored}, which cannot be its own reference.")
    left_out = {
        "they have no reference": len(films) - len(masked),
        "the model drew their reference, which leaves its harder films": len(masked) - len(kept),
    }
    return kept, [f"Films left out because {why}: {n}." for why, n in left_out.items() if n]


def _patients(films: list[Film]) -> list[str]:
    if "patient" in films[0].cells:
        return [film.cells["patient"] for film in films]
    return patients((film.label for film in films), (film.image for film in films))


def _with_predictions(films: list[Film], masks: str, manifest: Path) -> list[Film]:
    if (column := column_name(masks)) in films[0].cells:
        cells = [film.cells[column].replace("\\", "/") for film in films]
        paths = [manifest.absolute().parent / cell if cell else None for cell in cells]
    elif Path(masks).is_dir():
        names = output_stems(film.label for film in films)
        matched, _ = match_masks(Path(masks).absolute(), names)
        paths = [matched.get(name) for name in names]
    else:
        raise ValueError(f"{masks} is neither a folder nor a column of {manifest.name}.")
    if not any(paths):
        raise ValueError(f"{masks} has no mask for any film. Name each mask as its film.")
    return [
        replace(film, prediction=(path,) if path else ())
        for film, path in zip(films, paths, strict=True)
    ]


@dataclass
class Scorer(Grader):
    tool: str = ""  # the name of the masks to score; blank for the model's own

    @property
    def variant(self) -> str:
        return f"{super().variant} {self.tool}"

    def inputs(self, film: Film) -> tuple[tuple[Path, ...], tuple[Path, ...], Row]:
        scored = {"mask": film.label_of(film.prediction), "reference": film.label_of(film.masks)}
        return film.masks, film.heart + film.prediction, scored

    def __call__(self, job: Job) -> Outcome:
        film: Film = job.details
        scan = film.read()
        reference, lungs = read_mask(*film.masks, on=scan), self.model.segment(scan, self.extent)
        if not reference.any():
            raise ValueError("Its reference mask is empty.")
        regions: dict[str, np.ndarray | None] = {"reference": reference}
        row: Row
        if not self.tool:
            mask, row = lungs.mask, {"status": lungs.status, "reason": lungs.reason}
            if mask is not None:
                row["predicted_iou"] = round(lungs.predicted_iou, 4)
            if (other := self.other_extent(lungs)) and other.mask is not None:
                row["other_extent"] = metrics.iou(other.mask, reference)
        elif film.prediction:
            mask = read_mask(*film.prediction, on=scan)
            row = self.verdict(lungs, mask)
        else:
            mask, row = None, {"status": "refused", "reason": "the tool gave no mask"}
        row |= _overlap(np.zeros_like(reference) if mask is None else mask, reference, scan)
        regions["mask"] = mask
        if film.heart and not self.tool and self.model.has_heart:
            heart = read_mask(*film.heart, on=scan, heart=True)
            row |= _heart_scores(lungs, heart, reference)
            regions |= {"reference_heart": heart, "heart": lungs.heart}
        picture, files = drawn(job, scan, regions)
        return Outcome([row | picture], files)


def _overlap(mask: np.ndarray, reference: np.ndarray, scan: Scan) -> Row:
    scores = {"iou": metrics.iou(mask, reference), "dice": metrics.dice(mask, reference)}
    for unit, spacing in ("pixels", (1, 1)), ("mm", scan.spacing):
        if spacing and mask.any():
            assd, hd95 = metrics.boundary_distances(mask, reference, spacing)
            scores |= {f"assd_{unit}": assd, f"hd95_{unit}": hd95}
    return {name: round(score, 4) for name, score in scores.items()}


def _heart_scores(lungs: Lungs, heart: np.ndarray, reference: np.ndarray) -> Row:
    if not heart.any():
        raise ValueError("Its reference_heart is empty.")
    scores = {"heart_iou": 0.0 if lungs.heart is None else metrics.iou(lungs.heart, heart)}
    if lungs.ctr is not None:
        true = lungs.ctr_of(heart, reference)
        scores |= {"ctr": lungs.ctr, "reference_ctr": true, "ctr_error": abs(lungs.ctr - true)}
    return {name: round(score, 4) for name, score in scores.items()}
