"""`--sweep`: variants of a study that share a work folder, and a page that compares them."""

import re
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from lunglab.files import OutputFolder, digest
from lunglab.report import charts, tables
from lunglab.report.document import Document
from lunglab.report.html import parts
from lunglab.report.names import plain
from lunglab.report.privacy import remove_pictures
from lunglab.study.results.changes import HOW_TO_READ, KINDS, RESULT, Changes, SharedReport
from lunglab.study.running.agenda import RunOptions
from lunglab.study.running.runner import describe, run_study
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study, parse_change

_MOST_CHARTS, _MOST_LINES = 12, 10


def run_sweep(
    study: Study, sweeps: list[str], out: Path, work: Work, options: RunOptions, dry: bool = False
) -> list[str]:
    """Run each variant into a subfolder of `out`; or if `dry`, only say what that would do."""
    axes = dict(map(_axis, sweeps))
    combinations = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    changes = {_folder_name(change): change for change in combinations}
    variants = {name: study.changed(change) for name, change in changes.items()}  # checks them all
    if (out / "study.toml").exists():
        raise ValueError(f"{out} holds a study's report. Give the sweep its own --out.")
    if dry:
        plans = {name: describe(variants[name], out / name, work, options) for name in variants}
        return [f"{name}: {line}" for name, lines in plans.items() for line in lines]
    with OutputFolder(out).claimed("run --sweep") as folder:
        folder.require_free("index.html", "sweep.csv")
        try:
            for name, variant in variants.items():
                run_study(variant, out / name, work, options, variant=True)
        finally:
            if not options.images:
                remove_pictures(folder)  # from the variants of earlier sweeps as well
        _page(changes, out).publish(folder)
    return []


def _axis(text: str) -> tuple[str, list]:
    key, _, values = text.partition("=")
    key, parsed = parse_change(f"{key}=[{values}]")
    if not parsed:
        raise ValueError(f"{text!r} is not of the form KEY=A,B.")
    return key, parsed if isinstance(parsed, list) else [one.strip() for one in values.split(",")]


def _shown(value: Any) -> Any:
    """A number as it is, and anything else as text without the folders of a path."""
    return value if isinstance(value, int | float) else re.sub(r"[^\s'\[]*[/\\]", "", str(value))


def _folder_name(change: dict[str, Any]) -> str:
    text = ",".join(f"{key}={value}" for key, value in change.items())
    is_plain = re.fullmatch(r"[\w.=,-]{1,100}", text)
    return text if is_plain else f"variant-{digest(text.encode())[:8]}"


def _page(variants: dict[str, dict[str, Any]], out: Path) -> Document:
    """`variants` has the swept settings' values, by the subfolder of each variant's report."""
    keys, tables_of = list(next(iter(variants.values()))), []
    reports: dict[str, SharedReport] = {}
    for name, change in variants.items():
        values = {key: _shown(value) for key, value in change.items()}
        label = ", ".join(f"{key.rpartition('.')[2]} {value}" for key, value in values.items())
        # Paths may differ only in their folders.
        label += f" ({len(reports) + 1})" * any(one.name == label for one in reports.values())
        reports[name] = SharedReport(out / name, label)
        tables_of.append(reports[name].rows.assign(**values, variant=label))
    (base, *others), rows = reports.values(), pd.concat(tables_of)
    found = [Changes(base, other) for other in others or [base]]
    changed = pd.concat(changes.changed for changes in found)
    changed = changed.sort_values("change", key=lambda kinds: kinds.map(KINDS.index), kind="stable")
    weightiest = changed.drop_duplicates(RESULT).set_index(RESULT)[["difference", "change"]]

    swept, total = " and ".join(keys), len(rows.drop_duplicates(RESULT))
    page = Document(f"Sweep of {swept}", any(one.caveats.synthetic for one in reports.values()))
    page.files["sweep.csv"] = tables.to_csv(rows.drop(columns="variant"))
    page.say(f"{len(weightiest)} of {total} results change with {swept}. No other setting differs.")
    for changes in found[: len(others)]:
        page.add(parts.paragraph(f"From {base.name} to {changes.other.name}: {changes.in_words()}"))
    page.note(HOW_TO_READ)
    links = [(f"The report for {one.name}", f"{name}/index.html") for name, one in reports.items()]
    page.add(parts.files([*links, ("Every result", "sweep.csv")]))
    if len(weightiest):
        page.section("Every result that changes")
        means = rows.pivot_table("value", RESULT, "variant", sort=False).reindex(weightiest.index)
        caption = "Means over trials for each value, and the weightiest change from the first."
        page.table("changes", means.join(weightiest), caption)
        page.section("Charts", f"Up to {_MOST_CHARTS} of those results, the weightiest first.")
        _plot(page, weightiest.reset_index()[RESULT].merge(rows), keys)
    return page


def _plot(page: Document, rows: pd.DataFrame, keys: list[str]) -> None:
    rows["line"] = rows[["method", *keys[1:]]].map(plain).agg(", ".join, axis=1)
    groups = list(rows.groupby(["experiment", "dataset", "metric"], sort=False))
    for (experiment, dataset, metric), group in groups[:_MOST_CHARTS]:
        # The paper's methods share the selector's coverage, which is drawn once, under its name.
        group = group.sort_values("method", key=lambda names: names != "selector", kind="stable")
        is_number = pd.api.types.is_numeric_dtype(group[keys[0]])
        means = group.pivot_table("value", keys[0], "line", sort=False)
        means = (means.sort_index() if is_number else means).T.drop_duplicates()[:_MOST_LINES]
        curves = {str(line): row.rename(metric).reset_index() for line, row in means.iterrows()}
        caption = f"{plain(experiment, 'experiment')} on {plain(dataset)}: {plain(metric)}."
        chart = charts.lines(curves, keys[0], metric)
        page.chart(f"{experiment}_{dataset}_{metric}", chart, caption)
