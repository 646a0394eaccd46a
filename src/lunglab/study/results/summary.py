"""The summary's tables: every result over trials, and our methods beside the papers'."""

from collections.abc import Iterator

import pandas as pd

from lunglab.study.results import estimates, published
from lunglab.study.results.records import COLUMNS, Results


def side_by_side(results: Results) -> pd.DataFrame:
    """The paper's method and ours, on the cases and in the trials that both have."""
    rows = []
    for name, experiment in published.EXPERIMENTS.items():
        methods, metric = (experiment.theirs, "improved"), experiment.metrics.split()[0]
        for dataset, cases in results.cases(name).groupby("dataset", sort=False):
            paper, ours = estimates.paired(*(cases[cases.method == m] for m in methods))
            if len(ours):
                sides = [paper], [ours], [ours, paper]
                found = [estimates.difference(metric, *one)[0] for one in sides]
                rows.append((name, dataset, metric, *found, ours.trial.nunique()))
    columns = ["experiment", "dataset", "metric", "paper", "improved", "difference", "trials"]
    return pd.DataFrame(rows, columns=columns)


def every_result(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of results.csv as means over trials, with Student's t interval."""
    found = [
        (*key, estimates.over_trials(group.value), len(group), round(group.n.fillna(0).mean()))
        for key, group in rows.groupby(COLUMNS[:4], sort=False)
    ]
    return pd.DataFrame(found, columns=[*COLUMNS[:4], "estimate", "trials", "cases"])


def experiment_tables(means: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """From `every_result`, each experiment's name and its main metrics, by set and method."""
    for name, own in means.groupby("experiment", sort=False):
        known = published.EXPERIMENTS.get(name)
        metrics = known.metrics.split() if known else list(own.metric.unique()[:6])
        if len(shown := own[own.metric.isin(metrics)]):
            # Chapters add their rows in turn, and a set's rows belong together.
            shown = pd.concat(rows for _, rows in shown.groupby("dataset", sort=False))
            counts = shown.groupby(COLUMNS[1:3], sort=False)[["cases", "trials"]].max()
            table = shown.pivot(index=COLUMNS[1:3], columns="metric", values="estimate")
            table = table.reindex(counts.index, columns=metrics).join(counts)
            yield name, published.beside(table, known.figures if known else {})
