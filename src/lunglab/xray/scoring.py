"""Per-film tables: every method against the reference mask, at that mask's own size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lunglab.datasets.dataset import Dataset
from lunglab.metrics import overlap_scores
from lunglab.progress import progress
from lunglab.xray.films import Films
from lunglab.xray.paper.fusion import Maps


def score_maps(datasets: list[Dataset], films: Films, maps: Maps) -> pd.DataFrame:
    """Score each method's maps (film, row, column; 0..255) on the films of `datasets`.

    Returns a row for each film and method, with `dataset`, `id`, `patient`, `film` (its position
    in `films` and in the maps), `method`, `iou`, `dice` and `iou_two_class`.
    """
    rows = []
    for case, dataset, index in each_case(datasets, films):
        reference = reference_mask(dataset, index)
        for method, stack in maps.items():
            mask = films.to_original(case["film"], stack[case["film"]])
            rows.append(case | {"method": method} | overlap_scores(mask, reference))
    return pd.DataFrame(rows)


def each_case(
    datasets: list[Dataset], films: Films | None = None
) -> Iterator[tuple[dict, Dataset, int]]:
    """For each case: the start of its row in a per-case table, its set, and its index there."""
    names = zip(films.table.dataset, films.table.id, strict=True) if films else []
    positions = {name: position for position, name in enumerate(names)}
    for dataset in datasets:
        for index in progress(range(len(dataset)), f"scoring {dataset.name}"):
            name, patient = dataset.cases.id[index], dataset.cases.patient[index]
            case = {"dataset": dataset.name, "id": name, "patient": patient}
            yield case | ({"film": positions[dataset.name, name]} if films else {}), dataset, index


def reference_mask(dataset: Dataset, index: int) -> np.ndarray:
    mask = dataset.mask(index)
    assert mask is not None, "only films with a mask can be scored"
    return mask
