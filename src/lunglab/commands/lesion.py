"""`lunglab lesion`: outline a lesion from a click, or classify slices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lunglab.commands.inputs import find_images
from lunglab.ct.inference.outliner import outline, packaged_prior
from lunglab.files import OutputFolder
from lunglab.images.reading import is_dicom, read_scan
from lunglab.images.scan import Scan
from lunglab.images.writing import MASK_SUFFIXES, mask_bytes
from lunglab.report.html import page, parts
from lunglab.report.pictures import Gallery, outlined
from lunglab.report.spreadsheet import csv_text, path_cell
from lunglab.runtime import model_file


def outline_file(path: Path, at: tuple[int, ...], out: Path, images: bool = True) -> str:
    """Write the mask, its size and a page. `at` is column, row and slice. Returns a sentence."""
    folder, scan = OutputFolder(out), read_scan(path)
    limits = scan.pixels.shape[::-1]
    at = at[:2] if len(limits) == 2 and at[2:] == (0,) else at
    if len(at) != len(limits):
        wanted = (
            "is a volume: give --at X,Y,SLICE"
            if len(limits) == 3
            else "is one picture: give --at X,Y"
        )
        raise ValueError(f"{path.name} {wanted}.")
    if not all(0 <= index < limit for index, limit in zip(at, limits, strict=True)):
        raise ValueError(f"The point {at} is outside the image, whose size is {limits}.")
    found = outline(packaged_prior(), scan.pixels, at[::-1], scan.spacing, axis=scan.slice_axis)
    content, suffix = mask_bytes(found.mask, scan)
    mask_name = f"mask{suffix}"
    folder.require_free(mask_name, "results.csv", "report.html")

    extent, power = ("volume", 3) if len(limits) == 3 else ("area", 2)
    if scan.spacing:
        sizes = {"diameter_mm": found.diameter, f"{extent}_mm{power}": found.size}
        text = f"Diameter {found.diameter:.1f} mm, {extent} {found.size:.0f} mm{'²³'[power - 2]}."
    else:
        sizes = {"diameter_pixels": found.diameter, f"{extent}_pixels": found.size}
        text = (
            f"Diameter {found.diameter:.1f} and {extent} {found.size:.0f}, in pixels: no spacing."
        )
    body = [parts.heading(f"Lesion in {path.absolute().name}", 1), parts.finding(text)]
    if images:
        plane, mask = (
            array[at[2]] if len(at) == 3 else array for array in (scan.pixels, found.mask)
        )
        body.append(
            Gallery(
                [(outlined(plane, mask, side=512), "")], f"The outline, from the click at {at}."
            )._repr_html_()
        )
        body.append(found._repr_html_())

    for other in set(MASK_SUFFIXES.values()) - {suffix}:
        folder.remove(f"mask{other}")
    folder.write(mask_name, content)
    row = [path_cell(path.absolute().name), *(round(size, 2) for size in sizes.values()), mask_name]
    folder.write("results.csv", csv_text(["file", *sizes, "mask"], [row]))
    folder.write("report.html", page("Lesion", "\n".join(body)))
    return text


def classify_file(path: Path, work: Path, out: Path, images: bool = True) -> str:
    """Write each slice's probability of a lesion and of malignancy. Returns a sentence."""
    from lunglab.ct.slices import as_shown
    from lunglab.ct.training.classifier import FILE, SliceModel

    folder, model = OutputFolder(out), SliceModel.from_bytes(model_file(work, FILE).read_bytes())
    folder.require_free("results.csv", "report.html")
    slices = [(name, number, as_shown(plane)) for name, number, plane in _slices(path)]
    lesion, malignant = model(np.stack([image for *_, image in slices])).values()
    header = ["file", "slice", "lesion", "malignant"]
    rows: list[list] = [
        [name, number, *probabilities]
        for (name, number, _), *probabilities in zip(slices, lesion, malignant, strict=True)
    ]
    folder.write(
        "results.csv", csv_text(header, ([path_cell(name), *rest] for name, *rest in rows))
    )

    lesions, cancers = (lesion >= 0.5).sum(), (malignant >= 0.5).sum()
    text = f"Of {len(rows)} slices, {lesions} are classed as lesion and {cancers} as malignant."
    cells = [[name, str(number), f"{a:.3f}", f"{b:.3f}"] for name, number, a, b in rows]
    body = [parts.heading("CT slices", 1), parts.finding(text)]
    if images:
        tiles = [
            (outlined(slices[i][2]), f"{cells[i][0]} {cells[i][1]}: {cells[i][3]}")
            for i in np.argsort(-malignant)[:24]
        ]
        body.append(Gallery(tiles, "The slices most likely to be malignant.")._repr_html_())
    body.append(
        parts.table(header, cells, "Probabilities. They hold only for scans like the study's own.")
    )
    folder.write("report.html", page("CT slices", "\n".join(body)))
    return text


def _slices(path: Path) -> Iterator[tuple[str, int, np.ndarray]]:
    files = find_images([path])
    if path.is_dir() and all(map(is_dicom, files.values())):
        files = {path.absolute().name: path}
    for name, file in files.items():
        for number, plane in enumerate(_front_up(read_scan(file))):
            yield name, number, plane


def _front_up(scan: Scan) -> np.ndarray:
    """Slices as radiologists view them, which is how the classifier learned them."""
    volume = np.array(scan.pixels, ndmin=3, copy=None)
    if scan.affine is None or scan.pixels.ndim == 2:
        return volume
    columns, rows = np.where(scan.affine.diagonal()[:2] > 0, -1, 1)
    return volume[:, ::rows, ::columns]
