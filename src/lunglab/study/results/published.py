"""The two papers' experiments, and the results that they published."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

NETWORKS = [*(f"unet{depth}" for depth in range(1, 6)), "deeplab_resnet18", "deeplab_resnet50"]
METHODS = [*NETWORKS, "aote", "aoae", "selector"]

# The X-ray paper. Tables 3 and 4, averaged over their ten trials.
VALIDATION_IOU = dict(zip(NETWORKS, [0.891, 0.840, 0.885, 0.905, 0.903, 0.956, 0.958], strict=True))
WEAKEST_IOU = min(VALIDATION_IOU.values())
# Table 5: masks of the 166 with an IoU of 0.9 or more, in the first trial.
GOOD_MASKS = dict(zip(NETWORKS, [81, 78, 56, 116, 74, 124, 127], strict=True))
SELECTOR_AUC, SELECTOR_ACCURACY = 0.9016, 0.832
# Tables 6 and 7, on the accepted films.
_MONTGOMERY = 0.72, 0.55, 0.56, 0.58, 0.62, 0.91, 0.93, 0.80, 0.80, 0.93
_JSRT = 0.76, 0.70, 0.74, 0.79, 0.83, 0.83, 0.83, 0.85, 0.83, 0.88
TEST_IOU = {
    "montgomery": dict(zip(METHODS, _MONTGOMERY, strict=True)),
    "jsrt": dict(zip(METHODS, _JSRT, strict=True)),
}
# Table 8.
TB_AUC = {"montgomery": {"raw": 0.75, "aote": 0.74, "aoae": 0.74, "selector": 0.80}}
# The CT paper, on its own private data.
CT_ACCURACY = {"dense_tuned": 0.94, "xgboost_dense": 0.96}


class Experiment(NamedTuple):
    paper: str
    roles: str  # of the sets on which its claims are judged
    theirs: str  # the paper's own method
    metrics: str  # to show; the first sets the paper's method against ours
    figures: Mapping[str, Mapping[str, float]] = {}  # by set, or "" for any, and by method


_SELECTOR = {"shenzhen": {"paper": SELECTOR_AUC}}
_CLASSIFIERS = "xgboost_dense", "auc accuracy accuracy_leaky", {"": CT_ACCURACY}
EXPERIMENTS = {
    "segmentation": Experiment("xray", "test", "selector", "iou iou_accepted coverage", TEST_IOU),
    "selector": Experiment("xray", "train", "paper", "auc auc_leaky auc_deeplab", _SELECTOR),
    "tuberculosis": Experiment("xray", "test tb_test", "selector", "auc auc_accepted", TB_AUC),
    "ct_malignant": Experiment("ct", "rated", *_CLASSIFIERS),
    "ct_lesion": Experiment("ct", "findings", *_CLASSIFIERS),
    "outline": Experiment("ct", "lesions", "paper", "dice iou dice_3d"),
}


def figure(experiment: str, dataset: str, method: str, against: str = "") -> float:
    """A method's published result, or its lead over another; NaN if the paper gives none."""
    figures = EXPERIMENTS[experiment].figures
    if not (row := figures.get(dataset, figures.get(""))):
        return np.nan
    return round(row[method] - row.get(against, 0), 6)


def beside(table: pd.DataFrame, figures: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """A table indexed by set and method, with the paper's figure beside the one that it rivals:
    that on accepted films, or else the first."""
    theirs = [figures.get(dataset, {}).get(method, np.nan) for dataset, method in table.index]
    place = next((n for n, name in enumerate(table) if name.endswith("_accepted")), 0) + 1
    table = table.copy()
    table.insert(min(place, table.shape[1]), "published", theirs)
    return table.dropna(axis=1, how="all")
