"""The page and the JupyterLab browser for a batch of films, the most doubtful first."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any

from lunglab.report.html import parts

Row = dict[str, Any]
_MOST_PICTURES, _MOST_ROWS = 240, 2000  # keep the page under 5 MB; results.csv has every film
_STATUSES = ("review", "refused", "error", "accepted")
_HEADINGS = {
    "review": "To review: the lowest grade first",
    "refused": "Refused",
    "error": "Not read",
    "accepted": "Accepted: the lowest grade first",
}


def by_doubt(rows: list[Row]) -> list[Row]:
    return sorted(
        rows, key=lambda row: (_STATUSES.index(row["status"]), row.get("predicted_iou", 0))
    )


def tally(rows: list[Row]) -> str:
    counts = Counter(row["status"] for row in rows)
    listed = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    return f"{len(rows)} {'row' if len(rows) == 1 else 'rows'}: {listed}"


def report_body(title: str, rows: list[Row], out: Path) -> str:
    ranked, room = by_doubt(rows), _MOST_PICTURES
    body = [parts.heading(title, 1), parts.finding(f"{tally(rows)}.")]
    for status in _STATUSES:
        if group := [row for row in ranked if row["status"] == status]:
            shown = [row for row in group if row.get("thumbnail")][: min(room, _MOST_PICTURES // 2)]
            room -= len(shown)
            body.append(parts.heading(f"{_HEADINGS[status]} ({len(group)})"))
            if shown:
                body.append(
                    _gallery(
                        shown, out, f"{len(shown)} of {len(group)}. Masks are outlined in orange."
                    )
                )
            table = _table(group[:_MOST_ROWS], len(group))
            body.append(parts.folded("As a table", table) if shown else table)
    return "\n".join(body)


class FilmBrowser:
    """Pages of thumbnails, and a threshold on the predicted IoU."""

    PAGE = 12

    def __init__(self, rows: list[Row], out: Path) -> None:
        self.rows, self.out = by_doubt(rows), out

    def view(self, page: int, threshold: float) -> str:
        passing = sum(row.get("predicted_iou", 0) >= threshold for row in self.rows)
        shown = [
            row | {"status": "under the threshold"}
            if row.get("predicted_iou", 1) < threshold
            else row
            for row in self.rows[(page - 1) * self.PAGE : page * self.PAGE]
            if row.get("thumbnail")
        ]
        text = (
            f"{passing} of {len(self.rows)} masks have a predicted IoU of {threshold:.2f} or more."
        )
        return parts.finding(text) + _gallery(shown, self.out, "")

    def widget(self) -> Any:
        import ipywidgets

        page = ipywidgets.IntSlider(1, 1, -(-len(self.rows) // self.PAGE), description="page")
        threshold = ipywidgets.FloatSlider(0.9, min=0.5, max=1, step=0.01, description="threshold")
        view = ipywidgets.HTML(self.view(page.value, threshold.value))
        for control in page, threshold:
            control.observe(
                lambda _: setattr(view, "value", self.view(page.value, threshold.value)), "value"
            )
        return ipywidgets.VBox([page, threshold, view])


def _gallery(rows: list[Row], out: Path, caption: str) -> str:
    tiles = [
        (
            base64.b64encode((out / row["thumbnail"]).read_bytes()).decode(),
            " · ".join(filter(None, _cells(row))),
        )
        for row in rows
    ]
    return parts.gallery(tiles, caption, 150)


def _table(rows: list[Row], total: int) -> str:
    caption = (
        f"The first {len(rows)} of {total}; results.csv has them all." if total > len(rows) else ""
    )
    return parts.table(
        ["file", "status", "predicted IoU", "reason"], list(map(_cells, rows)), caption
    )


def _cells(row: Row) -> list[str]:
    grade = f"{row['predicted_iou']:.3f}" if "predicted_iou" in row else ""
    return [row["file"], row["status"], grade, row["reason"]]
