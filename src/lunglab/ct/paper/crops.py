"""Crops whose label is in the picture, on which the CT paper's classifiers can be tested."""

import cv2
import numpy as np
import pandas as pd

from lunglab.ct.lesions import CASE
from lunglab.ct.slices import Slices, chest, windowed
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import diagnosis
from lunglab.datasets.splits import hold_out, lot
from lunglab.images.geometry import resize
from lunglab.images.masks import grow
from lunglab.images.scan import Scan
from lunglab.progress import progress

WIDTH_MM = 48  # the largest nodules measure 30 mm
_SIDE = 64
_DECOYS = 10  # a slice's negative is drawn from this many of its brightest spots


def rated_crops(dataset: Dataset, folds: int, test_share: float) -> Slices:
    """The middle 48 mm of each nodule that has a `label`, for the task `ct_malignant`.

    The table has each nodule's `fold` from `patient_folds`, and `diameter_mm` if all have one.
    """
    label = dataset.column("label").map(lambda cell: cell and diagnosis(cell))
    fold = patient_folds(dataset.cases.patient, folds, test_share)
    table = dataset.table[CASE].assign(label=label, ct_malignant=label == "malignant", fold=fold)
    table = table[label != ""]
    size = pd.to_numeric(dataset.column("diameter_mm").str.replace(",", "."), "coerce")[label != ""]
    if (size > 0).all():
        table["diameter_mm"] = size
    images = []
    for index in progress(table.index, f"cropping {dataset.name}"):
        scan = dataset.scan(index)
        middle = (np.array(scan.pixels.shape) - 1) / 2
        images.append(crop(windowed(scan.pixels), middle, _spacing(scan)))
    return Slices(table.reset_index(drop=True), np.stack(images))


def lesion_crops(dataset: Dataset, folds: int, test_share: float) -> Slices:
    """A crop of each marked nodule and one decoy from each slice, for the task `ct_lesion`.

    A decoy is centred on a bright spot in the lung, mostly a vessel, and shows no mark of any
    kind. Plain lung would be told from a nodule by its middle pixel.
    """
    table = dataset.table[CASE].assign(fold=patient_folds(dataset.cases.patient, folds, test_share))
    rows, images = [], []
    for index, case in enumerate(progress(table.to_dict("records"), f"cropping {dataset.name}")):
        scan, marks = dataset.scan(index), dataset.findings[dataset.findings.id == case["id"]]
        image, spacing = windowed(scan.pixels), _spacing(scan)
        spots = bright_spots(image, spacing)
        for mark in marks.itertuples():
            distance = abs((spots - (mark.y, mark.x)) * spacing).max(1)
            spots = spots[distance > (WIDTH_MM + mark.diameter_mm) / 2]
        centres = [("nodule", row) for row in marks[marks.kind == "nodule"][["y", "x"]].to_numpy()]
        if len(spots):
            centres.append(("decoy", spots[int(lot([case["id"]])[0] * min(len(spots), _DECOYS))]))
        for number, (label, centre) in enumerate(centres, 1):
            name = f"{case['id']}_{number}"
            rows.append(case | {"id": name, "label": label, "ct_lesion": label == "nodule"})
            images.append(crop(image, centre, spacing))
    return Slices(pd.DataFrame(rows), np.stack(images))


def patient_folds(patients: pd.Series, count: int, test_share: float) -> np.ndarray:
    """A fold number for each case, the same in every trial.

    Fold 0 holds the `test_share` of patients on whom our own CT models are tested, so that the
    two can be compared case by case. The others share the remaining cases about evenly.
    """
    fold, rest = np.zeros(len(patients), int), ~hold_out(patients, test_share)
    if (found := patients[rest].nunique()) < count - 1:
        raise ValueError(
            f"{count} folds need {count - 1} patients beside the test patients; there are {found}."
        )
    _, rank = np.unique(lot(patients[rest]), return_inverse=True)
    fold[rest] = 1 + rank * (count - 1) // found
    return fold


def crop(image: np.ndarray, centre: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """48 mm around `centre` (row, column) as 64 by 64 pixels. Past the edge, the edge repeats."""
    size = np.rint(WIDTH_MM / spacing).astype(int)
    # On whole pixels: marks lie between them and decoys do not, so any blur would tell the label.
    middle = np.rint(centre - (size - 1) / 2) + (size - 1) / 2
    patch = cv2.getRectSubPix(image, size[::-1].tolist(), middle[::-1].tolist())
    return resize(patch, (_SIDE, _SIDE))


def bright_spots(image: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The (row, column) of nodule-sized spots in the lungs of an 8-bit slice, brightest first."""

    def blurred(values: np.ndarray, mm: float) -> np.ndarray:
        return cv2.GaussianBlur(values.astype(np.float32), (0, 0), *(mm / spacing[::-1]))

    level, _ = cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)
    in_lung = grow(chest(image)[1], -2) & (blurred(image <= level, 6) > 0.6)
    contrast = blurred(image, 1.5) - blurred(image, 4)
    spots = in_lung & (contrast > 0) & (contrast == cv2.dilate(contrast, np.ones((7, 7))))
    return np.argwhere(spots)[np.argsort(-contrast[spots], kind="stable")]


def _spacing(scan: Scan) -> np.ndarray:
    """A picture that does not state its pixels' size is cropped as if they measured 1 mm."""
    return np.array(scan.spacing or (1.0, 1.0))
