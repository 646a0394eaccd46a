"""From per-case tables to the rows of results.csv: one for each set, method and metric."""

import numpy as np
import pandas as pd

from lunglab import metrics
from lunglab.study.results.estimates import counted, per_case


def means(experiment: str, cases: pd.DataFrame, *names: str, suffix: str = "") -> pd.DataFrame:
    """The mean of each of these columns, or else the metric of that name."""
    rows = [
        (experiment, dataset, method, name + suffix, *_score(name, group))
        for (dataset, method), group in cases.groupby(["dataset", "method"], sort=False)
        for name in names
    ]
    columns = ["experiment", "dataset", "method", "metric", "value", "n"]
    return pd.DataFrame(rows, columns=columns).dropna(subset="value")


def segmentation(cases: pd.DataFrame) -> pd.DataFrame:
    """Overlap on all films; and where they are marked `accepted`, on those, with the coverage."""
    accepted = ["coverage", "iou_accepted", "good_accepted"] * ("accepted" in cases)
    return means("segmentation", cases, "iou", "dice", "iou_two_class", *accepted)


def classification(experiment: str, cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """From a true `label` and a probability, `score`. The `suffix` ends each metric's name."""
    return means(experiment, cases, "auc", "accuracy", "brier", "sensitivity_at_90", suffix=suffix)


def selector(cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """How well a `score` tells good masks (`label`) from bad; the verdict is `selected`."""
    return means("selector", cases, "auc", "auc_deeplab", "accuracy", suffix=suffix)


def grading(cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """How near `predicted_iou` is to `iou`."""
    return means("selector", cases.assign(method="improved"), "mae", "pearson", suffix=suffix)


def wide(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Rows of results as a table to read: a column for each of these metrics."""
    rows = rows[rows.metric.isin(names)]
    table = rows.pivot_table("value", ["dataset", "method"], "metric", sort=False)
    return table[[name for name in names if name in table]]


def error_by_coverage(confidence: pd.Series, overlap: pd.Series) -> pd.DataFrame:
    """The mean of 1 - IoU over the films trusted most, as more and more of them are kept."""
    errors = 1 - overlap.to_numpy()[np.argsort(-confidence.to_numpy(), kind="stable")]
    kept = np.arange(1, len(errors) + 1)
    return pd.DataFrame({"coverage": kept / len(errors), "mean_error": errors.cumsum() / kept})


def calibration(cases: pd.DataFrame, bins: int = 5) -> pd.DataFrame:
    """Predicted against observed frequency, in bins of equal size."""
    groups = cases.groupby(cases.score.rank(method="first").sub(1) * bins // len(cases))
    return groups.agg(predicted=("score", "mean"), observed=("label", "mean"))


def _score(metric: str, cases: pd.DataFrame) -> tuple[float, int]:
    """A metric's value, and the number of cases behind it."""
    metric, chosen = counted(metric, cases)
    cases = cases[chosen]
    if metric == "auc":
        return metrics.auc(cases.label, cases.score), len(cases)
    if metric == "sensitivity_at_90":
        return metrics.sensitivity_at(cases.label, cases.score, 0.9), len(cases)
    if metric == "pearson":
        return metrics.pearson(cases.predicted_iou, cases.iou), len(cases)
    values = per_case(metric, cases).astype(float)
    return values.mean(), values.count()
