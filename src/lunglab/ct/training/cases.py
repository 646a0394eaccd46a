"""Our CT models' cases in one form, whichever set they come from, under one split by patient."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from lunglab.ct.anatomy import LUNG_LIMIT, as_hounsfield, assumed_pixel, finite, lung_mask
from lunglab.ct.lesions import NEVER_TUNED_ON
from lunglab.ct.window import disc
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import diagnosis
from lunglab.datasets.splits import hold_out
from lunglab.datasets.tables import number
from lunglab.images.masks import fill_holes
from lunglab.images.scan import Scan
from lunglab.store import storable

LUNG, IGNORE, LESION = 1, 2, 3  # the labels; 0 is all else
NEVER_TRAINED_ON = ("LUNG1-001",)  # its terms are non-commercial, and the weights' are not
Case = tuple[dict, np.ndarray, np.ndarray]  # a row of `Marked.table`, its volume and its labels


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

    def __getitem__(self, keep: pd.Series) -> "Marked":
        return _gathered(compress(self._cases(), keep))

    def __add__(self, other: "Marked") -> "Marked":
        return _gathered([*self._cases(), *other._cases()])

    def _cases(self) -> Iterator[Case]:
        return zip(self.table.to_dict("records"), self.volumes, self.labels, strict=True)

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
    return _gathered(cases)


def gather_rated(dataset: Dataset) -> Marked:
    """Read a set of slices with a rated nodule in the middle. Its files must give their spacing.

    The table also has `label`, `rating` (1 to 5), `readers` and `diameter_mm`. Where a nodule has
    a `label` and no `rating`, benign counts as 2 and malignant as 4.
    """
    return _gathered(_rated(dataset, index) for index in range(len(dataset)))


def marks_of(dataset: Dataset, index: int) -> pd.DataFrame:
    """A case's rows of its set's findings: `x`, `y`, `diameter_mm` and `kind`."""
    return dataset.findings[dataset.findings.id == dataset.cases.id[index]]


def _gathered(cases: Iterable[Case]) -> Marked:
    rows, volumes, labels = zip(*cases, strict=True)
    return Marked(pd.DataFrame(rows), list(volumes), list(labels))


def _outlined(dataset: Dataset) -> Iterator[Case]:
    """Numbered slices of one patient are stacked, so that each can prompt the next."""
    dataset = dataset.with_masks()
    order = pd.to_numeric(dataset.column("slice"), errors="coerce")
    stacks = dataset.cases.patient.where(order.notna(), dataset.cases.id)
    for _, group in order.sort_values().groupby(stacks):
        scans = {index: dataset.scan(index) for index in group.index}
        for shape in sorted({scan.pixels.shape for scan in scans.values()}):
            alike = [index for index, scan in scans.items() if scan.pixels.shape == shape]
            volume = np.stack([as_hounsfield(scans[index].pixels) for index in alike])
            labels = np.stack([_labels(dataset, index) for index in alike])
            yield _case(dataset, alike[0], scans[alike[0]], volume, labels, outlined=True)


def _labels(dataset: Dataset, index: int) -> np.ndarray:
    labels = np.uint8(LESION) * np.asarray(dataset.mask(index))
    if (ignored := dataset.mask(index, "ignore")) is not None:
        labels[ignored & (labels == 0)] = IGNORE
    return labels


def _marked(dataset: Dataset) -> Iterator[Case]:
    for index in range(len(dataset)):
        scan = dataset.scan(index)
        labels = np.zeros(scan.pixels.shape, np.uint8)
        for mark in marks_of(dataset, index).sort_values("kind").itertuples():
            label, margin = (IGNORE, 3) if mark.kind == "ignore" else (LESION, 0)
            labels[_disc(scan, (mark.y, mark.x), mark.diameter_mm / 2 + margin)] = label
        yield _case(dataset, index, scan, as_hounsfield(scan.pixels), labels)


def _rated(dataset: Dataset, index: int) -> Case:
    scan, cells = dataset.scan(index), dataset.cases.iloc[index]
    if not scan.spacing:
        raise ValueError(f"The rater needs a spacing, and {cells.id} of {dataset.name} has none.")
    label = cells.get("label", "") and diagnosis(cells.label)
    blanks = {"rating": {"benign": 2, "malignant": 4}.get(label, 3), "readers": 1}
    numbers = {
        name: number(cells.get(name) or str(blanks.get(name, "")), name)
        for name in ("rating", "readers", "diameter_mm")
    }
    mark = _disc(scan, np.floor_divide(scan.pixels.shape, 2), numbers["diameter_mm"] / 2)
    return _case(dataset, index, scan, scan.pixels, np.uint8(LESION) * mark, label=label, **numbers)


def _disc(scan: Scan, centre: Iterable[float], radius_mm: float) -> np.ndarray:
    return disc(scan.pixels.shape, centre, np.fmax(radius_mm, 2) / _pixel_mm(scan))


def _case(
    dataset: Dataset, index: int, scan: Scan, volume: np.ndarray, labels: np.ndarray, **cells: Any
) -> Case:
    volume, labels = (array.reshape(-1, *array.shape[-2:]) for array in (volume, labels))
    pixel_mm = _pixel_mm(scan)
    whole = min(volume.shape[1:]) * pixel_mm > 100
    for plane, marks in zip(volume, labels, strict=True):
        lungs = lung_mask(plane, pixel_mm) & fill_holes(plane > LUNG_LIMIT) if whole else True
        marks[lungs & (marks == 0)] = LUNG
    slice_mm = scan.spacing[0] if scan.spacing and scan.pixels.ndim == 3 else np.nan
    row = {"dataset": dataset.name, **dataset.cases.loc[index, ["id", "patient"]]}
    row |= {"pixel_mm": pixel_mm, "slice_mm": slice_mm, "outlined": False, "whole": whole}
    return row | cells, finite(volume).clip(max=3000).round().astype(np.int16), labels


def _pixel_mm(scan: Scan) -> float:
    return scan.spacing[-1] if scan.spacing else assumed_pixel(scan.pixels.shape)
