"""Sorting films into what the compact segmenter learns from and what it is checked on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out, lot
from lunglab.images.geometry import Box
from lunglab.store import storable
from lunglab.xray.films import join, trimmed_films
from lunglab.xray.inference.outputs import EXTENTS, HEART, STRUCTURES

HELD_OUT = 0.2  # of the patients outside the main training set
MOST_CT_SLICES = 60  # from one set, so that a large CT set does not drown the rest


@storable
@dataclass(frozen=True)
class TrainingSet:
    """Square pictures with whatever is known of them. Index it with a bool per picture.

    Attributes:
        table: The sets' columns, with `role` (main, heart, whole, unlabelled or refuse),
            `kind` (frontal, lateral, ct or other) and `held_out`.
        images: 8-bit, (picture, row, column).
        masks: (picture, structure, row, column): the 0..255 share of each pixel that is
            visible lung, whole lung and heart.
        weights: (picture, structure): how much each mask counts. 1 if it was drawn, less if it
            is model-labelled, and 0 if there is none.
    """

    table: pd.DataFrame
    images: np.ndarray
    masks: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, keep: np.ndarray | pd.Series) -> "TrainingSet":
        keep = np.asarray(keep, bool)
        table = self.table[keep].reset_index(drop=True)
        return TrainingSet(table, self.images[keep], self.masks[keep], self.weights[keep])

    @property
    def structures(self) -> list[str]:
        """The structures of which there is at least one mask."""
        return [name for name, known in zip(STRUCTURES, self.weights.T, strict=True) if known.any()]


def gather_training_set(
    main: Dataset,
    whole: Sequence[Dataset],
    refuse: Sequence[Dataset],
    share: float,
    side: int,
    heart: Sequence[Dataset] = (),
    unlabelled: Sequence[Dataset] = (),
) -> TrainingSet:
    """Read every set into one `TrainingSet`, and hold out patients across all sets together.

    Args:
        main: Films with `visible` masks. Any without count as unlabelled.
        whole: Films whose masks include the lung behind the heart.
        refuse: Pictures that are no frontal chest film, with a `kind` column.
        share: The share of `main` to hold out. Of the other sets it is `HELD_OUT`.
        side: The network's input size in pixels. Pictures are kept a quarter larger, to leave
            room for zooming.
        heart: Films with `visible` masks and a `heart` column.
        unlabelled: Frontal films without masks, for self-training.
    """
    main, unmasked = main.with_masks(), main.where(~main.cases.masks.map(bool))
    parts = [(main, "main")]
    parts += [(_adaptable(dataset).with_masks(), "heart") for dataset in heart]
    parts += [(_adaptable(dataset).with_masks(), "whole") for dataset in whole]
    parts += [(_adaptable(dataset), "unlabelled") for dataset in [unmasked, *unlabelled]]
    parts += [(_few_slices(_adaptable(dataset)), "refuse") for dataset in refuse]
    parts = [(dataset, role) for dataset, role in parts if len(dataset)]
    films = join(trimmed_films(dataset, side * 5 // 4) for dataset, _ in parts)

    masks = np.zeros((len(films), len(STRUCTURES), *films.images.shape[1:]), np.uint8)
    cases = [(dataset, index, role) for dataset, role in parts for index in range(len(dataset))]
    for film, (dataset, index, role) in enumerate(cases):
        if role in ("main", "heart", "whole"):
            masks[film, EXTENTS.index(extent_of(role))] = films.masks[film]
        if role == "heart" and (drawn := dataset.mask(index, "heart")) is not None:
            masks[film, HEART] = Box(*films.boxes[film]).cut(drawn, masks.shape[-1])

    table = films.table.assign(role=[role for *_, role in cases])
    kinds = pd.concat([_kinds(dataset) for dataset, _ in parts], ignore_index=True)
    table["kind"] = kinds.where(table.role == "refuse", "frontal")
    # A patient of the main set stays on that set's side, in whichever set they appear.
    decided = dict(zip(main.cases.patient, hold_out(main.cases.patient, share), strict=True))
    table["held_out"] = [
        bool(decided.get(patient, drawn < HELD_OUT))
        for patient, drawn in zip(table.patient, lot(table.patient), strict=True)
    ]
    return TrainingSet(table, films.images, masks, (masks.max((2, 3)) > 0).astype(np.float32))


def extent_of(role: str) -> str:
    """The convention that the lung masks of a role follow."""
    return "whole" if role == "whole" else "visible"


def unseen(datasets: Sequence[Dataset], films: TrainingSet) -> list[Dataset]:
    """The cases of these sets whose patients were kept from training. Empty sets are left out."""
    trained_on = films.table.patient[~films.table.held_out]
    held = [dataset.where(lot(dataset.cases.patient) < HELD_OUT) for dataset in datasets]
    held = [dataset.where(~dataset.cases.patient.isin(trained_on)) for dataset in held]
    return [dataset for dataset in held if len(dataset)]


def _adaptable(dataset: Dataset) -> Dataset:
    """Without the cases whose licence forbids adaptations, which trained weights may be."""
    return dataset.where(~dataset.column("licence").str.contains(r"\bND\b|no.?deriv", case=False))


def _kinds(dataset: Dataset) -> pd.Series:
    stated = dataset.column("kind").str.lower()
    return stated.str.extract(r"^(lateral|ct)", expand=False).fillna("other")


def _few_slices(dataset: Dataset) -> Dataset:
    ranks = pd.Series(lot(dataset.cases.id)).groupby(dataset.column("kind")).rank()
    return dataset.where((ranks <= MOST_CT_SLICES) | (_kinds(dataset) != "ct"))
