"""`lunglab compare`: paired differences between reports, on the cases that they share."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from lunglab.files import OutputFolder
from lunglab.report import tables
from lunglab.report.html import page, parts
from lunglab.study.results.claims import estimate
from lunglab.study.results.records import Results, read_table
from lunglab.study.results.summary import QUESTIONS
from lunglab.study.settings.schema import flatten


@dataclass(frozen=True)
class SharedReport:
    name: str
    settings: dict[str, Any]
    identities: pd.DataFrame
    results: Results

    @classmethod
    def open(cls, out: Path, name: str) -> Self:
        if not all((out / file).is_file() for file in ("study.toml", "cases.csv")):
            raise ValueError(f"{out} is not the report of a finished study.")
        settings = flatten(tomllib.loads((out / "study.toml").read_text(encoding="utf-8")))
        return cls(
            name,
            settings,
            read_table(out / "cases.csv"),
            Results.of_report(out, settings["trials"]),
        )


def compare(outs: list[Path], out: Path) -> None:
    """Set each later report against the first."""
    if len(outs) < 2:
        raise ValueError("Give at least two reports to compare.")
    if out.resolve() in [path.resolve() for path in outs]:
        raise ValueError("The comparison would replace one of the reports. Choose another --out.")
    names = [path.resolve().name for path in outs]
    names = (
        names
        if len(set(names)) == len(names)
        else [f"{n}. {name}" for n, name in enumerate(names, 1)]
    )
    base, *others = reports = list(map(SharedReport.open, outs, names))
    found = {other.name: _differences(base, other) for other in others}
    if all(differences.empty for differences, _ in found.values()):
        raise ValueError("These studies share no scored cases, so they cannot be compared.")

    folder = OutputFolder(out)
    folder.require_free("index.html", "differences.csv", "changed_cases.csv")
    body = [parts.heading(" against ".join([", ".join(names[1:]), base.name]), 1)]
    body.append(tables.to_html(differing_settings(reports), "The settings that differ."))
    for name, (differences, changes) in found.items():
        body.append(parts.heading(f"{name} minus {base.name}"))
        if differences.empty:
            body.append(parts.finding("These two share no scored cases, and are not compared."))
            continue
        moved = differences[[any(interval) for interval in differences.difference]]
        body.append(
            parts.finding(
                f"{len(moved)} of {len(differences)} figures changed, on the cases that both have."
            )
        )
        if len(moved):
            body.append(
                tables.to_html(moved, "Paired differences, with 95% intervals over patients.")
            )
            body.append(
                tables.to_html(
                    changes, "The cases that changed most: their overlap, or their score."
                )
            )
    for number, file in enumerate(["differences.csv", "changed_cases.csv"]):
        joined = pd.concat(
            [pair[number].assign(study=name) for name, pair in found.items()], ignore_index=True
        )
        folder.write(file, tables.to_csv(joined))
    synthetic = any(report.settings["data.phantoms"] for report in reports)
    folder.write("index.html", page("Comparison", "\n".join(body), synthetic=synthetic))


def differing_settings(reports: list[SharedReport]) -> pd.DataFrame:
    keys = dict.fromkeys(key for report in reports for key in report.settings)
    table = pd.DataFrame(
        {report.name: [str(report.settings.get(key, "")) for key in keys] for report in reports},
        pd.Index(keys, name="setting"),
    )
    return table[table.nunique(axis=1) > 1]


def _differences(base: SharedReport, other: SharedReport) -> tuple[pd.DataFrame, pd.DataFrame]:
    same_files = base.identities.merge(other.identities)[["dataset", "id"]]
    rows, changes = [], []
    for table, (_, metric, _) in QUESTIONS.items():
        before, after = (report.results.cases(table).merge(same_files) for report in (base, other))
        both = pd.concat([before.assign(side="before"), after.assign(side="after")])
        for (dataset, method), cases in both.groupby(["dataset", "method"], sort=False):
            keys = [column for column in ("trial", "id", "network") if column in cases]
            value = metric if metric in cases else "score"
            pairs = (
                cases.pivot_table(value, keys, "side").reindex(columns=["before", "after"]).dropna()
            )
            if pairs.empty:
                continue
            where = {"experiment": table, "dataset": dataset, "method": method}
            difference, _ = estimate(cases.assign(method=cases.side), metric, "after", "before")
            means = pairs.groupby("id").mean()
            rows.append(where | {"metric": metric, "cases": len(means), "difference": difference})
            changes += [where | case for case in means.reset_index().to_dict("records")]
    changes.sort(key=lambda case: -abs(case["after"] - case["before"]))
    return pd.DataFrame(rows), pd.DataFrame([c for c in changes[:20] if c["after"] != c["before"]])
