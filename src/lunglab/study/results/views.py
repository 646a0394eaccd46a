"""Small tables and tiles that several notebooks build from a study's arrays."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from lunglab.ct.lesions import Lesions
from lunglab.ct.slices import windowed
from lunglab.ct.window import Window
from lunglab.datasets.dataset import Dataset
from lunglab.datasets.sources import origin
from lunglab.report.names import plain
from lunglab.report.pictures import Picture, Tile, outlined
from lunglab.study.settings.sets import Sets
from lunglab.xray.films import Films

_AGES = ["age under 18", "age 18 to 59", "age 60 and over"]


def inventory(sets: Sets) -> pd.DataFrame:
    """A row for each set in each of its roles."""
    rows = []
    for role, one in sets.roles():
        counts = len(one), len(one.with_masks()), one.cases.patient.nunique()
        rows.append((one.name, plain(role, "role"), *counts))
    return pd.DataFrame(rows, columns=["set", "role", "cases", "with a mask", "patients"])


def credits(sets: Sets) -> pd.DataFrame:
    """Whom to credit for each set, and its terms."""
    rows = dict.fromkeys((one.name, *origin(one.name)[:2]) for _, one in sets.roles())
    return pd.DataFrame(list(rows), columns=["set", "credit", "terms"])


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
    """Up to `count` cases from each end of a column and from its middle, named in `place`."""
    ranked = cases.sort_values(column, ascending=False, kind="stable")
    count = max(1, min(count, len(ranked) // 3))
    starts = {"best": 0, "median": (len(ranked) - count) // 2, "worst": len(ranked) - count}
    return pd.concat(ranked[at:][:count].assign(place=place) for place, at in starts.items())


def scored(cases: pd.DataFrame, by: str = "method") -> dict[str, tuple[pd.Series, pd.Series]]:
    """Labels and scores for each method, as the ROC and confusion charts take them."""
    return {str(name): (group.label, group.score) for name, group in cases.groupby(by, sort=False)}


def subgroups(cases: pd.DataFrame, datasets: Iterable[Dataset]) -> pd.DataFrame:
    """Mean IoU by age group, and by the findings that at least five films share."""
    about = pd.concat(
        one.table[["dataset", "id"]].assign(age=one.column("age"), finding=one.column("finding"))
        for one in datasets
    )
    cases = cases.merge(about, on=["dataset", "id"])
    ages = pd.to_numeric(cases.age.str.replace(",", "."), errors="coerce")
    bands = np.select([ages < 18, ages < 60, ages >= 60], _AGES, "age not given")
    finding = cases.finding.str.lower().replace("", "not given")
    common = cases.groupby([cases.dataset, finding]).id.transform("size") >= 5
    groups = pd.concat(
        cases.assign(group=g) for g in (bands, "finding: " + finding.where(common, "other"))
    )
    return groups.groupby(["dataset", "group"]).agg(films=("iou", "size"), iou=("iou", "mean"))


def sample_tiles(datasets: Iterable[Dataset | None], count: int = 5) -> list[Tile]:
    """About `count` tiles in all, evenly spaced through each set. A set that is None is skipped."""
    present = [dataset for dataset in datasets if dataset]
    tiles: list[Tile] = []
    for dataset in present:
        places = np.linspace(0, len(dataset) - 1, -(-count // len(present)))
        for index in np.unique(places.astype(int)).tolist():
            words = plain(dataset.name), dataset.column("label")[index]
            tiles.append((_marked(dataset, index), ", ".join(filter(None, words))))
    return tiles


def _marked(dataset: Dataset, index: int) -> Picture:
    scan, mask = dataset.scan(index), dataset.mask(index)
    pixels = scan.pixels
    if pixels.ndim == 3:
        number = len(pixels) // 2 if mask is None else mask.sum((1, 2)).argmax()
        return outlined(windowed(pixels[number]), reference=None if mask is None else mask[number])
    outlines = {"heart": heart} if (heart := dataset.mask(index, "heart")) is not None else {}
    rows, columns = np.ogrid[: len(pixels), : pixels.shape[1]]
    for mark in dataset.findings[dataset.findings.id == dataset.cases.id[index]].itertuples():
        radius = (mark.diameter_mm / 2 + 4) / (scan.spacing or (1,))[0]
        ring = np.hypot(rows - mark.y, columns - mark.x) <= radius
        outlines[mark.kind] = outlines.get(mark.kind, False) | ring
    return outlined(windowed(pixels), reference=mask, outlines=outlines)
