"""Our CT models' cases in one form, whichever set they come from, under one split by patient."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from lunglab.ct.anatomy import LUNG_LIMIT, as_hounsfield, assumed_pixel, lung_mask
from lunglab.ct.lesions import NEVER_TUNED_ON
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out
from lunglab.images.masks import fill_holes
from lunglab.store import storable

LUNG, IGNORE, LESION = 1, 2, 3  # the labels; 0 is all else
NEVER_TRAINED_ON = ("LUNG1-001",)  # its terms are non-commercial, and the weights' are not


@storable
@dataclass(frozen=True)
class Marked:
    """Volumes in HU with a label for each voxel, both (slice, row, column).

    `table` has a row for each: `dataset`, `id`, `patient`, `pixel_mm`, `slice_mm` (NaN for
    slices picked from a scan), `outlined` (False where a lesion is only a disc on its mark) and
    `whole` (False for a crop).
    """

    table: pd.DataFrame
    volumes: list[np.ndarray]
    labels: list[np.ndarray]

    def odds(self, keep: pd.Series, shares: pd.Series | float = 1) -> np.ndarray:
        """Probabilities that draw the kept cases' sets by `shares`, and their patients evenly."""
        odds = keep / keep.groupby([self.table.dataset, self.table.patient]).transform("sum")
        odds = (shares * odds / odds.groupby(self.table.dataset).transform("sum")).fillna(0)
        return (odds / (odds.sum() or 1)).to_numpy()


def split_patients(
    datasets: list[Dataset], test_share: float, validation_share: float = 0
) -> tuple[list[str], list[str]]:
    """The patients to keep from training, and those of them to score.

    The sets are split together, so that a patient who is tested in one trains in none. A set of
    three patients or fewer only follows the others. With a `validation_share`, that many more
    patients are kept out, and are scored in place of the test ones.
    """
    names = [one.cases.patient for one in datasets if one.cases.patient.nunique() > 3]

    def first(share: float) -> set[str]:
        return {*NEVER_TUNED_ON}.union(*(one[hold_out(one, share)] for one in names))

    test, unseen = first(test_share), first(test_share + validation_share)
    return sorted(unseen | {*NEVER_TRAINED_ON}), sorted(unseen - test or test)


def gather_marked(outlined: list[Dataset], marked: list[Dataset], without: list[str]) -> Marked:
    """The cases of sets with masks and of sets with marks, but for the patients `without`."""
    cases = [
        case
        for read, datasets in ((_outlined, outlined), (_marked, marked))
        for dataset in datasets
        for case in read(dataset.where(~dataset.cases.patient.isin(without)))
    ]
    rows, volumes, labels = zip(*cases, strict=True)
    return Marked(pd.DataFrame(rows), list(volumes), list(labels))


def marks_of(dataset: Dataset, index: int) -> pd.DataFrame:
    """A case's rows of its set's findings: `x`, `y`, `diameter_mm` and `kind`."""
    return dataset.findings[dataset.findings.id == dataset.cases.id[index]]


def _outlined(dataset: Dataset) -> Iterator[tuple[dict, np.ndarray, np.ndarray]]:
    """Numbered slices of one patient are stacked, so that each can prompt the next."""
    dataset = dataset.with_masks()
    number = pd.to_numeric(dataset.column("slice"), errors="coerce")
    stacks = dataset.cases.patient.where(number.notna(), dataset.cases.id)
    for _, group in number.sort_values().groupby(stacks):
        scans = {index: dataset.scan(index) for index in group.index}
        for shape in sorted({scan.pixels.shape for scan in scans.values()}):
            alike = [index for index, scan in scans.items() if scan.pixels.shape == shape]
            volume = np.stack([as_hounsfield(scans[index].pixels) for index in alike])
            labels = np.stack([_labels(dataset, index) for index in alike])
            volume, labels = (array.reshape(-1, *shape[-2:]) for array in (volume, labels))
            yield _case(dataset, alike[0], volume, labels, scans[alike[0]].spacing, outlined=True)


def _labels(dataset: Dataset, index: int) -> np.ndarray:
    labels = np.uint8(LESION) * np.asarray(dataset.mask(index))
    if (ignored := dataset.mask(index, "ignore")) is not None:
        labels[ignored & (labels == 0)] = IGNORE
    return labels


def _marked(dataset: Dataset) -> Iterator[tuple[dict, np.ndarray, np.ndarray]]:
    for index in range(len(dataset)):
        scan = dataset.scan(index)
        plane = scan.pixels
        pixel_mm = scan.spacing[-1] if scan.spacing else assumed_pixel(plane.shape)
        labels = np.zeros(plane.shape, np.uint8)
        for mark in marks_of(dataset, index).sort_values("kind").itertuples():
            label, margin = (IGNORE, 3) if mark.kind == "ignore" else (LESION, 0)
            radius = max(mark.diameter_mm / 2 + margin, 2) / pixel_mm
            centre = round(16 * mark.x), round(16 * mark.y)
            cv2.circle(labels, centre, round(16 * radius), (label,), cv2.FILLED, shift=4)
        volume = as_hounsfield(plane)[None]
        yield _case(dataset, index, volume, labels[None], scan.spacing, outlined=False)


def _case(
    dataset: Dataset,
    index: int,
    volume: np.ndarray,
    labels: np.ndarray,
    spacing: tuple[float, ...] | None,
    outlined: bool,
) -> tuple[dict, np.ndarray, np.ndarray]:
    pixel_mm = spacing[-1] if spacing else assumed_pixel(volume.shape)
    whole = min(volume.shape[1:]) * pixel_mm > 100
    for plane, marks in zip(volume, labels, strict=True):
        lungs = lung_mask(plane, pixel_mm) & fill_holes(plane > LUNG_LIMIT) if whole else True
        marks[lungs & (marks == 0)] = LUNG
    row = {
        "dataset": dataset.name,
        "id": dataset.cases.id[index],
        "patient": dataset.cases.patient[index],
        "pixel_mm": pixel_mm,
        "slice_mm": spacing[0] if spacing and len(spacing) == 3 else np.nan,
        "outlined": outlined,
        "whole": whole,
    }
    return row, np.clip(volume, -1024, 3000).round().astype(np.int16), labels
