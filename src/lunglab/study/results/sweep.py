"""`--sweep`: variants of a study that share a work folder, and a page that plots them."""

import re
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from lunglab.files import OutputFolder, digest
from lunglab.report import tables
from lunglab.report.html import page, parts
from lunglab.study.results.records import read_table
from lunglab.study.running.runner import RunOptions, describe, run_study
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study, parse_change

_PLOTTED = ("iou", "iou_accepted", "coverage", "auc", "accuracy", "dice")


def run_sweep(
    study: Study, sweeps: list[str], out: Path, work: Work, options: RunOptions, dry: bool = False
) -> list[str]:
    """Run each variant into a subfolder of `out`; or if `dry`, only say what that would do."""
    variants = _variants(study, sweeps)
    if (out / "study.toml").exists():
        raise ValueError(f"{out} holds a study's report. Give the sweep its own --out.")
    if dry:
        return [
            f"{name}: {line}"
            for name, (_, variant) in variants.items()
            for line in describe(variant, out / name, work, options)
        ]
    OutputFolder(out).require_free("index.html", "sweep.csv")
    for name, (_, variant) in variants.items():
        run_study(variant, out / name, work, options, variant=True)
    _write_page(
        {name: change for name, (change, _) in variants.items()},
        out,
        study.settings.data.phantoms > 0,
    )
    return []


def _variants(study: Study, sweeps: list[str]) -> dict[str, tuple[dict[str, Any], Study]]:
    """Every combination of the values, by its folder's name. All are checked before any runs."""
    axes = {}
    for text in sweeps:
        key, _, values = text.partition("=")
        key, parsed = parse_change(f"{key}=[{values}]")
        axes[key] = (
            parsed if isinstance(parsed, list) else [value.strip() for value in values.split(",")]
        )
        if not axes[key]:
            raise ValueError(f"{text!r} is not of the form KEY=A,B.")
    changes = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return {_folder_name(change): (change, study.changed(change)) for change in changes}


def _write_page(changes: dict[str, dict[str, Any]], out: Path, synthetic: bool) -> None:
    from lunglab.report import charts

    folder, keys = OutputFolder(out), list(next(iter(changes.values())))
    rows = pd.concat(
        read_table(out / name / "results.csv").assign(
            **{key: _label(value) for key, value in change.items()}
        )
        for name, change in changes.items()
    )
    folder.write("sweep.csv", tables.to_csv(rows))
    body = [parts.heading(f"Sweep of {' and '.join(keys)}", 1)]
    body.append(
        parts.links({"Each variant's report": [(name, f"{name}/index.html") for name in changes]})
    )
    rows["line"] = rows[["method", *keys[1:]]].astype(str).agg(", ".join, axis=1)
    plotted = 0
    for (experiment, dataset, metric), group in rows[rows.metric.isin(_PLOTTED)].groupby(
        ["experiment", "dataset", "metric"], sort=False
    ):
        moved = group.groupby(["method", "trial"]).value.transform("nunique") > 1
        means = group[group.method.isin(group.method[moved])].pivot_table(
            "value", keys[0], "line", sort=False
        )
        # The paper's methods share the selector's coverage, and a chart can tell ten lines apart.
        means = means.sort_index(axis=1, key=lambda x: x.str.match(r"selector\b"), kind="stable")
        means = means.loc[:, ~means.T.duplicated(keep="last")].iloc[:, -10:]
        if not means.empty:
            curves = {str(line): means[line].rename(metric).reset_index() for line in means}
            figure = charts.lines(curves, keys[0], metric)
            body.append(
                charts.to_html(
                    figure, f"{experiment} on {dataset}: {metric}, as the mean over trials."
                )
            )
            name = re.sub(r"\W", "_", f"{experiment}_{dataset}_{metric}")
            folder.write(f"figures/{name}.pdf", charts.to_pdf(figure))
            plotted += 1
    body.insert(
        1, parts.finding(f"{plotted} figures change with the setting. sweep.csv has every row.")
    )
    folder.write("index.html", page("Sweep", "\n".join(body), synthetic=synthetic))


def _label(value: Any) -> Any:
    """A number as it is, and anything else as text without the folders of a path."""
    return value if isinstance(value, int | float) else re.sub(r"[^\s'\[]*[/\\]", "", str(value))


def _folder_name(change: dict[str, Any]) -> str:
    text = ",".join(f"{key}={value}" for key, value in change.items())
    if re.fullmatch(r"[\w.=,-]{1,100}", text):
        return text
    return f"variant-{digest(text.encode())[:8]}"
