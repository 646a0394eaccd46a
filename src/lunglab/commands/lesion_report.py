"""What `lunglab lesion` writes for people: its rows, its sentences and its page."""

from collections import Counter
from itertools import groupby

import numpy as np
from markupsafe import Markup

from lunglab.commands.batch import Job, Row, joined, write_table
from lunglab.ct.inference.outline import OPINION, Outline
from lunglab.ct.inference.pictures import scan_stack
from lunglab.ct.inference.upright import Upright
from lunglab.files import OutputFolder
from lunglab.images.scan import Scan
from lunglab.report.batch import counted
from lunglab.report.html import PICTURES, body_of, page, parts, patient
from lunglab.report.pictures import Gallery

NO_LESION = "no lesion"  # the status of a scan that was searched in vain
_LENGTHS = ("diameter", "long_axis", "short_axis", "mean_diameter")
_SIZES = (*(f"{name}_mm" for name in _LENGTHS), "volume_mm3")
_OTHER_SIZES = ("area_mm2", *(f"{name}_pixels" for name in (*_LENGTHS, "area", "volume")))
_SCORES = ("score", "malignancy")
_PLACE = ("x", "y", "slice", "x_mm", "y_mm", "z_mm")
_EMBEDDED = 5_000_000  # bytes of pictures in report.html; further scans keep their own pages


def lesion_row(outline: Outline, number: int, scan: Scan) -> Row:
    """A lesion's row of `results.csv`. `number` is its label in the mask."""
    unit, axes = "mm" if scan.spacing else "pixels", scan.pixels.ndim
    lengths = outline.diameter, *outline.axes, sum(outline.axes) / 2
    extent = f"{'area' if axes == 2 else 'volume'}_{unit}{axes if scan.spacing else ''}"
    unscaled = "" if scan.spacing else f"no spacing ({scan.spacing_note}): give it with --spacing"
    place = *scan.file_index(outline.point), *(scan.position(outline.point) or ())
    row = {
        "lesion": number,
        "status": outline.status,
        "reason": joined(outline.reason, unscaled),
        "score": outline.score,
        "malignancy": outline.malignancy,
        **{f"{name}_{unit}": length for name, length in zip(_LENGTHS, lengths, strict=True)},
        extent: outline.size,
        "mean_hu": outline.mean_hu,
        "texture": outline.texture,
        "side": outline.side,
        **dict(zip(_PLACE, place, strict=False)),
    }
    floats = {name: value for name, value in row.items() if isinstance(value, float)}
    return row | {name: round(x, 3 if name in _SCORES else 2) for name, x in floats.items()}


def sentence(row: Row) -> str:
    """A row in words."""
    if not (sizes := _sizes(row)):
        return row.get("reason") or "No lesion was found."
    words = [f"Diameter {sizes[0]}, {'area' if _is_flat(row) else 'volume'} {sizes[2]}."]
    if row.get("malignancy") is not None:
        words.append(f"Malignancy {row['malignancy']:.2f}.")
    if row.get("reason"):
        words.append(f"{'Review' if row['status'] == 'review' else 'Note'}: {row['reason']}.")
    return " ".join(words)


def headline(row: Row) -> str:
    """A row in words, after its lesion's number, place and score."""
    if "x" not in row:
        return sentence(row)
    score = "" if row["score"] is None else f", score {row['score']:.2f}"
    return f"Lesion {row['lesion']} at {_place(row)}{score}. {sentence(row)}"


def tally(rows: list[Row]) -> str:
    """How many lesions there are in how many scans, and how many need a look."""
    lesions, scans = _lesions(rows), len({row["file"] for row in rows})
    found = f"{counted(lesions, 'lesion')} in" if lesions else "No lesion was found in"
    counts = Counter(row["status"] for row in rows)
    doubts = {"review": "for review", "refused": "refused", "error": "with an error"}
    rest = "".join(f"; {counts[name]} {words}" for name, words in doubts.items() if counts[name])
    return f"{found} {counted(scans, 'scan')}{rest}."


def scan_page(
    job: Job, outlines: list[Outline], rows: list[Row], scan: Upright, labels: np.ndarray | None
) -> bytes:
    """A page of one scan's lesions; with its `labels`, of all its slices too."""
    body = [parts.heading(job.label)]
    if outlines:
        tiles = [(one.pictures(), headline(row)) for one, row in zip(outlines, rows, strict=True)]
        rated = any(row["malignancy"] is not None for row in rows)
        body.append(Gallery(tiles, f"Open one to see each slice's sizes. {OPINION * rated}").html())
    if labels is not None:
        hint = (
            "To outline something else, open the scan and click on it. That gives its "
            "coordinates, which you pass to lunglab lesion as --at."
        )
        body.append(Gallery([(scan_stack(scan, labels), "The whole scan")], hint).html())
    return page(job.label, "\n".join(body), made_by=job.cells["model"]).encode()


