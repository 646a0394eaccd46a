"""Per-film tables of our segmenter and its grader against the reference masks."""

import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import lot
from lunglab.images.geometry import content_box
from lunglab.metrics import iou, overlap_scores
from lunglab.runtime import cores
from lunglab.xray.films import Films
from lunglab.xray.inference import passes
from lunglab.xray.inference.lungs import Lungs
from lunglab.xray.inference.model import LungModel
from lunglab.xray.inference.pose import Pose
from lunglab.xray.paper.fusion import Maps
from lunglab.xray.scoring import each_case, reference_mask
from lunglab.xray.training import damage

Model = tuple[bytes, bytes]  # the segmenter and its grader, as ONNX


def sampled(datasets: list[Dataset], most: int) -> list[Dataset]:
    """At most so many cases of each set, drawn by their names; all of them if `most` is 0."""
    ranks = [lot(dataset.cases.id).argsort().argsort() for dataset in datasets]
    return [d.where(rank < (most or len(d))) for d, rank in zip(datasets, ranks, strict=True)]


def grade_maps(datasets: list[Dataset], films: Films, maps: Maps, model: Model) -> pd.DataFrame:
    """The grader's predicted IoU for the same rows as `score_maps`."""
    lung_model, rows = LungModel(*model, cores()), []
    for case, dataset, index in each_case(datasets, films):
        lungs = lung_model.segment(dataset.picture(index))
        for method, stack in maps.items():
            grade = lung_model.grade(lungs, films.to_original(case["film"], stack[case["film"]]))
            rows.append(case | {"method": method, "predicted_iou": grade})
    return pd.DataFrame(rows)


def grade_damaged(
    datasets: list[Dataset], model: Model, seed: int, copies: int = 6
) -> pd.DataFrame:
    """Damaged copies of each reference mask: `iou`, `predicted_iou`, and `expected_iou`, which is
    the grade before the grader has corrected it."""
    lung_model, rng, rows = LungModel(*model, cores()), np.random.default_rng(seed), []
    for case, dataset, index in each_case(datasets):
        lungs, reference = (
            lung_model.segment(dataset.picture(index)),
            reference_mask(dataset, index),
        )
        for mask in (damage.damaged(reference, rng) for _ in range(copies)):
            expected = float(lungs.prediction.evidence(mask)[0]) if lungs.prediction else 0.0
            grades = {"predicted_iou": lung_model.grade(lungs, mask), "expected_iou": expected}
            rows.append(case | {"iou": iou(mask, reference)} | grades)
    return pd.DataFrame(rows)


def score_model(datasets: list[Dataset], model: Model, extent: str) -> pd.DataFrame:
    """The cascade on each picture, as `lunglab.segment` runs it: a row each.

    Where there is a reference mask the row has `iou` and `dice`, and a refusal scores 0.
    """
    lung_model, rows = LungModel(*model, cores()), []
    for case, dataset, index in each_case(datasets):
        lungs, reference = lung_model.segment(dataset.scan(index), extent), dataset.mask(index)
        row = case | _verdict(lungs) | {"predicted_iou": lungs.predicted_iou}
        if reference is not None:
            row |= overlap_scores(_or_empty(lungs.mask, reference), reference)
        rows.append(row | {"reason": lungs.reason})
    return pd.DataFrame(rows)


def score_hearts(datasets: list[Dataset], model: Model) -> pd.DataFrame:
    """For each film with a drawn heart: `heart_iou`, `ctr`, `reference_ctr` and `ctr_error`.

    A film that is given no ratio counts as having 0, so that it cannot improve the mean error.
    """
    lung_model, rows = LungModel(*model, cores()), []
    for case, dataset, index in each_case(datasets):
        if (heart := dataset.mask(index, "heart")) is None or not heart.any():
            continue
        lungs = lung_model.segment(dataset.scan(index))
        true, found = lungs.ctr_of(heart, reference_mask(dataset, index)), lungs.ctr or 0
        ratios = {"ctr": found, "reference_ctr": true, "ctr_error": abs(found - true)}
        rows.append(case | {"heart_iou": iou(_or_empty(lungs.heart, heart), heart)} | ratios)
    return pd.DataFrame(rows)


def score_unfit(datasets: list[Dataset], model: Model, seed: int) -> pd.DataFrame:
    """The status of each film with its lungs cut off, and beside another film, in every way."""
    lung_model, rng, rows = LungModel(*model, cores()), np.random.default_rng(seed), []
    for case, dataset, index in each_case(datasets):
        film = dataset.picture(index), reference_mask(dataset, index)
        other = dataset.picture(index - 1 if index else len(dataset) - 1)
        for way in damage.UNFIT:
            status = lung_model.segment(damage.unfit(*film, other, way, rng)).status
            rows.append(
                case | {"spoil": way, "status": status, "unfit_accepted": status == "accepted"}
            )
    return pd.DataFrame(rows)


def score_spoiled(datasets: list[Dataset], model: Model, seed: int) -> pd.DataFrame:
    """The cascade on each film, spoiled in every way: its `spoil`, `status` and `iou`, and
    `iou_one_pass`, which is without the cascade."""
    lung_model, rng, rows = LungModel(*model, cores()), np.random.default_rng(seed), []
    for case, dataset, index in each_case(datasets):
        original = dataset.picture(index), reference_mask(dataset, index)
        for way in damage.SPOILS:
            picture, reference = damage.spoiled(*original, way, rng)
            lungs = lung_model.segment(picture)
            overlap = iou(_or_empty(lungs.mask, reference), reference)
            once = passes.predict(
                lung_model.segmenter, picture, "visible", content_box(picture), Pose()
            )
            found = {
                "iou": overlap,
                "iou_one_pass": iou(once.mask_at(picture.shape), reference),
                "spoiled_accepted_bad": lungs.status == "accepted" and overlap < 0.85,
            }
            rows.append(case | {"spoil": way} | _verdict(lungs) | found)
    return pd.DataFrame(rows)


def _verdict(lungs: Lungs) -> dict:
    return {"status": lungs.status, "accepted": lungs.status == "accepted"}


def _or_empty(mask: np.ndarray | None, like: np.ndarray) -> np.ndarray:
    return np.zeros_like(like) if mask is None else mask
