"""`lunglab compare`: what differs between reports, and whether it matters."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from lunglab.files import OutputFolder
from lunglab.report import charts, tables
from lunglab.report.document import Document
from lunglab.report.html import parts
from lunglab.report.names import plain
from lunglab.study.results.changes import HOW_TO_READ, Changes, SharedReport
from lunglab.study.results.departures import as_text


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
    if not (comparable := [changes for changes in found if changes.comparable]):
        raise ValueError("These studies share no scored cases, so they cannot be compared.")

    synthetic = any(report.caveats.synthetic for report in reports)
    page = Document(f"{', '.join(names[1:])} against {base.name}", synthetic)
    for changes in found:
        causes = " ".join(_causes(base, changes.other)) or "no setting, data or version."
        page.add(parts.paragraph(f"What differs in {changes.other.name}: {causes}"))
        page.say(changes.in_words())
    page.note(HOW_TO_READ)
    if len(table := _differing_settings(reports)):
        page.table("settings", table, "The settings that differ.")
    for number, changes in enumerate(comparable, 2):
        if len(changes.changed):
            _show(page, changes, number)
    for name, part in ("differences", lambda c: c.table), ("changed_cases", Changes.cases):
        joined = pd.concat(part(one).assign(study=one.other.name) for one in comparable)
        page.files[f"{name}.csv"] = tables.to_csv(joined)
    page.add(parts.files([("Every result, changed or not", "differences.csv")]))
    with OutputFolder(out).claimed("compare") as folder:
        page.publish(folder)


def _show(page: Document, changes: Changes, number: int) -> None:
    page.section(f"From {changes.base.name} to {changes.other.name}")
    if len(verdicts := changes.verdicts()):
        page.table(f"verdicts_{number}", verdicts, "The verdicts that change.")
    distinct = changes.changed.drop_duplicates(["dataset", "metric", "before", "after"])
    if len(tested := distinct.dropna(subset="cases").head(10)):
        rows = {
            f"{plain(row.method)}, {plain(row.dataset)}\n"
            f"{plain(row.experiment, 'experiment')}: {plain(row.metric)}": row.difference
            for row in tested.itertuples()
        }
        figure = charts.intervals(rows, "Difference", mark=0, notes=[*tested.change], width=4.4)
        page.chart(f"changes_{number}", figure, "The weightiest changes, with their intervals.")
    caption = (
        "Every result that changed, as the mean over the trials that both have. Each difference "
        "with an interval is paired, on the cases that both have."
    )
    page.table(f"changes_{number}", changes.changed, caption)
    if len(cases := changes.cases()):
        page.table(f"cases_{number}", cases, "The cases whose overlap or score changed most.")


def _causes(base: SharedReport, other: SharedReport) -> Iterator[str]:
    """Sentences on the settings, the data and the software."""
    settings = _differing_settings([base, other]).replace("", "none")
    if named := [f"{key} is {new} in place of {old}" for key, old, new in settings.itertuples()]:
        more = f"; and {len(named) - 3} more settings differ" * (len(named) > 3)
        yield f"{'; '.join(named[:3])}{more}."
    cases = base.identities.merge(other.identities, how="outer", indicator="side")
    if len(apart := cases[cases.side != "both"].drop_duplicates(["dataset", "id"])):
        sets = ", ".join(map(plain, apart.dataset.unique()))
        yield f"The data differ in {len(apart):,} cases, of {sets}."
    before, after = (one.results.records().versions.dropna() for one in (base, other))
    old, new = ({pair for used in side for pair in used.items()} for side in (before, after))
    if names := sorted({name for name, _ in old ^ new}):
        yield f"The versions of {', '.join(names)} differ."


def _differing_settings(reports: Sequence[SharedReport]) -> pd.DataFrame:
    table = pd.DataFrame({one.name: pd.Series(one.settings).map(as_text) for one in reports})
    # Those that only one version of lunglab has come last.
    table = pd.concat([table.dropna(), table[table.isna().any(axis=1)].fillna("")])
    return table[table.nunique(axis=1) > 1].rename_axis("setting")
