"""A result from its per-case table, with intervals over patients and over trials."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lunglab.metrics import Interval, t_interval

_DRAWS = 1000


def estimate(
    cases: pd.DataFrame, metric: str, method: str, against: str | None = None
) -> tuple[Interval, Interval]:
    """A method's result, or its lead over another on the cases that both have.

    Args:
        cases: one set's rows of a per-case table, with the columns `trial`, `id`, `patient` and
            `method`.
        metric: a column to average; or `auc`, `accuracy`, `brier`, `coverage` or `mae`. The ending
            `_accepted` counts the accepted films only.

    Returns:
        The mean over trials twice: with a 95% interval from resampling patients, and with
        Student's t interval over the trials.

    Example:
        >>> by_patient, by_trial = estimate(cases, "iou", "selector", "aoae")
    """
    return difference(metric, *(cases[cases.method == name] for name in (method, against) if name))


def difference(metric: str, *sides: pd.DataFrame) -> tuple[Interval, Interval]:
    """`estimate` for one table of cases, or for the first of two less the second."""
    sides = paired(*sides)
    patients = pd.Index(np.unique(sides[0].patient.to_numpy(str)))
    if patients.empty:
        return (Interval(np.nan, np.nan, np.nan),) * 2
    counts = _resampled(len(patients))
    first, *second = (_by_trial(side, metric, patients, counts) for side in sides)
    values = first - second[0] if second else first
    whole, *draws = _ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
    # One patient resampled is always the same patient.
    known = [draw for draw in draws if len(patients) > 1 and not np.isnan(draw)]
    low, high = np.quantile(known, [0.025, 0.975]) if len(known) else (np.nan, np.nan)
    return Interval(whole, low, high), over_trials(values[:, 0])


def mean_of(metric: str, cases: pd.DataFrame) -> float:
    """The result alone; NaN if it cannot be had from this table's columns."""
    patients = pd.Index(cases.patient.astype(str).unique())
    try:
        values = _by_trial(cases, metric, patients, np.ones((1, len(patients))))
    except (KeyError, AttributeError, ValueError):
        return np.nan
    return over_trials(values.ravel()).value


def over_trials(values: ArrayLike) -> Interval:
    """A method with no randomness gives one value every time, and gets no interval."""
    found = t_interval(values)
    return found if found.high - found.low > 1e-9 else Interval(found.value, np.nan, np.nan)


def paired(*sides: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    """Each table's rows for the trials and cases that the other has too."""
    keys = [column for column in ("trial", "id", "network") if all(column in s for s in sides)]
    indexes = [pd.MultiIndex.from_frame(side[keys]) for side in sides]
    return tuple(side[indexes[n].isin(indexes[n - 1])] for n, side in enumerate(sides))


@lru_cache(4)
def _resampled(patients: int) -> np.ndarray:
    """How often each patient counts: once in the first row, and then in each bootstrap draw."""
    draws = np.random.default_rng(0).multinomial(patients, np.full(patients, 1 / patients), _DRAWS)
    return np.vstack([np.ones(patients), draws])


def _by_trial(cases: pd.DataFrame, metric: str, patients: pd.Index, counts: Any) -> np.ndarray:
    """The metric as (trials, rows of `counts`)."""
    metric, chosen = counted(metric, cases)
    values = (cases.score if metric == "auc" else per_case(metric, cases)).to_numpy(float)
    chosen = chosen & ~np.isnan(values)
    who, trials = patients.get_indexer(cases.patient.astype(str)), cases.trial.to_numpy()
    found = []
    for rows in (chosen & (trials == trial) for trial in np.unique(trials)):
        if metric == "auc":
            found.append(_auc(cases.label.to_numpy(bool)[rows], values[rows], who[rows], counts))
        else:
            sums, sizes = (np.bincount(who[rows], w, len(patients)) for w in (values[rows], None))
            found.append(_ratio(counts @ sums, counts @ sizes))
    return np.array(found)


def counted(metric: str, cases: pd.DataFrame) -> tuple[str, np.ndarray]:
    """The metric without an ending such as `_accepted`, and which cases count for it."""
    base, _, subset = metric.rpartition("_")
    if subset in ("accepted", "deeplab") and metric not in cases:
        return base, cases[subset].eq(True).to_numpy()
    return metric, np.ones(len(cases), bool)


def per_case(metric: str, cases: pd.DataFrame) -> pd.Series:
    """The values whose mean is the metric."""
    match metric:
        case _ if metric in cases:
            return cases[metric]
        case "accuracy":
            return cases.label == cases.get("selected", cases.score >= 0.5)
        case "brier":
            return (cases.label.astype(float) - cases.score) ** 2
        case "coverage":
            return cases.accepted
        case "good":
            return cases.iou >= 0.9
        case "mae":
            return (cases.predicted_iou - cases.iou).abs()
    raise KeyError(f"The table of cases has no column {metric}.")


def _auc(labels: np.ndarray, scores: np.ndarray, who: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The AUC for each row of `counts`. A tie counts half."""
    order = np.flatnonzero(~labels)[np.argsort(scores[~labels])]
    below = np.pad(counts[:, who[order]].cumsum(axis=1), ((0, 0), (1, 0)))
    ends = (np.searchsorted(scores[order], scores[labels], side) for side in ("left", "right"))  # type: ignore[call-overload]
    positives = counts[:, who[labels]]
    wins = sum((positives * below[:, end]).sum(axis=1) for end in ends)
    return _ratio(wins, 2 * positives.sum(axis=1) * below[:, -1])


def _ratio(sums: ArrayLike, counts: np.ndarray) -> np.ndarray:
    return np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0)
