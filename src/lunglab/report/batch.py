"""The review desk: the page that lists a batch of films, the most doubtful first."""

from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from lunglab.report.html import assets, data_address, page, patient, script_data, template

Row = dict[str, Any]
_STATUSES = ("review", "refused", "error", "accepted")
_TITLES = {"segment": "Lung masks", "grade": "Grades of masks"}
_EMBEDDED_BYTES = 2_500_000  # of pictures in the page itself; the rest are read from their files
_IN_NOTEBOOK = 60
_DATA = "<!-- films -->"
# What the page is told of each film; desk.js gives each its heading.
_KEYS = (
    *("file", "mask", "status", "iou", "predicted_iou", "reason", "dice", "assd_pixels"),
    *("heart_iou", "ctr", "tb_score", "extent", "model", "decision", "version"),
)


def by_doubt(rows: list[Row]) -> list[Row]:
    """Films to review, the lowest grade first; then the refused, the unread and the accepted."""
    return sorted(rows, key=lambda r: (_STATUSES.index(r["status"]), r.get("predicted_iou", 0)))


def tally(rows: list[Row]) -> str:
    """Such as "3 files: 2 accepted, 1 review"."""
    counts = Counter(row["status"] for row in rows)
    listed = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    return f"{counted(len(rows), 'file')}: {listed}"


def counted(number: int, unit: str) -> str:
    return f"{number} {unit}{'s' * (number != 1)}"


def made_by(rows: list[Row]) -> str:
    models = ", ".join(dict.fromkeys(row["model"] for row in rows))
    scorers = ", ".join(dict.fromkeys(row["tb_model"] for row in rows if "tb_model" in row))
    return f"{models}; for tuberculosis, {scorers}" if scorers else models


def films_page(
    command: str, rows: list[Row], notes: list[str], tables: list[str], out: Path
) -> str:
    """The page of "segment" or "grade". `tables` are the CSV files beside it, in `out`."""
    body = template("films.html").render(
        title=_TITLES[command],
        command=command,
        tally=tally(rows),
        notes=notes,
        measured={key for row in rows for key in row},
        tables=tables,
        reviewed=True,
    )
    shell = page(_TITLES[command], body, made_by=made_by(rows))
    if command == "grade":
        worst_first = sorted(rows, key=lambda row: row.get("predicted_iou", 2))
        return with_films(shell, worst_first, out, names_masks=True)
    return with_films(shell, by_doubt(rows), out, names_masks=False)


def with_films(shell: str, rows: list[Row], out: Path, *, names_masks: bool) -> str:
    """Put the rows, in this order, into a page that includes desk.html."""
    keys = [key for key in _KEYS if any(key in row for row in rows)]
    values = [list(map(row.get, keys)) for row in rows]
    data = script_data("desk-films", {"keys": keys, "rows": values, "namesMasks": names_masks})
    if any(pictures := _pictures(rows, out)):
        data += patient(script_data("desk-pictures", pictures))
    return shell.replace(_DATA, str(data), 1)


def _pictures(rows: list[Row], out: Path) -> list[dict | None]:
    pictures: list[dict | None] = []
    room = _EMBEDDED_BYTES
    for row in rows:
        picture = dict(row.get("picture", {}))
        files = {key: out / picture[key] for key in ("src", "heat") if key in picture}
        if not files or not all(map(Path.is_file, files.values())):
            pictures.append(None)
            continue
        for key, file in files.items():
            if room > 0:
                content = file.read_bytes()
                picture[key] = data_address("image/png" if key == "heat" else "image/jpeg", content)
                room -= len(content)
            else:
                picture[key] = quote(picture[key])
        if "corrected_outline" in row:
            picture["outlines"] = picture["outlines"] | {"Corrected": row["corrected_outline"]}
        pictures.append(picture)
    return pictures


class FilmBrowser:
    """The review desk in a notebook, for the rows that `segment_files` wrote to `out`."""

    def __init__(self, rows: list[Row], out: Path) -> None:
        self.rows, self.out = rows, Path(out)

    def _repr_html_(self) -> str:
        # A notebook cannot reach the pictures' files, so only the first films have one.
        rows = by_doubt(self.rows)
        rows[_IN_NOTEBOOK:] = [row | {"picture": {}} for row in rows[_IN_NOTEBOOK:]]
        shell = template("desk_frame.html").render(assets=assets(), reviewed=True)
        desk = with_films(shell, rows, self.out, names_masks=False)
        frame = Markup('<iframe srcdoc="{}" title="Films" width="100%" height="700"></iframe>')
        return str(patient(frame.format(desk)))
