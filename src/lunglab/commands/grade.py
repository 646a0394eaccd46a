"""`lunglab grade`: the predicted IoU of masks that any tool made."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lunglab import metrics
from lunglab.commands.batch import Job, Outcome, Row, batch_folder, run_batch
from lunglab.commands.films import OTHER_EXTENT, Film, listed_films
from lunglab.commands.review import Review
from lunglab.commands.worker import Worker, drawn, publish
from lunglab.images.reading import read_mask
from lunglab.report.html import PICTURES
from lunglab.xray.inference.lungs import Lungs
from lunglab.xray.inference.verdict import GOOD_IOU, LOW_GRADE

_COLUMNS = ["file", "status", "reason", "predicted_iou", "mask", "extent", "model"]
_CLEAR_GAIN = 0.02


def grade_files(
    manifest: Path,
    out: Path,
    *,
    extent: str = "visible",
    model: str | Path | None = None,
    images: bool = True,
    decisions: Path | None = None,
    corrected: Path | None = None,
    scheduler: str | None = None,
) -> list[Row]:
    """Write the predicted IoU of each mask in a manifest. The options are `segment_files`'s."""
    films, review = listed_films(manifest, extent), Review(decisions, corrected)
    worker = Grader(model, extent)
    recipe, jobs, extras = worker.model.name, worker.jobs(films), {PICTURES} if images else set()
    with batch_folder(out, "grade", images) as folder:
        results = run_batch(jobs, worker, recipe, folder, extras=extras, scheduler=scheduler)
        notes = review.apply(results, films, worker, folder)
        notes += extent_hint(results.asked, extent, "predicted_iou")
        publish("grade", results, _COLUMNS, notes, folder)
    return results.asked


def extent_hint(rows: list[Row], extent: str, score: str) -> list[str]:
    """A sentence, if the user's masks look poor only because they follow the other convention."""
    gain = metrics.mean([row["other_extent"] - row[score] for row in rows if "other_extent" in row])
    other = OTHER_EXTENT[extent]
    hint = (
        f"Your masks seem to outline the {other} lung. With --extent {other} and another --out, "
        f"the scores would be about {gain:.2f} higher."
    )
    return [hint] if gain > _CLEAR_GAIN else []


class Grader(Worker):
    def inputs(self, film: Film) -> tuple[tuple[Path, ...], tuple[Path, ...], Row]:
        return film.masks, (), {"mask": film.label_of(film.masks)}

    def __call__(self, job: Job) -> Outcome:
        film: Film = job.details
        if not film.masks:
            raise ValueError("Its row names no mask.")
        scan = film.read()
        mask, lungs = read_mask(*film.masks, on=scan), self.model.segment(scan, self.extent)
        picture, files = drawn(job, scan, {"mask": mask, "lunglab's outline": lungs.mask})
        row = self.verdict(lungs, mask) | picture
        if other := self.other_extent(lungs):
            row["other_extent"] = self.model.grade(other, mask)
        return Outcome([row], files)

    def other_extent(self, lungs: Lungs) -> Lungs | None:
        """The same pass of the network, read for the extent that was not asked for."""
        extent = OTHER_EXTENT[self.extent]
        if not lungs.prediction or extent not in self.model.extents:
            return None
        return replace(lungs, prediction=replace(lungs.prediction, extent=extent))

    def verdict(self, lungs: Lungs, mask: np.ndarray) -> Row:
        """The status, reason and grade of someone else's mask on the film that gave `lungs`."""
        grade = round(self.model.grade(lungs, mask), 4)
        if lungs.status == "refused":
            status, reason = "refused", lungs.reason
        elif grade >= GOOD_IOU:
            status, reason = "accepted", ""
        else:
            status, reason = "review", LOW_GRADE if mask.any() else "the mask is empty"
        return {"status": status, "reason": reason, "predicted_iou": grade}
