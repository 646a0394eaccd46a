"""Training examples for the finder: patches of whole slices, and where their lesions are."""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from lunglab.ct.anatomy import LUNG_LIMIT
from lunglab.ct.training import augment
from lunglab.ct.training.cases import IGNORE, LESION, LUNG, Marked
from lunglab.ct.window import FINDER_MM, FINDER_STRIDE, Window, finder_input, resampled
from lunglab.images.masks import grow

_PASTED = 0.12  # the share of patches that get another patient's lesion
_CROPS = 0.5  # the share of small patches that come from a crop of a nodule
_FAINTEST = 8  # mm²; the last sliver of a lesion is neither to be found nor a false alarm


class FinderExamples:
    """Call it for a batch of examples, each an input and its `targets`."""

    def __init__(self, cases: Marked) -> None:
        self.cases, table = cases, cases.table
        patients = table.groupby("dataset").patient.transform("nunique")
        self.odds = cases.odds(table.whole, patients**0.3)
        # A nodule that few readers marked may be none.
        readers = table.get("readers", pd.Series(4, table.index)).fillna(4)
        self.crop_odds = (~table.whole * readers).to_numpy(float)
        self.donors = [*_donors(cases, table.outlined | ~table.whole & (readers > 1))]
        self.pixel_mm, self.slice_mm = table.pixel_mm.to_numpy(), table.slice_mm.to_numpy()

    def __call__(self, rng: Generator, count: int) -> list[tuple[np.ndarray, ...]]:
        """Small patches show more nodules for the same work, and tumours need large ones."""
        if rng.random() < 0.5:
            return [self._example(rng, 64, 0.04) for _ in range(count)]
        return [self._example(rng, 128, 0.2) for _ in range(max(2, count // 4))]

    def _example(self, rng: Generator, side: int, drawn: float) -> tuple[np.ndarray, np.ndarray]:
        crop = side == 64 and self.crop_odds.any() and rng.random() < _CROPS
        odds = self.crop_odds / self.crop_odds.sum() if crop else self.odds
        index = rng.choice(len(odds), p=odds)
        plane, labels, thick = self._slice(index, rng)
        pixel_mm = self.pixel_mm[index]
        kind = rng.uniform(0 if augment.has_room(labels, pixel_mm) else _PASTED + drawn, 1)
        if crop:
            plane, labels = _mirrored_out(plane, labels, rng)
            centre = augment.random_pixel(labels == LESION, rng)
        elif kind < _PASTED and self.donors:
            donor = self.donors[rng.integers(len(self.donors))]
            centre = augment.paste_lesion(plane, labels, donor, rng)
        elif kind < _PASTED + drawn:
            radius = rng.uniform(6, 0.35 * side) / pixel_mm
            centre = augment.draw_mass(plane[None], labels[None], radius, np.zeros(1), rng)
        elif kind < 0.7 and (labels == LESION).any():
            centre = augment.random_pixel(labels == LESION, rng)
        else:
            centre = augment.random_pixel(labels == LUNG if kind < 0.95 else plane > -500, rng)
        # Or the network learns that only small patches hold nodules, and never more than one.
        if side > 64 and self.donors and augment.has_room(labels, pixel_mm):
            near, _ = Window(tuple(centre), (round(100 / pixel_mm),) * 2).overlap(plane.shape)
            for donor in rng.integers(len(self.donors), size=rng.poisson(1.2)):
                if augment.has_room(labels[near], 2 * pixel_mm):
                    augment.paste_lesion(plane[near], labels[near], self.donors[donor], rng)
        if thick > 1.3:
            plane = _thickened(plane, thick)

        step = FINDER_MM / pixel_mm
        if rng.random() < 0.3:
            axes = augment.quarter_turn(rng) * step
        else:
            axes = augment.random_axes(rng, step * np.exp(rng.normal(-0.05, 0.2)), 0.06)
        centre = centre + np.rint(rng.uniform(-0.28, 0.28, 2) * side * step)
        patch, lesion, ignored = (
            resampled(array, centre, axes, side)
            for array in (plane, labels == LESION, labels == IGNORE)
        )
        # The jitter covers the error of `as_hounsfield` on pictures, and contrast agent.
        patch = (patch + 1000) * rng.normal(1, 0.05) - 1000 + rng.normal(0, 25)
        if rng.random() < 0.1:
            patch = np.minimum(patch, rng.uniform(0, 200))
        patch = finder_input(augment.rescanned(patch[None], rng))[0]
        return patch, targets(lesion > 0.4, ignored > 0.2)

    def _slice(self, index: int, rng: Generator) -> tuple[np.ndarray, np.ndarray, float]:
        """A slice, its labels, and the height in pixels of the thick slices to show it through.

        Candidates are confirmed on coronal and sagittal cuts, so scans are cut that way too, and
        axial slices are sometimes blurred as those cuts are.
        """
        volume, labels = self.cases.volumes[index], self.cases.labels[index]
        stretch = self.slice_mm[index] / self.pixel_mm[index]
        axis = int(rng.integers(3)) if len(volume) * self.slice_mm[index] > 100 else 0
        number = rng.integers(volume.shape[axis])
        plane, marks = (array.swapaxes(0, axis)[number] for array in (volume, labels))
        if not axis:
            thick = rng.uniform(1.5, 4) / self.pixel_mm[index] if rng.random() < 0.15 else 1
            return plane.astype(np.float32), marks.copy(), thick
        plane, marks = (plane.T, marks.T) if axis == 2 else (plane, marks)
        size = plane.shape[1], round(len(plane) * stretch)
        return (
            cv2.resize(plane.astype(np.float32), size),
            cv2.resize(marks, size, interpolation=cv2.INTER_NEAREST_EXACT),
            stretch,
        )


def targets(lesion: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """Three maps at the heat map's size: the weight of each pixel as a lesion's core, whether it
    is background, and the log radius in pixels of the lesion whose core it is."""
    size = lesion.shape[1] // FINDER_STRIDE, lesion.shape[0] // FINDER_STRIDE
    maps = np.zeros((3, *size[::-1]), np.float32)
    background = ~grow(lesion | ignored, 2)
    count, objects = cv2.connectedComponents(lesion.view(np.uint8))
    for number in range(1, count):
        mask = (objects == number).view(np.uint8)
        if (area := mask.sum()) < _FAINTEST / FINDER_MM**2:
            continue
        depth = cv2.resize(cv2.distanceTransform(mask, cv2.DIST_L2, 3), size)
        core = depth >= 0.65 * depth.max()
        # A large lesion counts for more than a small one, but not by its area.
        maps[0][core], maps[2][core] = core.sum() ** -0.6, np.log(area / np.pi) / 2
        if area > 300:
            background &= ~grow(mask, 5)
    maps[1] = cv2.resize(background.astype(np.float32), size) == 1
    return maps


def _donors(cases: Marked, keep: pd.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each lesion's largest slice and mask. A disc will do for a nodule with lung all around."""
    for index in np.flatnonzero(keep):
        number = (cases.labels[index] == LESION).sum((1, 2)).argmax()
        plane, mask = cases.volumes[index][number], cases.labels[index][number] == LESION
        if mask.sum() < 12:
            continue
        if cases.table.outlined[index]:
            yield plane, mask
        elif np.mean(plane[grow(mask, 4) & ~grow(mask, 2)] > LUNG_LIMIT) < 0.1:
            yield plane, grow(mask, 1)


def _mirrored_out(
    plane: np.ndarray, labels: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A crop that goes on in mirror images, which count for nothing in the loss.

    A blank margin would give the nodule away. So would edges at a fixed distance from it.
    """
    trims = rng.integers(0, np.floor_divide(plane.shape, 8) + 1, (2, 2))
    box = tuple(map(slice, trims[0], plane.shape - trims[1]))
    return np.pad(plane[box], 48, "reflect"), np.pad(labels[box], 48, constant_values=IGNORE)


def _thickened(plane: np.ndarray, rows: float) -> np.ndarray:
    size = plane.shape[1], max(1, round(len(plane) / rows))
    return cv2.resize(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), plane.shape[::-1])
