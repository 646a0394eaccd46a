"""CT slices for classification: as the paper sees them, and with the shortcuts taken out."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from lunglab.ct.anatomy import hull
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.labels import diagnosis
from lunglab.datasets.splits import folds
from lunglab.images.geometry import Box, resize
from lunglab.images.grey import eight_bit, to_bytes, window
from lunglab.images.masks import components, fill_holes, grow, inner, largest
from lunglab.store import storable

TASKS = ("ct_lesion", "ct_malignant")
LUNG_WINDOW = (-1350, 150)  # HU
_SIDE = 256
_IDENTITY = ["dataset", "id", "patient", "fold"]


@storable
@dataclass(frozen=True)
class Slices:
    """Pictures to classify: whole slices, or crops of them."""

    table: pd.DataFrame  # dataset, id, patient, label, fold, and a true or false for each task
    images: np.ndarray  # (case, side, side), 8-bit

    @property
    def tasks(self) -> list[str]:
        return [task for task in TASKS if task in self.table]

    @property
    def labels(self) -> np.ndarray:
        """(case, task), true or false."""
        return self.table[self.tasks].to_numpy(bool)

    def cases(self, chosen: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
        """A row for each `chosen` case and task, from their probabilities (case, task)."""
        table = self.table[chosen]
        return pd.concat(
            table[_IDENTITY].assign(task=task, label=table[task], score=score)
            for task, score in zip(self.tasks, probabilities.T, strict=True)
        )


def gather_slices(dataset: Dataset, fold_count: int) -> Slices:
    """A set's slices at 256 pixels, for both tasks, in folds of patients that never change.

    The table also has the `aspect`, width over height, that each slice came with.
    """
    pictures = map(dataset.picture, range(len(dataset)))
    shown = [(resize(windowed(one), (_SIDE, _SIDE)), len(one.T) / len(one)) for one in pictures]
    images, aspects = map(np.array, zip(*shown, strict=True))
    label = dataset.column("label").map(diagnosis)
    tasks = {"ct_lesion": label != "normal", "ct_malignant": label == "malignant"}
    table = dataset.table.assign(label=label, **tasks, aspect=aspects)
    return Slices(table.assign(fold=folds(table.patient, label, fold_count, 0)), images)


def windowed(picture: np.ndarray) -> np.ndarray:
    """As 8-bit. A picture in HU, known by its air or fat, goes through the lung window."""
    return to_bytes(window(picture, *LUNG_WINDOW)) if picture.min() < -50 else eight_bit(picture)


def chest(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The body, and the convex hull of the air within it: the lungs and what lies between."""
    smooth = cv2.GaussianBlur(image, (0, 0), 1.5)
    level, _ = cv2.threshold(smooth[smooth > smooth.min() + 5], 0, 1, cv2.THRESH_OTSU)
    tissue = largest(_opened(smooth > level))
    body = hull(tissue)
    # Closing the body with its hull's rim finds the lungs even where the picture cuts the wall.
    air = _opened(fill_holes(tissue | (body & ~inner(body, 3))) & ~tissue)
    labels, order = components(air & inner(body, 4))
    areas = np.bincount(labels.ravel())
    lungs = np.isin(labels, [label for label in order[:2] if areas[label] > 0.1 * areas[order[0]]])
    return body, hull(lungs) if lungs.sum() > 0.03 * body.sum() else body


def sharp_view(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lungs filling the frame on a fixed grey scale, and their region.

    The crop removes zoom and shape, the blanking removes the table and the body's outline, and
    the scale, from lung to soft tissue, removes the window.
    """
    body, lungs = chest(image)
    if not body.any():
        return np.zeros_like(image), ~body
    lungs = grow(lungs, 5) & body  # a mass may lie against the wall
    wall = image[body & ~lungs] if (body & ~lungs).any() else image[body]
    lung, tissue = np.quantile(image[lungs], 0.1), np.quantile(wall, 0.35)
    box, span = Box.around(lungs, margin=0.02), tissue - lung
    region = box.cut(lungs, _SIDE) > 127
    grey = window(box.cut(image, _SIDE), lung - 0.15 * span, lung + 1.25 * span)
    return to_bytes(np.where(region, grey, 1.15 / 1.4)), region


def lung_view(image: np.ndarray, mirrored: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """`sharp_view` under random blur, grain and contrast, or those would still tell the scanner.

    The slice itself is the seed, so it always gets the same disguise.
    """
    picture, region = (np.fliplr(part) if mirrored else part for part in sharp_view(image))
    rng = np.random.default_rng([int(image.sum()), mirrored])
    grey = cv2.GaussianBlur(picture / 255, (0, 0), rng.uniform(0.8, 1.8))
    grain = rng.normal(0, rng.uniform(0.02, 0.06), grey.shape)
    grain = cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.6, 1.5))
    grey = np.clip(grey ** np.exp(rng.normal(0, 0.15)) + grain, 0, 1)
    return np.where(region, to_bytes(grey), picture), region


def blanked_view(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Everything but the lungs: whatever a classifier gets from this is a shortcut."""
    return np.where(grow(chest(image)[1], 3), 0, image), np.ones(image.shape, bool)


def shortcuts(slices: Slices) -> np.ndarray:
    """Shape, zoom, position, brightness and the table's outline, in the form of pooled features."""
    rows = []
    for image, aspect in zip(slices.images, slices.table.aspect, strict=True):
        body, _ = chest(image)
        outside = np.where(grow(body, 3), 0, image).astype(np.float32)
        table = cv2.resize(outside[_SIDE // 2 :], (4, 4), interpolation=cv2.INTER_AREA).ravel()
        greys = np.quantile(image, [0.1, 0.9])
        rows.append([aspect, body.mean(), *Box.around(body), *greys, *table])
    return np.array(rows)[:, None]


def _opened(mask: np.ndarray) -> np.ndarray:
    return grow(grow(mask, -2), 2)
