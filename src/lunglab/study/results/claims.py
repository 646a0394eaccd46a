"""The papers' claims, each judged by a rule fixed before any result was seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lunglab import metrics
from lunglab.metrics import Interval
from lunglab.study.results import published
from lunglab.study.results.records import Results
from lunglab.study.settings.sets import Sets

_TOLERANCE = 0.01  # the papers round to this
_CLASSIFICATION: dict[str, Callable] = {"auc": metrics.auc, "accuracy": metrics.accuracy}


@dataclass(frozen=True)
class Claim:
    text: str
    table: str  # of cases
    dataset: str
    metric: str
    method: str
    against: str | None = None
    paper: float = np.nan
    only: str | None = None  # a column that marks the cases that count


def estimate(
    cases: pd.DataFrame, metric: str, method: str, against: str | None = None
) -> tuple[Interval, Interval]:
    """A method's figure, or its paired lead over another: with its interval over patients,
    and over trials."""
    keys = [column for column in ("trial", "id", "network") if column in cases]
    sides = [
        cases[cases.method == name].set_index(keys) for name in filter(None, [method, against])
    ]
    shared = sides[0].index.intersection(sides[-1].index, sort=False)
    sides = [side.loc[shared].reset_index() for side in sides]
    columns = ["label", "score"] if metric in _CLASSIFICATION else [metric]
    arrays = [[side[column].to_numpy(float) for column in columns] for side in sides]
    measure, trials = _CLASSIFICATION.get(metric, metrics.mean), sides[0].trial.to_numpy()
    numbers = np.unique(trials)

    def per_trial(rows: np.ndarray) -> np.ndarray:
        parts = [rows[trials[rows] == trial] for trial in numbers]
        values = np.array(
            [[measure(*(a[part] for a in side)) for part in parts] for side in arrays]
        )
        values = values[0] - values[1] if against else values[0]
        return values[~np.isnan(values)]

    by_patient = metrics.bootstrap(lambda rows: metrics.mean(per_trial(rows)), sides[0].patient)
    return by_patient, metrics.t_interval(per_trial(np.arange(len(trials))))


def verdict(interval: Interval, bar: float) -> str:
    return "held" if interval.low > bar else "failed" if interval.high <= bar else "inconclusive"


def judge(results: Results, sets: Sets) -> pd.DataFrame:
    rows, claims = [], list(_claims(sets))
    tables = {name: results.cases(name) for name in {claim.table for claim in claims}}
    for claim in claims:
        cases = tables[claim.table]
        cases = cases[cases.dataset == claim.dataset]
        if claim.only and len(cases):
            cases = cases[cases[claim.only].astype(bool)]
        row = {
            "claim": claim.text,
            "set": claim.dataset,
            "verdict": "not run",
            "paper": claim.paper,
        }
        if {claim.method, claim.against or claim.method} <= set(cases.method):
            by_patient, by_trial = estimate(cases, claim.metric, claim.method, claim.against)
            bar = 0 if claim.against else claim.paper - _TOLERANCE
            verdicts = {verdict(by_patient, bar)}
            if cases.trial.nunique() >= 3:
                verdicts.add(verdict(by_trial, bar))
            row |= {
                "verdict": verdicts.pop() if len(verdicts) == 1 else "inconclusive",
                "ours": by_patient,
            }
            row["over trials"] = by_trial if cases.trial.nunique() > 1 else None
        rows.append(row)
    columns = ["claim", "verdict", "set", "ours", "paper", "over trials"]
    return pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")


def _claims(sets: Sets) -> Iterator[Claim]:
    for name in [test.name for test in sets.test] or ["no test films"]:
        yield from _film_claims(name)
    for name in (name for name in sets.absent if name in published.TEST_IOU):
        yield Claim(
            "The selector ensemble beats averaging", "segmentation", name, "iou", "selector", "aoae"
        )
    train = sets.train.name if sets.train else "no films"
    text = "The selector tells good masks from bad (AUC, by patient)"
    yield Claim(text, "selector", train, "auc", "paper", None, published.SELECTOR_AUC)
    name = sets.slices.name if sets.slices else "no CT slices"
    for task, words in ("ct_lesion", "lesion or normal"), ("ct_malignant", "malignant or not"):
        text = f"XGBoost beats the dense head: {words} (accuracy)"
        yield Claim(text, task, name, "accuracy", "xgboost_dense", "dense_tuned", 0.02)
    for name in [dataset.name for dataset in sets.lesions] or ["no CT masks"]:
        yield Claim(
            "The level set improves on its clustering (Dice)",
            "outline",
            name,
            "dice",
            "paper",
            "spatial_fcm",
        )


def _film_claims(name: str) -> Iterator[Claim]:
    iou = pd.Series(published.TEST_IOU.get(name, {}), published.METHODS, float)
    tb = pd.Series(published.TB_AUC.get(name, {}), ["raw", "selector"], float)
    ours = "segmentation", name, "iou", "selector"
    if iou.notna().any():
        yield Claim(
            "Selecting reaches the paper's IoU on accepted films",
            *ours,
            None,
            iou.selector,
            "accepted",
        )
    yield Claim(
        "Selecting beats averaging all networks (IoU)",
        *ours,
        "aoae",
        iou.selector - iou.aoae,
        "accepted",
    )
    yield Claim(
        "Selecting beats averaging the best two (IoU)",
        *ours,
        "aote",
        iou.selector - iou.aote,
        "accepted",
    )
    yield Claim("Selecting beats the best network, all films counted (IoU)", *ours, "best_single")
    text = "The selector's lungs help TB detection (AUC)"
    yield Claim(
        text, "tuberculosis", name, "auc", "selector", "raw", tb.selector - tb.raw, "accepted"
    )
