"""Small tables and tiles that several notebooks build from a study's arrays."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from lunglab.ct.lesions import Lesions
from lunglab.ct.window import Window
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.sources import origin
from lunglab.report.pictures import Picture, Tile, outlined
from lunglab.study.settings.sets import Sets
from lunglab.xray.films import Films

_ROLES = {
    "train": "films to train on",
    "test": "films to test on",
    "whole": "films with whole-lung masks",
    "refuse": "pictures to refuse",
    "slices": "CT slices to classify",
    "lesions": "CT lesions to outline",
    "heart": "films with heart masks",
    "unlabelled": "films without masks, for self-training",
    "tb_test": "films to test TB detection on",
    "findings": "CT slices with marked nodules",
    "rated": "nodules rated for malignancy",
    "scans": "whole CT scans",
}


def inventory(sets: Sets) -> pd.DataFrame:
    rows = [
        (
            dataset.name,
            _ROLES[role],
            len(dataset),
            len(dataset.with_masks()),
            dataset.cases.patient.nunique(),
        )
        for role, dataset in sets.roles()
    ]
    return pd.DataFrame(rows, columns=["set", "role", "cases", "with a mask", "patients"])


def credits(sets: Sets) -> pd.DataFrame:
    names = dict.fromkeys(dataset.name for _, dataset in sets.roles())
    return pd.DataFrame(
        [(name, *origin(name)[:2]) for name in names], columns=["set", "credit", "terms"]
    )


def film_picture(films: Films, index: int, maps: Mapping[str, np.ndarray]) -> Picture:
    """A prepared film with its reference, and an outline for each method.

    `maps` has each method's probabilities for all the films, (films, side, side) from 0 to 255.
    """
    masks = {method: stack[index] > 127 for method, stack in maps.items()}
    return outlined(films.images[index], None, films.masks[index] > 127, outlines=masks)


def lesion_picture(lesions: Lesions, index: int, masks: Mapping[str, np.ndarray]) -> Picture:
    """The window around a lesion's click, with its reference and an outline for each method.

    The masks have the shape of the lesion's whole slice.
    """
    plane, reference, click = lesions.case(index)
    window = Window(click)
    found = {method: window.cut(mask) for method, mask in masks.items()}
    return outlined(window.cut(plane), None, window.cut(reference), outlines=found)


def film_tile(
    films: Films, index: int, probabilities: np.ndarray | None = None, text: str = ""
) -> Tile:
    """`film_picture` for one method or none, captioned by `text` or else the film's name."""
    maps = {} if probabilities is None else {"mask": probabilities}
    return film_picture(films, index, maps), text or films.table.id[index]


def lesion_tile(
    lesions: Lesions, index: int, mask: np.ndarray | None = None, text: str = ""
) -> Tile:
    """`lesion_picture` for one method or none, captioned by `text` or else the lesion's name."""
    masks = {} if mask is None else {"mask": mask}
    return lesion_picture(lesions, index, masks), text or lesions.table.id[index]


def picture_of(
    datasets: Iterable[Dataset], name: str, case: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """A case's picture and mask, at their own size."""
    dataset = next(dataset for dataset in datasets if dataset.name == name)
    index = int(np.flatnonzero(dataset.cases.id == case)[0])
    return dataset.picture(index), dataset.mask(index)


def best_median_worst(cases: pd.DataFrame, column: str, count: int = 2) -> pd.DataFrame:
    ranked = cases.sort_values(column, ascending=False, kind="stable")
    count = max(1, min(count, len(ranked) // 3))
    middle = max(0, (len(ranked) - count) // 2)
    parts = {
        "best": ranked.head(count),
        "median": ranked[middle : middle + count],
        "worst": ranked.tail(count),
    }
    return pd.concat([part.assign(place=place) for place, part in parts.items()])


def scored(cases: pd.DataFrame, by: str = "method") -> dict[str, tuple[pd.Series, pd.Series]]:
    """Labels and scores for each method, as the ROC and confusion charts take them."""
    return {str(name): (group.label, group.score) for name, group in cases.groupby(by, sort=False)}


def subgroups(cases: pd.DataFrame, datasets: Iterable[Dataset]) -> pd.DataFrame:
    """Mean IoU by age group, and by the findings that at least five films share."""
    about = pd.concat(
        dataset.table[["dataset", "id"]].assign(
            age=dataset.column("age"), finding=dataset.column("finding")
        )
        for dataset in datasets
    )
    cases = cases.merge(about, on=["dataset", "id"])
    ages = pd.to_numeric(cases.age.str.replace(",", "."), errors="coerce")
    bands = pd.cut(
        ages, [0, 18, 60, np.inf], right=False, labels=["under 18", "18 to 59", "60 and over"]
    )
    finding = cases.finding.str.lower().replace("", "not given")
    common = cases.groupby([cases.dataset, finding]).id.transform("size") >= 5
    groups = pd.concat(
        [
            cases.assign(group="age " + bands.astype(object).fillna("not given").astype(str)),
            cases.assign(group="finding: " + finding.where(common, "other")),
        ]
    )
    return groups.groupby(["dataset", "group"]).agg(films=("iou", "size"), iou=("iou", "mean"))
