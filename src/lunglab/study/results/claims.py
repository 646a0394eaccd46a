"""What the two papers claim and what we ask ourselves, each with its result and verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from lunglab.study.results import published
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.estimates import estimate as estimate
from lunglab.study.results.estimates import paired
from lunglab.study.results.records import Results
from lunglab.study.results.verdicts import FAILED, HELD, OPEN, Rule

WITHHELD, NOT_RUN = "no verdict", "not run"
SHOWN = ["claim", "dataset", "verdict", "estimate", "published", "over_trials", "to_settle"]
DETAILS = ["paper", "experiment", "metric", "method", "against", "trials", "patients"]
_ANSWERS = {HELD: "yes", FAILED: "no", OPEN: "cannot tell"}


@dataclass(frozen=True)
class Claim:
    """That `method` beats `against`; or with no rival, that it reaches the published level."""

    text: str
    experiment: str
    metric: str
    method: str
    against: str = ""
    roles: tuple[str, ...] = ("test",)  # of the sets on which it is judged
    figures: Mapping[str, float] = field(default_factory=dict)  # by set, or "" for any
    paper: str = ""  # none for a question of our own
    short: str = ""  # its name in a chart


def _gains(table: Mapping[str, Mapping[str, float]], against: str) -> dict[str, float]:
    return {name: round(row["selector"] - row[against], 6) for name, row in table.items()}


_CT_GAIN = {
    "": round(published.CT_ACCURACY["xgboost_dense"] - published.CT_ACCURACY["dense_tuned"], 6)
}
CLAIMS = (
    Claim(
        "Selecting beats averaging all networks (IoU on accepted films)",
        *("segmentation", "iou_accepted", "selector", "aoae"),
        figures=_gains(published.TEST_IOU, "aoae"),
        paper="xray",
        short="Over averaging all (IoU)",
    ),
    Claim(
        "Selecting beats averaging the best two (IoU on accepted films)",
        *("segmentation", "iou_accepted", "selector", "aote"),
        figures=_gains(published.TEST_IOU, "aote"),
        paper="xray",
        short="Over averaging two (IoU)",
    ),
    Claim(
        "Selecting reaches the published IoU on accepted films",
        *("segmentation", "iou_accepted", "selector"),
        figures={name: row["selector"] for name, row in published.TEST_IOU.items()},
        paper="xray",
    ),
    Claim(
        "The selector reaches the published AUC, on patients that it has not met",
        *("selector", "auc", "paper"),
        roles=("train",),
        figures={"shenzhen": published.SELECTOR_AUC},
        paper="xray",
    ),
    Claim(
        "The selector's masks help to detect TB (AUC on accepted films)",
        *("tuberculosis", "auc_accepted", "selector", "raw"),
        roles=("test", "tb_test"),
        figures=_gains(published.TB_AUC, "raw"),
        paper="xray",
        short="TB, over no mask (AUC)",
    ),
    Claim(
        "XGBoost beats the dense head at telling malignant from benign (accuracy)",
        *("ct_malignant", "accuracy", "xgboost_dense", "dense_tuned"),
        roles=("rated",),
        figures=_CT_GAIN,
        paper="ct",
        short="XGBoost: malignant or not",
    ),
    Claim(
        "XGBoost beats the dense head at telling a lesion from none (accuracy)",
        *("ct_lesion", "accuracy", "xgboost_dense", "dense_tuned"),
        roles=("findings",),
        figures=_CT_GAIN,
        paper="ct",
        short="XGBoost: lesion or not",
    ),
    Claim(
        "The level set improves on the clustering that it starts from (Dice)",
        *("outline", "dice", "paper", "spatial_fcm"),
        roles=("lesions",),
        paper="ct",
        short="Level set (Dice)",
    ),
    Claim(
        "Does selecting beat the best single network, when every film counts? (IoU)",
        *("segmentation", "iou", "selector", "best_single"),
    ),
    Claim(
        "Does selecting still beat averaging when both are cleaned up? (IoU on all films)",
        *("segmentation", "iou", "selector", "aoae_cleaned"),
    ),
    Claim(
        "Do the selector's masks detect TB better than the average's? (AUC on all films)",
        *("tuberculosis", "auc", "selector", "aoae"),
        roles=("test", "tb_test"),
    ),
    Claim(
        "Does our TB detector gain from a lung mask? (AUC on all films)",
        *("tuberculosis", "auc", "improved", "improved_no_mask"),
        roles=("test", "tb_test"),
    ),
    Claim(
        "Does XGBoost know more of malignancy than a nodule's size tells? (AUC)",
        *("ct_malignant", "auc", "xgboost_dense", "size_only"),
        roles=("rated",),
    ),
    Claim(
        "Does our rater know more of malignancy than a nodule's size tells? (AUC)",
        *("ct_malignant", "auc", "improved", "size_only"),
        roles=("rated",),
    ),
    Claim(
        "On whole slices, does XGBoost beat a control that sees no lung? (accuracy for malignancy)",
        *("ct_malignant", "accuracy", "xgboost_dense", "lungs_blanked"),
        roles=("slices",),
    ),
)


def judge(results: Results, settings: Mapping[str, Any], caveats: Caveats) -> pd.DataFrame:
    """A row for each claim and set, and for each of our questions that has a result.

    Args:
        settings: the study's, by dotted key, as its `study.toml` has them.

    Returns:
        The columns `SHOWN`, `DETAILS` and `short`. `paper` is "xray" or "ct" for a claim. For a
        question it is empty, and the verdict is "yes", "no" or "cannot tell".
    """
    rows, tables = [], cache(results.cases)
    for claim in CLAIMS:
        names = [n for n in _sets(claim, settings) if claim.against or n in claim.figures]
        cases = tables(claim.experiment)
        found = [_judged(claim, name, cases[cases.dataset == name], caveats) for name in names]
        about = {key: getattr(claim, key, None) for key in [*DETAILS, "short"]}
        # With augmented networks, the paper's comparison has become a question of ours.
        if claim.paper == "xray" and settings.get("segmenters.augment"):
            about |= {
                "paper": "",
                "claim": f"With augmented networks, is this so? {claim.text}",
            }
        missing = [{"verdict": NOT_RUN}] * bool(about["paper"] and (claim.against or names))
        rows += [{"claim": claim.text} | about | row for row in [*filter(None, found)] or missing]
    table = pd.DataFrame(rows, columns=[*SHOWN, *DETAILS, "short"])
    table["verdict"] = table.verdict.where(table.paper != "", table.verdict.replace(_ANSWERS))
    return table


def _sets(claim: Claim, settings: Mapping[str, Any]) -> Iterator[str]:
    for role in claim.roles:
        names = settings.get(f"data.{role}", [])
        yield from [names] if isinstance(names, str) else names


def _judged(claim: Claim, name: str, cases: pd.DataFrame, caveats: Caveats) -> dict[str, Any]:
    methods = [method for method in (claim.method, claim.against) if method]
    if not set(methods) <= set(cases.method):
        return {}
    by_patient, by_trial = estimate(cases, claim.metric, *methods)
    counted = paired(*(cases[cases.method == method] for method in methods))[0]
    if claim.metric.endswith("_accepted"):
        counted = counted[counted.accepted.eq(True)]
    patients, trials = counted.patient.nunique(), counted.trial.nunique()
    figure = claim.figures.get(name, claim.figures.get("", np.nan))
    rule = Rule.of_gain(figure) if claim.against else Rule.of_level(figure)
    verdict = rule.verdict(by_patient, by_trial, trials)
    verdict = WITHHELD if caveats.withhold(claim.experiment, name) else verdict
    return {
        "dataset": name,
        "verdict": verdict,
        "estimate": by_patient,
        "published": figure,
        "over_trials": None if np.isnan(by_trial.low) else by_trial,
        "to_settle": rule.needs(by_patient, by_trial, patients, trials)
        if verdict == OPEN
        else None,
        "trials": trials,
        "patients": patients,
    }
