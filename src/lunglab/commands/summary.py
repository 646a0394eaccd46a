"""The figures of an evaluation, with intervals over patients: for all films, and by group."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lunglab import metrics
from lunglab.commands.jobs import Row
from lunglab.report.evaluation import ALL, MEANS, Estimate
from lunglab.xray.inference.verdict import GOOD_IOU

# Any other column could hold a name or a birth date, so it is shown only if it is asked for.
_USUAL_GROUPS = ("group", "site", "scanner", "view", "sex", "age", "tb", "finding")
_MOST_VALUES = 20
_AGE_BANDS = {18: "0 to 17", 40: "18 to 39", 65: "40 to 64", np.inf: "65 and over"}
_UNKNOWN = "unknown"


def groupings(cells: list[dict[str, str]], by: Sequence[str]) -> dict[str, list[str]]:
    """Each film's group, under the columns in `by` and the usual ones that split the films."""
    groups = {}
    for column in dict.fromkeys([*by, *_USUAL_GROUPS]):
        if column in cells[0]:
            texts = [_band(row[column]) if column == "age" else row[column] for row in cells]
            spelling: dict[str, str] = {}
            values = [spelling.setdefault(text.casefold(), text or _UNKNOWN) for text in texts]
            if column in by or 1 < len(spelling) <= _MOST_VALUES:
                groups[column] = values
        elif column in by:
            raise ValueError(f"The manifest has no column {column!r}, only {', '.join(cells[0])}.")
    return groups


def summarise(rows: list[Row]) -> list[Estimate]:
    """A film with no mask counts with an IoU of 0. One that could not be read is left out."""
    rows = [row for row in rows if row["status"] != "error"]
    estimates = [*_means(ALL, ALL, rows), *_grade(rows)]
    for column in ["status", *(rows[0]["groups"] if rows else ())]:
        values = [(row["groups"] | {"status": row["status"]})[column] for row in rows]
        for value in sorted(set(values)):
            members = [row for row, its in zip(rows, values, strict=True) if its == value]
            estimates += _means(column, value, members)
    return estimates


def _band(age: str) -> str:
    if number := re.fullmatch(r"(\d+(?:[.,]\d+)?) ?y?", age.lower()):
        years = float(number[1].replace(",", "."))
        return next(band for below, band in _AGE_BANDS.items() if years < below)
    return age


def _means(column: str, value: str, rows: list[Row]) -> Iterator[Estimate]:
    for measure in MEANS:
        if scored := [row for row in rows if measure in row]:
            yield _estimate(column, value, measure, scored, np.mean, measure)


def _grade(rows: list[Row]) -> Iterator[Estimate]:
    """How well the predicted IoU and the status told the good masks from the bad."""
    graded = [row for row in rows if "predicted_iou" in row and row["status"] != "refused"]
    accepted = [row for row in rows if row["status"] == "accepted"]
    both = "iou", "predicted_iou"
    measures: dict[str, tuple] = {
        "grade_error": (graded, lambda true, grade: np.abs(grade - true).mean(), *both),
        "grade_bias": (graded, lambda true, grade: (grade - true).mean(), *both),
        "pearson": (graded, metrics.pearson, *both),
        "grade_auc": (graded, lambda true, grade: metrics.auc(true >= GOOD_IOU, grade), *both),
        "coverage": (rows, lambda status: (status == "accepted").mean(), "status"),
        "good_accepted": (accepted, lambda iou: (iou >= GOOD_IOU).mean(), "iou"),
    }
    return (_estimate(ALL, ALL, name, *how) for name, how in measures.items() if how[0])


def _estimate(
    column: str, value: str, measure: str, rows: list[Row], statistic: Callable, *keys: str
) -> Estimate:
    series = [np.array([row[key] for row in rows]) for key in keys]
    patients = [row["patient"] for row in rows]
    if len(set(patients)) > 1:
        found = metrics.bootstrap(lambda picks: statistic(*(s[picks] for s in series)), patients)
    else:  # one patient shows no spread
        found = metrics.Interval(statistic(*series), np.nan, np.nan)
    middle, low, high = map(float, found)
    return Estimate(column, value, measure, middle, low, high, len(rows), len(set(patients)))
