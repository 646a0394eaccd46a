"""Sorting films into what the compact segmenter learns from and what it is checked on."""

import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.datasets.splits import hold_out, lot
from lunglab.xray.films import Films, join, trimmed_films
from lunglab.xray.inference.outputs import EXTENTS

HELD_OUT = 0.2  # of the patients outside the main training set
MOST_NON_FRONTAL = 60  # of one kind from one set, so that a large CT set does not drown the rest


def gather_training_set(
    main: Dataset, whole: list[Dataset], refuse: list[Dataset], share: float, side: int
) -> Films:
    """All films with their `extent` (blank for pictures to refuse), `kind` and `held_out`.

    They are stored a quarter larger than the network's `side`, to leave room for zooming.
    """
    main = main.with_masks()
    parts = [(main, "visible")]
    parts += [(_adaptable(dataset).with_masks(), "whole") for dataset in whole]
    parts += [(_few(_adaptable(dataset)), "") for dataset in refuse]
    films = join(trimmed_films(dataset, side * 5 // 4) for dataset, _ in parts)
    table = films.table
    table["extent"] = [extent for dataset, extent in parts for _ in range(len(dataset))]
    stated = pd.concat([dataset.column("kind") for dataset, _ in parts], ignore_index=True)
    kinds = stated.str.lower().str.extract(r"^(lateral|ct)", expand=False).fillna("other")
    table["kind"] = kinds.where(table.extent == "", "frontal")
    # A patient of the main set stays on that set's side, in whichever set they appear.
    decided = dict(zip(main.cases.patient, hold_out(main.cases.patient, share), strict=True))
    table["held_out"] = [
        bool(decided.get(patient, drawn < HELD_OUT))
        for patient, drawn in zip(table.patient, lot(table.patient), strict=True)
    ]
    return films


def frontal(films: Films) -> tuple[np.ndarray, np.ndarray]:
    """The chest films, and their masks as (film, extent, row, column), zero where not known."""
    films = films[films.table.kind == "frontal"]
    own = np.equal.outer(films.table.extent.to_numpy(str), EXTENTS)
    return films.images, films.masks[:, None] * own[..., None, None]


def non_frontals(films: Films) -> dict[str, np.ndarray]:
    """The pictures that are no frontal chest film, by kind."""
    kinds = films.table.kind
    return {kind: films.images[kinds == kind] for kind in sorted(set(kinds) - {"frontal"})}


def unseen(datasets: list[Dataset], films: Films) -> list[Dataset]:
    """The cases of these sets whose patients were kept from training."""
    taught = films.table.patient[~films.table.held_out]
    held = [dataset.where(lot(dataset.cases.patient) < HELD_OUT) for dataset in datasets]
    held = [dataset.where(~dataset.cases.patient.isin(taught)) for dataset in held]
    return [dataset for dataset in held if len(dataset)]


def _adaptable(dataset: Dataset) -> Dataset:
    """Without the cases whose licence forbids adaptations, which trained weights may be."""
    return dataset.where(~dataset.column("licence").str.contains(r"\bND\b|no.?deriv", case=False))


def _few(dataset: Dataset) -> Dataset:
    ranks = pd.Series(lot(dataset.cases.id)).groupby(dataset.column("kind")).rank()
    return dataset.where(ranks <= MOST_NON_FRONTAL)
