"""The page and the summary table of `lunglab evaluate`."""

from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lunglab.metrics import Interval
from lunglab.report import latex
from lunglab.report.batch import Row, counted, made_by, with_films
from lunglab.report.html import page, parts, template
from lunglab.report.names import plain
from lunglab.report.spreadsheet import csv_text

Table = tuple[list[str], list[list[str]], str]  # header, lines and caption
ALL = "all"
OVERLAPS = ("iou", "dice", "assd_pixels", "hd95_pixels", "assd_mm", "hd95_mm")
MEANS = (*OVERLAPS, "heart_iou", "ctr_error")


class Estimate(NamedTuple):
    """One measure on the films whose column `by` holds `group`, with its 95% interval."""

    by: str
    group: str
    measure: str
    value: float
    low: float
    high: float
    films: int
    patients: int

    @property
    def text(self) -> str:
        digits = ".1f" if self.measure.endswith(("_pixels", "_mm")) else ".3f"
        return format(Interval(self.value, self.low, self.high), digits)


def summary_csv(summary: list[Estimate], rows: list[Row], tool: str) -> str:
    makers = [tool or rows[0]["model"], rows[0]["model"]]
    header = [*Estimate._fields, "masks", "model"]
    return csv_text(header, ([*estimate, *makers] for estimate in summary))


def summary_latex(summary: list[Estimate], rows: list[Row]) -> str:
    tables, model = chain(*_tables(summary).values()), f" Model: {made_by(rows)}."
    return "\n".join(latex.table(header, lines, title + model) for header, lines, title in tables)


def headline(summary: list[Estimate]) -> str:
    if not summary:
        return "No film could be scored."
    iou, dice = summary[:2]
    counts = f"{counted(iou.films, 'film')} of {counted(iou.patients, 'patient')}"
    return f"Mean IoU {iou.text} and Dice {dice.text}, on {counts}."


def evaluation_page(
    summary: list[Estimate], rows: list[Row], tool: str, notes: list[str], out: Path
) -> str:
    """`tool` names the masks that were scored, and is blank for the model's own."""
    body = template("evaluation.html").render(
        parts=parts,
        scored=f"the masks in {tool}" if tool else f"the masks of {made_by(rows)}",
        extent=rows[0]["extent"],
        headline=headline(summary),
        notes=notes,
        errors=sum(row["status"] == "error" for row in rows),
        maskless=sum(row["status"] != "error" and "assd_pixels" not in row for row in rows),
        tables=_tables(summary),
        dots={(r["predicted_iou"], r["iou"]) for r in rows if r.get("predicted_iou")},
    )
    shell = page("Evaluation", body, made_by=made_by(rows))
    worst_first = sorted(rows, key=lambda row: row.get("iou", 2))
    return with_films(shell, worst_first, out, names_masks=bool(tool))


def _tables(summary: list[Estimate]) -> dict[str, list[Table]]:
    """By the section of the page that they stand in."""
    header = ["Measure", "Value (95% interval)", "Films"]
    lines = {e.measure: [plain(e.measure), e.text, str(e.films)] for e in summary if e.by == ALL}
    overall = [lines.pop(measure) for measure in MEANS if measure in lines]
    means = "Means over films, with intervals from resampling patients."
    return {
        "overall": [(header, overall, means)],
        "groups": _group_tables(summary),
        "grade": [(header, list(lines.values()), "The grade against the true IoU.")],
    }


def _group_tables(summary: list[Estimate]) -> list[Table]:
    groups: dict[str, dict[str, dict[str, Estimate]]] = defaultdict(lambda: defaultdict(dict))
    for estimate in summary:
        if estimate.by != ALL:
            groups[estimate.by][estimate.group][estimate.measure] = estimate
    films = {e.measure: e.films for e in summary if e.by == ALL}
    distance = "assd_mm" if films.get("assd_mm") == films.get("assd_pixels", 0) else "assd_pixels"
    shown = ["iou", "dice", distance]
    return [
        (
            [by.capitalize(), "Films", "Patients", *map(plain, shown)],
            [
                [group, str(found["iou"].films), str(found["iou"].patients)]
                + [found[measure].text if measure in found else "n/a" for measure in shown]
                for group, found in members.items()
            ],
            f"Means with 95% intervals, by {by}.",
        )
        for by, members in groups.items()
    ]