def write_report(rows: list[Row], notes: list[str], folder: OutputFolder) -> None:
    """`results.csv` (a row per lesion or failure), `scans.csv` (one per scan), and the page."""
    listed = [row for row in rows if _sizes(row) or row.get("reason")]
    others = [name for name in _OTHER_SIZES if any(name in row for row in rows)]
    first = ["file", "lesion", "status", "reason", *_SCORES, *_SIZES, *others]
    write_table(listed, [*first, "mean_hu", "texture", "side", *_PLACE, "mask", "model"], folder)

    scans = {name: list(own) for name, own in groupby(rows, lambda row: row["id"])}
    summary = list(map(_scan, scans.values()))
    write_table(summary, ["file", "lesions", "note", "mask", "model"], folder, "scans.csv")

    body = [parts.heading("CT lesions", 1), parts.finding(tally(rows))]
    if lesions := sorted(filter(_sizes, rows), key=lambda row: -(row.get("score") or 0)):
        caption = f"Best first. The score is how sure the model is of a lesion. {OPINION}"
        links = parts.files([("CSV", "results.csv")])
        table = [[*_cells(row).values()] for row in lesions]
        body.append(parts.table(list(_cells({})), table, caption, links))
    shown = [[scan["file"], str(scan["lesions"]), scan["note"]] for scan in summary]
    links = parts.files([("CSV", "scans.csv")])
    body.append(parts.table(["Scan", "Lesions", "Note"], shown, "The scans.", links))
    body += _pictures(scans, folder)
    models = ", ".join(dict.fromkeys(row["model"] for row in rows if "model" in row))
    folder.write("report.html", page("CT lesions", "\n".join(body), notes=notes, made_by=models))


def _scan(rows: list[Row]) -> Row:
    count = _lesions(rows) if "mask" in rows[0] or rows[0]["status"] == NO_LESION else ""
    notes = [*(sentence(row) for row in rows if not _sizes(row)), *rows[0].get("notes", ())]
    return rows[0] | {"lesions": count, "note": " ".join(notes)}


def _lesions(rows: list[Row]) -> int:
    """Two points in one lesion have a row each, and count once."""
    return len({(row.get("id"), row.get("lesion")) for row in rows if _sizes(row)})


def _pictures(scans: dict[str, list[Row]], folder: OutputFolder) -> list[str]:
    """The scans' own pages, the one with the best lesion first."""
    body: list[str] = []
    links, room = [], _EMBEDDED
    for name in sorted(scans, key=lambda name: -max(row.get("score") or 0 for row in scans[name])):
        if folder.owns(address := f"{PICTURES}/{name}.html"):
            room -= (folder.path / address).stat().st_size
            if room > 0 or not body:
                body.append(_section((folder.path / address).read_text("utf-8")))
            else:
                links.append((scans[name][0]["file"], address))
    if links:
        body += [parts.heading("More scans"), patient(parts.files(links))]
    return body


def _section(own_page: str) -> str:
    body = body_of(own_page)
    return Markup(body[body.index("<h2") : body.rindex("</figure>")] + "</figure>")


def _cells(row: Row) -> dict[str, str]:
    def shown(name: str, digits: int) -> str:
        return "" if row.get(name) is None else f"{row[name]:.{digits}f}"

    diameter, axes, size = _sizes(row) or ("", "", "")
    return {
        "Scan": row.get("file", ""),
        "Lesion": shown("lesion", 0),
        "Status": row.get("status", ""),
        "Score": shown("score", 2),
        "Malignancy": shown("malignancy", 2),
        "Diameter": diameter,
        "Long by short axis": axes,
        "Volume or area": size,
        "Mean HU": shown("mean_hu", 0),
        "Texture": row.get("texture") or "",
        "Side": row.get("side") or "",
        "X,Y,SLICE": _place(row),
        "Reason": row.get("reason", ""),
    }


def _sizes(row: Row) -> tuple[str, str, str] | None:
    """The diameter, the axes, and the volume or area, with their units. None if it has none."""
    unit = next((unit for unit in ("mm", "pixels") if f"diameter_{unit}" in row), None)
    if unit is None:
        return None
    extent, power = ("area", 2) if _is_flat(row) else ("volume", 3)
    size, size_unit = (f"mm{power}", f"mm{'²³'[power - 2]}") if unit == "mm" else (unit, unit)
    axes = [f"{row[key]:.1f}" for name in _LENGTHS[1:3] if (key := f"{name}_{unit}") in row]
    return (
        f"{row[f'diameter_{unit}']:.1f} {unit}",
        f"{' by '.join(axes)} {unit}" if axes else "",
        f"{row[f'{extent}_{size}']:.0f} {size_unit}",
    )


def _is_flat(row: Row) -> bool:
    return "area_mm2" in row or "area_pixels" in row


def _place(row: Row) -> str:
    return ",".join(str(row[name]) for name in _PLACE[:3] if name in row)
