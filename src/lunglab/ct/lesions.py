"""A set's lesions, and scoring outlines of them: all methods get one click, and none the mask."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out
from lunglab.images.masks import deepest
from lunglab.metrics import dice, iou, surface_distance
from lunglab.progress import progress
from lunglab.store import storable

CASE = ["dataset", "id", "patient"]  # the columns that say which case a row is of
SMALLEST = 20  # pixels of a mask that is scored
NEVER_TUNED_ON = ("LIDC-IDRI-0001",)  # the patient of the worked DICOM example
_MARGIN = 96  # pixels kept around a lesion: more than any window reaches past it
Outliner = Callable[[np.ndarray, tuple[int, ...]], np.ndarray]  # (slice, click) to a mask


@storable
@dataclass(frozen=True)
class Lesions:
    table: pd.DataFrame  # dataset, id, patient, texture, area, pixel_mm, slice_mm, held_out
    volumes: list[np.ndarray]  # (slice, row, column); a picture is one slice
    masks: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, keep: np.ndarray | pd.Series) -> "Lesions":
        chosen = np.flatnonzero(keep)
        table = self.table.iloc[chosen].reset_index(drop=True)
        return Lesions(table, [self.volumes[i] for i in chosen], [self.masks[i] for i in chosen])

    def largest_slice(self, index: int) -> int:
        return int(self.masks[index].sum((1, 2)).argmax())

    def case(self, index: int) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        """The slice with the largest mask, that mask, and a click at its deepest pixel."""
        number = self.largest_slice(index)
        mask = self.masks[index][number]
        return self.volumes[index][number], mask, deepest(mask)


def gather_lesions(datasets: list[Dataset], test_share: float) -> Lesions:
    """Every case with a mask large enough to score. `held_out` marks the test patients."""
    rows, volumes, masks = [], [], []
    for dataset in map(Dataset.with_masks, datasets):
        patients = dataset.cases.patient
        held = hold_out(patients, test_share) | patients.isin(NEVER_TUNED_ON)
        table = dataset.table[CASE].assign(texture=dataset.column("texture"), held_out=held)
        for index, row in enumerate(table.to_dict("records")):
            mask = np.array(dataset.mask(index), ndmin=3)
            if (area := int(mask.sum((1, 2)).max())) < SMALLEST:
                continue
            scan = dataset.scan(index)
            slice_mm, _, pixel_mm = (np.nan, np.nan, np.nan, *(scan.spacing or ()))[-3:]
            near = tuple(
                slice(max(0, a.min() - _MARGIN), a.max() + _MARGIN) for a in mask.nonzero()
            )
            rows.append(row | {"area": area, "pixel_mm": pixel_mm, "slice_mm": slice_mm})
            volumes.append(np.array(scan.pixels, ndmin=3, copy=None)[near].copy())
            masks.append(mask[near].copy())
    if not rows:
        raise ValueError(f"No CT mask has {SMALLEST} pixels or more: there is nothing to outline.")
    table = pd.DataFrame(rows)
    table["held_out"] = table.groupby("patient").held_out.transform("any")
    return Lesions(table, volumes, masks)


def score_outlines(lesions: Lesions, methods: dict[str, Outliner]) -> pd.DataFrame:
    """Outline each lesion's largest slice by each method, from a click at its deepest pixel.

    Returns a row for each lesion and method, with the lesions' own columns, `lesion` (its index),
    `dice`, `iou` and `surface_pixels`. An empty outline has a Dice of 0.
    """
    cases, rows = lesions.table.to_dict("records"), []
    for index in progress(range(len(lesions)), "outlining"):
        plane, reference, click = lesions.case(index)
        for name, method in methods.items():
            mask = method(plane, click)
            scores = {
                "dice": dice(mask, reference),
                "iou": iou(mask, reference),
                "surface_pixels": surface_distance(mask, reference),
            }
            rows.append(cases[index] | {"lesion": index, "method": name} | scores)
    return pd.DataFrame(rows).drop(columns="held_out")
