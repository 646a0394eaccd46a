"""`lunglab compare`: what differs between reports, and whether it matters."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from lunglab.files import OutputFolder
from lunglab.report import charts, tables
from lunglab.report.document import Document
from lunglab.report.html import parts
from lunglab.report.names import plain
from lunglab.study.results.changes import (
    ADDED,
    CLEAR,
    NOISE,
    REMOVED,
    SAME,
    SMALL,
    UNTESTED,
    Changes,
    SharedReport,
)
from lunglab.study.results.departures import as_text

HOW_TO_READ = (
    "A change is small if it is under 0.01. A larger one is clear if its 95% interval over "
    "patients leaves out zero, and from three trials on the interval over trials as well. With "
    "fewer trials, a clear change may still come from the random start of a network that was "
    "trained again."
)
_COUNTED = {
    CLEAR: "clearly",
    NOISE: "by what may be chance",
    UNTESTED: "by 0.01 or more with no interval to judge by",
    SMALL: "by less than 0.01",
}


def compare(outs: list[Path], out: Path) -> None:
    """Set each later report against the first, and write the page and its tables to `out`."""
    if len(outs) < 2:
        raise ValueError("Give at least two reports to compare.")
    if out.resolve() in [path.resolve() for path in outs]:
        raise ValueError("The comparison would replace one of the reports. Choose another --out.")
    names = [path.resolve().name for path in outs]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    base, *others = reports = list(map(SharedReport, outs, names))
    found = [Changes(base, other) for other in others]
    if not any(changes.comparable for changes in found):
        raise ValueError("These studies share no scored cases, so they cannot be compared.")

    page = Document(f"{', '.join(names[1:])} against {base.name}", is_synthetic(reports))
    for changes in found:
        page.add(parts.paragraph(f"What differs in {changes.other.name}: {what_differs(changes)}"))
        page.say(whether_it_matters(changes))
    page.note(HOW_TO_READ)
    if len(table := _differing_settings(reports)):
        page.table("settings", table, "The settings that differ.")
    for number, changes in enumerate(found, 2):
        if changes.comparable and len(changes.changed):
            _show(page, changes, str(number))
    for name, part in ("differences", lambda c: c.table), ("changed_cases", Changes.cases):
        joined = pd.concat(
            part(one).assign(study=one.other.name) for one in found if one.comparable
        )
        page.files[f"{name}.csv"] = tables.to_csv(joined)
    page.add(parts.files([("Every result, changed or not", "differences.csv")]))
    with OutputFolder(out).claimed("compare") as folder:
        page.publish(folder)


def is_synthetic(reports: Sequence[SharedReport]) -> bool:
    return any(report.settings["data.phantoms"] for report in reports)


def what_differs(changes: Changes) -> str:
    """Sentences on the settings, the data and the software."""
    return " ".join(_causes(changes.base, changes.other)) or (
        "none of the settings, the data and the versions."
    )


def whether_it_matters(changes: Changes) -> str:
    """Sentences that count the changed results, name the weightiest, and any changed verdict."""
    if not changes.comparable:
        return "It shares no scored cases with the first, and is not compared."
    counts = changes.table.change.value_counts()
    moved = [f"{counts[kind]} {words}" for kind, words in _COUNTED.items() if kind in counts]
    total = sum(counts.get(kind, 0) for kind in _COUNTED)
    shared = total + counts.get(SAME, 0)
    said = [f"None of the {shared} results that both have changed."]
    if moved:
        first = changes.changed.iloc[0]
        said = [
            f"{total} of {shared} results changed: {', '.join(moved)}.",
            f"The weightiest is {describe(first)}, from {first.before:.3f} to {first.after:.3f}.",
        ]
    said += [f"{counts[kind]} results are {kind}." for kind in (ADDED, REMOVED) if kind in counts]
    if moved and not changes.base.caveats.synthetic and len(changes.base.verdicts):
        count = len(changes.verdicts())
        said.append(f"Verdicts on the papers that change: {count or 'none'}.")
    return " ".join(said)


def describe(result: pd.Series) -> str:
    where = f"{plain(result.method)} on {plain(result.dataset)}"
    return f"{plain(result.metric)} ({plain(result.experiment, 'experiment')}: {where})"


def _show(page: Document, changes: Changes, number: str) -> None:
    page.section(f"From {changes.base.name} to {changes.other.name}")
    if len(verdicts := changes.verdicts()):
        page.table(f"verdicts_{number}", verdicts, "The verdicts that change.")
    if len(tested := changes.changed.dropna(subset="cases").head(10)):
        names = [
            f"{plain(row.method)}, {plain(row.dataset)}\n"
            f"{plain(row.experiment, 'experiment')}: {plain(row.metric)}"
            for row in tested.itertuples()
        ]
        rows = dict(zip(names, tested.difference, strict=True))
        figure = charts.intervals(
            rows, "Difference", mark=0, notes=tested.change.tolist(), width=4.4
        )
        page.chart(f"changes_{number}", figure, "The weightiest changes, with their intervals.")
    page.table(
        f"changes_{number}",
        changes.changed,
        "Every result that changed, as the mean over the trials that both have. Each difference "
        "with an interval is paired, on the cases that both have.",
    )
    if len(cases := changes.cases().reset_index(drop=True)):
        page.table(f"cases_{number}", cases, "The cases whose overlap or score changed most.")


def _causes(base: SharedReport, other: SharedReport) -> Iterator[str]:
    settings = _differing_settings([base, other])
    if len(settings):
        named = [
            f"{key} is {after or 'none'} in place of {before or 'none'}"
            for key, before, after in settings.head(3).itertuples()
        ]
        more = f"; and {len(settings) - 3} more settings differ" * (len(settings) > 3)
        yield f"{'; '.join(named)}{more}."
    cases = base.identities.merge(other.identities, how="outer", indicator="side")
    if len(apart := cases[cases.side != "both"].drop_duplicates(["dataset", "id"])):
        sets = ", ".join(map(plain, apart.dataset.unique()))
        yield f"The data differ in {len(apart):,} cases, of {sets}."
    before, after = (_versions(report) for report in (base, other))
    if names := sorted({name for name, _ in before ^ after}):
        yield f"The versions of {', '.join(names)} differ."


def _versions(report: SharedReport) -> set[tuple[str, str]]:
    return {pair for used in report.results.records().versions.dropna() for pair in used.items()}


def _differing_settings(reports: Sequence[SharedReport]) -> pd.DataFrame:
    keys = dict.fromkeys(key for report in reports for key in report.settings)
    # Those that only one version of lunglab has come last.
    ordered = sorted(keys, key=lambda key: not all(key in one.settings for one in reports))
    table = pd.DataFrame(
        {one.name: [as_text(one.settings.get(key, "")) for key in ordered] for one in reports},
        pd.Index(ordered, name="setting"),
    )
    return table[table.nunique(axis=1) > 1]
