"""What the two papers claim and what we ask ourselves, each with its result and verdict."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lunglab.study.results import published
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.estimates import estimate, paired
from lunglab.study.results.records import Results
from lunglab.study.results.verdicts import FAILED, HELD, OPEN, Rule

WITHHELD, NOT_RUN = "no verdict", "not run"
_FIGURES = ["estimate", "published", "trials", "over_trials"]
SHOWN = ["claim", "dataset", "verdict", *_FIGURES, "to_settle"]
DETAILS = ["paper", "experiment", "metric", "method", "against", "patients"]
_ANSWERS = {HELD: "yes", FAILED: "no", OPEN: "cannot tell"}


class Test(NamedTuple):
    """That `method` beats `against`; or with no rival, that it reaches the published level."""

    experiment: str
    metric: str
    method: str
    against: str = ""
    short: str = ""  # its name in a chart
    role: str = ""  # of the sets on which it is judged, if not the experiment's


CLAIMS = {
    "Selecting beats averaging all networks (IoU on accepted films)": Test(
        "segmentation", "iou_accepted", "selector", "aoae", "Over averaging all (IoU)"
    ),
    "Selecting beats averaging the best two (IoU on accepted films)": Test(
        "segmentation", "iou_accepted", "selector", "aote", "Over averaging two (IoU)"
    ),
    "Selecting reaches the published IoU on accepted films": Test(
        "segmentation", "iou_accepted", "selector"
    ),
    "The selector reaches the published AUC, on new patients": Test("selector", "auc", "paper"),
    "The selector's masks help to detect TB (AUC on accepted films)": Test(
        "tuberculosis", "auc_accepted", "selector", "raw", "TB, over no mask (AUC)"
    ),
    "XGBoost beats the dense head at telling malignant from benign (accuracy)": Test(
        "ct_malignant", "accuracy", "xgboost_dense", "dense_tuned", "XGBoost: malignant or not"
    ),
    "XGBoost beats the dense head at telling a lesion from none (accuracy)": Test(
        "ct_lesion", "accuracy", "xgboost_dense", "dense_tuned", "XGBoost: lesion or not"
    ),
    "The level set improves on the clustering that it starts from (Dice)": Test(
        "outline", "dice", "paper", "spatial_fcm", "Level set (Dice)"
    ),
}
QUESTIONS = {
    "Does selecting beat the best single network, when every film counts? (IoU)": Test(
        "segmentation", "iou", "selector", "best_single"
    ),
    "Does selecting still beat averaging when both are cleaned up? (IoU on all films)": Test(
        "segmentation", "iou", "selector", "aoae_cleaned"
    ),
    "Do the selector's masks detect TB better than the average's? (AUC on all films)": Test(
        "tuberculosis", "auc", "selector", "aoae"
    ),
    "Does our TB detector gain from a lung mask? (AUC on all films)": Test(
        "tuberculosis", "auc", "improved", "improved_no_mask"
    ),
    "Does XGBoost know more of malignancy than a nodule's size tells? (AUC)": Test(
        "ct_malignant", "auc", "xgboost_dense", "size_only"
    ),
    # Not "size_only": its scale differs from fold to fold, which costs it a little AUC.
    "Does our rater know more of malignancy than a nodule's size tells? (AUC)": Test(
        "ct_malignant", "auc", "improved", "diameter"
    ),
    "On whole slices, does XGBoost beat a control that sees no lung? (accuracy)": Test(
        "ct_malignant", "accuracy", "xgboost_dense", "lungs_blanked", role="slices"
    ),
}


def judge(results: Results, settings: Mapping[str, Any], caveats: Caveats) -> pd.DataFrame:
    """A row for each claim and set, and for each of our questions that has a result.

    Args:
        settings: the study's, by dotted key, as its `study.toml` has them.

    Returns:
        The columns `SHOWN`, `DETAILS` and `short`. `paper` is "xray" or "ct" for a claim. For a
        question it is empty, and the verdict is "yes", "no" or "cannot tell".
    """
    rows, tables = [], cache(results.cases)
    for text, test in (CLAIMS | QUESTIONS).items():
        experiment = published.EXPERIMENTS[test.experiment]
        paper = experiment.paper * (text in CLAIMS)
        roles = (test.role or experiment.roles).split()
        names = np.hstack([settings.get(f"data.{role}", []) for role in roles]).tolist()
        # A level can be judged only on a set for which the paper gives one.
        names = [name for name in names if test.against or name in experiment.figures]
        found = list(_judged(test, names, tables(test.experiment), caveats, bool(paper)))
        if paper == "xray" and settings.get("segmenters.augment"):  # the paper names none
            paper, text = "", f"With augmented networks, is this so? {text}"
        if paper and not found and (test.against or names):
            found = [{"verdict": NOT_RUN}]
        rows += [{"claim": text, "paper": paper} | test._asdict() | row for row in found]
    table = pd.DataFrame(rows, columns=[*SHOWN, *DETAILS, "short"]).astype({"trials": "Int64"})
    table["verdict"] = table.verdict.where(table.paper != "", table.verdict.replace(_ANSWERS))
    return table


def _judged(
    test: Test, names: list[str], table: pd.DataFrame, caveats: Caveats, is_claim: bool
) -> Iterator[dict[str, Any]]:
    methods = list(filter(None, [test.method, test.against]))
    for name in names:
        cases = table[table.dataset == name]
        if not set(methods) <= set(cases.method):
            continue
        by_patient, by_trial = estimate(cases, test.metric, *methods)
        scored = paired(*(cases[cases.method == method] for method in methods))[0]
        # With those whose films were not accepted, since a larger study would need them too.
        patients, trials = scored.patient.nunique(), scored.trial.nunique()
        figure = published.figure(test.experiment, name, *methods) if is_claim else np.nan
        rule = Rule.of_gain(figure) if test.against else Rule.of_level(figure)
        verdict = rule.verdict(by_patient, by_trial, trials)
        verdict = WITHHELD if caveats.withhold(test.experiment, name) else verdict
        row = {"dataset": name, "verdict": verdict, "estimate": by_patient, "published": figure}
        if not np.isnan(by_trial.low):
            row["over_trials"] = by_trial
        if verdict == OPEN:
            row["to_settle"] = rule.needs(by_patient, by_trial, patients, trials)
        yield row | {"trials": trials, "patients": patients}
