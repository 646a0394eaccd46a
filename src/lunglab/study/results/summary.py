"""The summary's tables: every result over trials, and our methods beside the papers'."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from lunglab.metrics import Interval
from lunglab.report.html import parts
from lunglab.report.names import plain
from lunglab.study.results import estimates, published
from lunglab.study.results.records import COLUMNS, Results
from lunglab.study.running.plan import Plan


class Experiment(NamedTuple):
    theirs: str  # the paper's own method
    metrics: tuple[str, ...]  # to show; the first sets the paper's method against ours
    caption: str
    published: dict[str, dict[str, float]] | None = None


_CLASSES = ("auc", "accuracy", "accuracy_leaky")
EXPERIMENTS = {
    "segmentation": Experiment(
        "selector",
        ("iou", "iou_accepted", "coverage"),
        "Lung masks.",
        published.TEST_IOU,
    ),
    "selector": Experiment(
        "paper",
        ("auc", "auc_leaky", "auc_deeplab", "accuracy", "mae"),
        "Telling good masks from bad.",
    ),
    "tuberculosis": Experiment(
        "selector",
        ("auc", "auc_accepted", "sensitivity_at_90"),
        "Detecting tuberculosis.",
        published.TB_AUC,
    ),
    "ct_malignant": Experiment("xgboost_dense", _CLASSES, "CT: malignant or not."),
    "ct_lesion": Experiment("xgboost_dense", _CLASSES, "CT: lesion or not."),
    "outline": Experiment("paper", ("dice", "iou", "dice_3d"), "Lesion outlines from one click."),
}


def side_by_side(results: Results) -> pd.DataFrame:
    """The paper's method and ours, on the cases and in the trials that both have."""
    rows = []
    for name, (theirs, (metric, *_), *_) in EXPERIMENTS.items():
        for dataset, cases in results.cases(name).groupby("dataset", sort=False):
            paper, ours = estimates.paired(
                *(cases[cases.method == m] for m in (theirs, "improved"))
            )
            if len(ours):
                sides = [paper], [ours], [ours, paper]
                found = [estimates.difference(metric, *one)[0] for one in sides]
                rows.append((name, dataset, metric, *found))
    columns = ["experiment", "dataset", "metric", "paper", "improved", "difference"]
    return pd.DataFrame(rows, columns=columns)


def by_method(cases: pd.DataFrame, metric: str) -> dict[str, Interval]:
    return {name: estimates.estimate(cases, metric, name)[0] for name in cases.method.unique()}


def every_result(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of results.csv as means over trials, with Student's t interval."""
    found = [
        (*key, estimates.over_trials(group.value), len(group), round(group.n.fillna(0).mean()))
        for key, group in rows.groupby(COLUMNS[:4], sort=False)
    ]
    return pd.DataFrame(found, columns=[*COLUMNS[:4], "estimate", "trials", "cases"])


def experiment_tables(means: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """From `every_result`, each experiment's name, its table by set and method, and a caption."""
    for name in dict.fromkeys([*EXPERIMENTS, *means.experiment]):
        own = means[means.experiment == name]
        first = tuple(own.metric.unique()[:6])
        shown = EXPERIMENTS.get(name, Experiment("", first, f"{plain(name, 'experiment')}."))
        cells: dict[str, dict] = {dataset: {} for dataset in own.dataset}
        for row in own[own.metric.isin(shown.metrics)].itertuples():
            found = cells[row.dataset].setdefault(row.method, {"cases": 0})
            found |= {row.metric: row.estimate, "cases": max(found["cases"], row.cases)}
        rows = {(key, method): row for key, its in cells.items() for method, row in its.items()}
        if rows:
            index = pd.MultiIndex.from_tuples(rows, names=["dataset", "method"])
            table = pd.DataFrame(list(rows.values()), index, ["cases", *shown.metrics])
            table = published.beside(table, shown.published or {})
            remark = " The published figures are for accepted films." * ("published" in table)
            yield name, table, shown.caption + remark


def chapter_links(results: Results, plan: Plan) -> Markup:
    """The chapters, with how many trials each has had. The links work in JupyterLab too."""
    done = [name for name, _ in results.steps]
    chapters = [
        chapter for chapter in plan.chapters.values() if chapter.per_trial or chapter.name in done
    ]
    return parts.chapters([(chapter, done.count(chapter.name)) for chapter in chapters])
