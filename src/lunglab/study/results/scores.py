"""From per-case tables to the rows of results.csv."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lunglab import metrics

Figures = dict[str, tuple[float, int]]  # by metric: its value, and the cases behind it


def means(experiment: str, cases: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The mean of each column, for each set and method."""

    def figures(group: pd.DataFrame) -> Figures:
        return {column: (group[column].mean(), group[column].count()) for column in columns}

    return _rows(experiment, cases, figures)


def segmentation(cases: pd.DataFrame) -> pd.DataFrame:
    """Overlap on all films; and where they are marked `accepted`, on those, with the coverage."""

    def figures(group: pd.DataFrame) -> Figures:
        found = {
            name: (group[name].mean(), len(group)) for name in ("iou", "dice", "iou_two_class")
        }
        if "accepted" in group:
            kept = group[group.accepted.astype(bool)]
            found["coverage"] = len(kept) / len(group), len(group)
            found["iou_accepted"] = kept.iou.mean(), len(kept)
            found["good_accepted"] = (kept.iou >= 0.9).mean(), len(kept)
        return found

    return _rows("segmentation", cases, figures)


def classification(experiment: str, cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """From a true `label` and a probability, `score`."""

    def figures(group: pd.DataFrame) -> Figures:
        pair = group.label, group.score
        found = {
            "auc": metrics.auc(*pair),
            "accuracy": metrics.accuracy(*pair),
            "brier": metrics.brier(*pair),
            "sensitivity_at_90": metrics.sensitivity_at(*pair, 0.9),
        }
        return {name + suffix: (value, len(group)) for name, value in found.items()}

    return _rows(experiment, cases, figures)


def selector(cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """How well a `score` tells good masks (`label`) from bad; the verdict is `selected`."""

    def figures(group: pd.DataFrame) -> Figures:
        deeplab = group[group.deeplab]
        found = {
            "auc": (metrics.auc(group.label, group.score), len(group)),
            "auc_deeplab": (metrics.auc(deeplab.label, deeplab.score), len(deeplab)),
            "accuracy": ((group.label == group.selected).mean(), len(group)),
        }
        return {name + suffix: value for name, value in found.items()}

    return _rows("selector", cases, figures)


def grading(cases: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    """How near `predicted_iou` is to `iou`."""

    def figures(group: pd.DataFrame) -> Figures:
        return {
            f"mae{suffix}": ((group.predicted_iou - group.iou).abs().mean(), len(group)),
            f"pearson{suffix}": (metrics.pearson(group.predicted_iou, group.iou), len(group)),
        }

    return _rows("selector", cases.assign(method="improved"), figures)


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


def _rows(
    experiment: str, cases: pd.DataFrame, figures: Callable[[pd.DataFrame], Figures]
) -> pd.DataFrame:
    rows = [
        (experiment, dataset, method, metric, float(value), int(count))
        for (dataset, method), group in cases.groupby(["dataset", "method"], sort=False)
        for metric, (value, count) in figures(group).items()
    ]
    columns = ["experiment", "dataset", "method", "metric", "value", "n"]
    return pd.DataFrame(rows, columns=columns).dropna(subset="value")
