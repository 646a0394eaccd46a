"""The two papers' figures, and which of our settings they state."""

from typing import NamedTuple

import pandas as pd


class Paper(NamedTuple):
    name: str
    title: str
    claim: str


PAPERS = {
    "xray": Paper(
        "The X-ray paper",
        "A Patient-Specific Algorithm for Lung Segmentation in Chest Radiographs",
        "To outline the lungs on a chest film, it is better to let a selector pick which of seven "
        "networks to trust for this patient than to average them all.",
    ),
    "ct": Paper(
        "The CT paper",
        "Classification and Segmentation of Pulmonary Lesions in CT Images Using a Combined "
        "VGG-XGBoost Method, and an Integrated Fuzzy Clustering-Level Set Technique",
        "Decision trees (XGBoost) classify lung lesions better than a network's own last layers "
        "(its dense head), and a moving contour (a level set) outlines them well.",
    ),
}

NETWORKS = [*(f"unet{depth}" for depth in range(1, 6)), "deeplab_resnet18", "deeplab_resnet50"]
METHODS = [*NETWORKS, "aote", "aoae", "selector"]

# The X-ray paper. Tables 3 and 4, averaged over their ten trials.
VALIDATION_IOU = dict(zip(NETWORKS, [0.891, 0.840, 0.885, 0.905, 0.903, 0.956, 0.958], strict=True))
WEAKEST_IOU = min(VALIDATION_IOU.values())
# Table 5: masks of the 166 with an IoU of 0.9 or more, in the first trial.
GOOD_MASKS = dict(zip(NETWORKS, [81, 78, 56, 116, 74, 124, 127], strict=True))
SELECTOR_AUC, SELECTOR_ACCURACY = 0.9016, 0.832
# Tables 6 and 7, on the accepted films.
TEST_IOU = {
    "montgomery": dict(
        zip(METHODS, [0.72, 0.55, 0.56, 0.58, 0.62, 0.91, 0.93, 0.80, 0.80, 0.93], strict=True)
    ),
    "jsrt": dict(
        zip(METHODS, [0.76, 0.70, 0.74, 0.79, 0.83, 0.83, 0.83, 0.85, 0.83, 0.88], strict=True)
    ),
}
# Table 8.
TB_AUC = {"montgomery": {"raw": 0.75, "aote": 0.74, "aoae": 0.74, "selector": 0.80}}
# The CT paper, on its own private data.
CT_ACCURACY = {"dense_tuned": 0.94, "xgboost_dense": 0.96}

STATED = (
    "trials",
    "films.side",
    "films.validation_share",
    *(f"segmenters.candidates.unet{depth}.depth" for depth in range(1, 6)),
    *(
        f"segmenters.candidates.{name}.{key}"
        for name in NETWORKS[5:]
        for key in ("architecture", "pretrained")
    ),
    *("selector.good_iou", "selector.threshold", "selector.design.pretrained"),
    *(
        f"selector.schedule.{key}"
        for key in ("epochs", "batch", "learning_rate", "validate_every", "patience")
    ),
    *(f"slices.vgg.{key}" for key in ("pretrained", "width", "side", "dropout")),
    *("slices.head.epochs", "slices.tuning.epochs"),
)
# Settings of the improved arm, which no paper could state.
OURS = (
    "our_trials",
    "compact.",
    "grader.",
    "tuberculosis.backbone",
    "slices.backbone",
    "slices.probe",
    "outline.width",
    "outline.schedule",
    "finder.width",
    "finder.schedule",
    "rater.width",
    "rater.schedule",
)


def beside(table: pd.DataFrame, figures: dict[str, dict[str, float]]) -> pd.DataFrame:
    """A table indexed by set and method, with the paper's figure as its last column."""
    theirs = [figures.get(dataset, {}).get(method, float("nan")) for dataset, method in table.index]
    return table.assign(published=theirs).dropna(axis=1, how="all")
