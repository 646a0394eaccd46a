"""Scoring our finder: on marked slices by a FROC curve, and on whole scans."""

import numpy as np
import pandas as pd

from lunglab.ct.inference.finder import Finder, probability
from lunglab.ct.inference.models import LesionModels
from lunglab.ct.inference.upright import Upright
from lunglab.ct.lesions import CASE
from lunglab.ct.training.cases import marks_of
from lunglab.ct.training.scoring import Files, outline_or_none
from lunglab.datasets.dataset import Dataset
from lunglab.images.masks import deepest
from lunglab.metrics import dice
from lunglab.progress import progress

RATES = {"0_05": 0.05, "0_25": 0.25, "1": 1}  # false alarms a slice
_A_SLICE = 10  # candidates: far more than any point of the curve has room for


def score_slices(dataset: Dataset, files: Files) -> pd.DataFrame:
    """A row for each marked nodule (`label` true) and each false alarm, by method.

    A nodule has the `score` of the best candidate that hits it, or 0. The method `heat_map` is
    the finder's first look alone, and `improved` is the score that the tools give.
    """
    models, rows = LesionModels(files), []
    for index, case in enumerate(progress(dataset.table[CASE].to_dict("records"), "finding")):
        scan = Upright(dataset.scan(index))
        found = Finder(models.finder, scan).candidates(most=_A_SLICE)
        scored: dict[str, list] = {
            "heat_map": [(scan.point(one.index), probability(one.peak)) for one in found],
            "improved": [(one.point, one.score) for one in models.listed(scan, found)],
        }
        for method, own in scored.items():
            places = np.reshape([point[::-1] for point, _ in own], (-1, 2))
            scores = np.array([score for _, score in own], float)
            judged = judge(places, scores, marks_of(dataset, index), scan.likely_sizes[2])
            rows += [case | {"method": method} | row for row in judged]
    return pd.DataFrame(rows, columns=[*CASE, "method", "label", "score", "x", "y"])


def judge(
    places: np.ndarray, scores: np.ndarray, marks: pd.DataFrame, pixel_mm: float
) -> list[dict]:
    """Match one slice's candidates, at `places` (x, y), to its `marks`.

    A candidate hits a mark within the larger of its radius and 3 mm, plus 1 mm. One on an
    `ignore` mark counts for nothing.
    """
    centres = marks[["x", "y"]].to_numpy(float)
    reach = np.maximum(marks.diameter_mm.to_numpy(float) / 2, 3) + 1
    hits = np.linalg.norm(centres[:, None] - places, axis=2) * pixel_mm <= reach[:, None]
    nodules, alarms = marks.kind.to_numpy() != "ignore", ~hits.any(0)
    best = (hits * scores).max(1, initial=0)
    rows = [(True, score, *at) for score, at in zip(best[nodules], centres[nodules], strict=True)]
    rows += [(False, score, *at) for score, at in zip(scores[alarms], places[alarms], strict=True)]
    return [dict(zip(("label", "score", "x", "y"), row, strict=True)) for row in rows]


def froc(cases: pd.DataFrame, slices: int) -> pd.DataFrame:
    """`sensitivity` against `false_alarms` a slice as the threshold falls, from one method's rows
    of `score_slices` on this many slices."""
    counts = pd.crosstab(cases.score, cases.label).reindex(columns=[True, False], fill_value=0)
    found, alarms = counts[counts.index > 0].iloc[::-1].cumsum().to_numpy().T
    curve = {"false_alarms": alarms / slices, "sensitivity": found / max(1, cases.label.sum())}
    return pd.DataFrame({name: np.r_[0, values] for name, values in curve.items()})


def sensitivities(cases: pd.DataFrame, slices: int) -> pd.DataFrame:
    """The share of nodules found at each of `RATES`, by method, as rows of results.csv."""
    rows = [
        {"experiment": "ct_finding", "dataset": dataset, "method": method}
        | {"metric": f"found_at_{name}", "value": found, "n": int(group.label.sum())}
        for (dataset, method), group in cases.groupby(["dataset", "method"], sort=False)
        for name, rate in RATES.items()
        for found in [froc(group, slices).query(f"false_alarms <= {rate}").sensitivity.max()]
    ]
    return pd.DataFrame(rows)


def score_scans(dataset: Dataset, files: Files) -> pd.DataFrame:
    """A row for each whole scan: what the tools list in it by default.

    `found` says whether a listed point touches the mask, and `dice_3d_found` is its overlap.
    `dice_3d` is from a click at the deepest pixel of the mask's largest slice.
    """
    models, rows = LesionModels(files), []
    for index, case in enumerate(progress(dataset.table[CASE].to_dict("records"), "scanning")):
        scan, mask = Upright(dataset.scan(index)), np.asarray(dataset.mask(index))
        ignored = dataset.mask(index, "ignore")
        marked = mask if ignored is None else mask | ignored
        listed = models.find(scan)
        hits = [lesion for lesion in listed if mask[lesion.point]]
        number = int(scan.view(mask).sum((1, 2)).argmax())
        click = scan.point((number, *deepest(scan.view(mask)[number])))
        clicked = outline_or_none(models, scan.scan, click)
        figures = {
            "found": bool(hits),
            "false_alarms": sum(not marked[lesion.point] for lesion in listed),
            "dice_3d_found": dice(hits[0].mask, mask) if hits else 0.0,
            "dice_3d": dice(clicked.mask, mask) if clicked else 0.0,
        }
        rows.append(case | figures)
    return pd.DataFrame(rows).assign(method="improved")
