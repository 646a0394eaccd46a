"""Any matplotlib figure as HTML, as PDF, and as the numbers that it plots."""

import io
import textwrap

import numpy as np
import pandas as pd
from matplotlib.collections import PathCollection, PolyQuadMesh, QuadMesh, TriMesh
from matplotlib.container import BarContainer
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, BboxImage, FigureImage
from matplotlib.offsetbox import AnnotationBbox
from PIL import Image, ImageDraw

from lunglab.report.html import data_address, parts, patient
from lunglab.report.pictures import Gallery, cover

_DPI = 150
_GRIDS = (AxesImage, BboxImage, FigureImage, QuadMesh, PolyQuadMesh, TriMesh)
_MOST_CELLS = 64  # of a grid that is a table of numbers, such as a confusion matrix


def to_html(figure: Figure, caption: str, links: str = "") -> str:
    """A figure that may show a patient is marked as such, with its links."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI, bbox_inches="tight")
    figure.set_layout_engine("none")  # laid out once, for the PDF too
    image, pictorial = Image.open(buffer), holds_picture(figure)
    if not pictorial:  # a chart has few colours, and with a palette a third of the bytes
        few_colours = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        few_colours.save(buffer := io.BytesIO(), "PNG")
    width, height = (round(length * 105 / _DPI) for length in image.size)
    legends = [*figure.legends, *(axes.get_legend() for axes in figure.axes)]
    shown = dict.fromkeys(text.get_text() for one in legends if one for text in one.get_texts())
    alt = f"{caption} {'; '.join(shown)}".strip() or "A figure"
    src = data_address("image/png", buffer.getvalue())
    html = parts.chart(src, width, height, alt, caption, links)
    return patient(html) if pictorial else html


def to_pdf(figure: Figure) -> bytes:
    undated = {"CreationDate": None}
    figure.savefig(buffer := io.BytesIO(), format="pdf", bbox_inches="tight", metadata=undated)
    return buffer.getvalue()


def holds_picture(figure: Figure) -> bool:
    """Whether it holds an image, a mesh or contours, any of which may be a patient's."""
    bars = [axes for axes in figure.axes if axes.get_label() == "<colorbar>"]
    return any(
        isinstance(artist, ContourSet | AnnotationBbox)
        or (isinstance(artist, _GRIDS) and np.asarray(artist.get_array()).size > _MOST_CELLS)
        for artist in figure.findobj()
        if getattr(artist, "axes", None) not in bars
    )


def numbers(figure: Figure) -> pd.DataFrame:
    """The table that one of our charts was drawn from; or else each line, point and bar."""
    if (known := getattr(figure, "numbers", None)) is not None:
        return known
    rows = []
    for number, axes in enumerate(figure.axes, 1):
        series: list[tuple] = [
            (line, zip(*map(np.atleast_1d, line.get_data()), strict=False)) for line in axes.lines
        ]
        series += [(c, c.get_offsets()) for c in axes.collections if isinstance(c, PathCollection)]
        for bars in axes.containers:
            if isinstance(bars, BarContainer):
                upright = bars.orientation == "vertical"
                places = [bar.get_center()[0 if upright else 1] for bar in bars]
                pair = (places, bars.datavalues) if upright else (bars.datavalues, places)
                series.append((bars, zip(*pair, strict=True)))
        for place, (artist, points) in enumerate(series, 1):
            name = place if str(artist.get_label()).startswith("_") else artist.get_label()
            rows += [(axes.get_title() or number, name, x, y) for x, y in points]
    return pd.DataFrame(rows, columns=["panel", "series", "x", "y"])


def contact_sheet(gallery: Gallery, columns: int = 6) -> bytes:
    """A gallery as one PDF page, with the outlines drawn in."""
    tiles = [(np.asarray(cover(shown)), str(text)) for shown, text in gallery.tiles]
    side = max(max(tile.shape) for tile, _ in tiles) + 8
    size = min(columns, len(tiles)) * side, -(-len(tiles) // columns) * (side + 40)
    sheet = Image.new("RGB", size, "white")
    for number, (tile, text) in enumerate(tiles):
        left, top = number % columns * side, number // columns * (side + 40)
        sheet.paste(Image.fromarray(tile), (left, top))
        lines = textwrap.fill(text, max(side // 6, 8), max_lines=3, placeholder="...")
        ImageDraw.Draw(sheet).text((left, top + len(tile) + 2), lines, "black")
    sheet.save(buffer := io.BytesIO(), "PDF", quality=90, creationDate=None, modDate=None)
    return buffer.getvalue()
