"""A sweep's page: each variant against the first, and every result that moves."""

from typing import Any

import pandas as pd

from lunglab.files import OutputFolder
from lunglab.report import charts, tables
from lunglab.report.document import Document
from lunglab.report.html import parts
from lunglab.report.names import plain
from lunglab.study.results.changes import KINDS, RESULT, Changes, SharedReport
from lunglab.study.results.compare import HOW_TO_READ, is_synthetic, whether_it_matters

_MOST_CHARTS, _MOST_LINES = 12, 10


def write_page(variants: dict[str, dict[str, Any]], folder: OutputFolder) -> None:
    """`variants` has the swept settings' values, by the subfolder of each variant's report."""
    keys = list(next(iter(variants.values())))
    labels = {
        name: ", ".join(f"{key.rpartition('.')[2]} {value}" for key, value in values.items())
        for name, values in variants.items()
    }
    if len(set(labels.values())) < len(labels):  # paths that differ only in their folders
        labels = {name: f"{n}. {text}" for n, (name, text) in enumerate(labels.items(), 1)}
    base, *others = reports = [SharedReport(folder.path / n, text) for n, text in labels.items()]
    rows = pd.concat(
        report.rows.assign(**values, variant=report.name)
        for report, values in zip(reports, variants.values(), strict=True)
    )
    found = [Changes(base, other) for other in others]
    table = _moving(rows, found)

    swept = " and ".join(keys)
    page = Document(f"Sweep of {swept}", is_synthetic(reports))
    page.files["sweep.csv"] = tables.to_csv(rows.drop(columns="variant"))
    total = len(rows.drop_duplicates(RESULT))
    page.say(f"{len(table)} of {total} results change with {swept}. No other setting differs.")
    for changes in found:
        page.add(
            parts.paragraph(
                f"From {base.name} to {changes.other.name}: {whether_it_matters(changes)}"
            )
        )
    page.note(HOW_TO_READ)
    links = [(text, f"{name}/index.html") for name, text in labels.items()]
    page.add(parts.links({"Each variant's report": links, "Every result": [("sweep.csv",) * 2]}))
    if len(table):
        page.section("Every result that changes")
        caption = "Means over trials for each value, and the weightiest change from the first."
        page.table("changes", table, caption)
        page.section("Charts")
        _plot(page, rows.merge(table.reset_index()[RESULT]), table, keys)
    page.publish(folder)


def _moving(rows: pd.DataFrame, found: list[Changes]) -> pd.DataFrame:
    """A row for each result that differs in any variant, and a column for each variant."""
    if not found:
        return pd.DataFrame()
    changed = pd.concat(changes.changed for changes in found)
    changed = changed.sort_values("change", key=lambda kinds: kinds.map(KINDS.index), kind="stable")
    weightiest = changed.drop_duplicates(RESULT).set_index(RESULT)
    means = rows.pivot_table("value", RESULT, "variant", sort=False)
    return means.reindex(weightiest.index).join(weightiest[["difference", "change"]])


def _plot(page: Document, rows: pd.DataFrame, table: pd.DataFrame, keys: list[str]) -> None:
    rows["line"] = [
        ", ".join(map(plain, names)) for names in rows[["method", *keys[1:]]].to_numpy(object)
    ]
    groups = rows.groupby(["experiment", "dataset", "metric"])
    wanted = table.index.droplevel("method").unique()
    for experiment, dataset, metric in wanted[:_MOST_CHARTS]:
        group = groups.get_group((experiment, dataset, metric))
        # The paper's methods share the selector's coverage, which is drawn once, under its name.
        group = group.sort_values("method", key=lambda names: names != "selector", kind="stable")
        means = group.pivot_table("value", keys[0], "line", sort=False)
        means = means.sort_index() if pd.api.types.is_numeric_dtype(means.index) else means
        means = means.loc[:, ~means.T.duplicated()].iloc[:, :_MOST_LINES]
        curves = {str(line): means[line].rename(metric).reset_index() for line in means}
        page.chart(
            f"{experiment}_{dataset}_{metric}",
            charts.lines(curves, keys[0], metric),
            f"{plain(experiment, 'experiment')} on {plain(dataset)}: {plain(metric)}.",
        )
    if len(wanted) > _MOST_CHARTS:
        page.note(f"These are the {_MOST_CHARTS} that matter most. The table has every change.")
