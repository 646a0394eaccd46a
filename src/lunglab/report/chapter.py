"""What a notebook shows, saved beside it as CSV, LaTeX and PDF for the report."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from lunglab.files import write_whole
from lunglab.report import figures, pictures, slider, tables
from lunglab.report.html import PICTURES, assets, parts
from lunglab.report.notebook import FINISHED
from lunglab.report.pictures import Gallery, Tile, Viewable


class Page:
    """A notebook's page, `step.page`. It displays each item, and saves it under its name.

    Text is never read as HTML. Identifiers of methods, metrics and sets are shown under their
    plain names, and stay as they are in the CSV files.
    """

    def __init__(self, folder: Path, *, images: bool = True, interactive: bool = True) -> None:
        self.folder, self.images, self.interactive = folder, images, interactive

    def say(self, text: str) -> None:
        """Show a sentence that states a result."""
        self.add(parts.finding(text))

    def note(self, text: str) -> None:
        """Show a remark, in a caption's small type."""
        self.add(parts.caption(text))

    def section(self, heading: str, text: str = "") -> None:
        """Show a heading and a paragraph, for a section that not every study has."""
        self.add(parts.heading(heading) + (parts.paragraph(text) if text else ""))

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        folded: bool = False,
        csv_only: Sequence[str] = (),
    ) -> None:
        """Show a table that sorts, with links to `tables/NAME.csv` and `tables/NAME.tex`.

        The index is shown unless it only counts the rows. A cell may be a `metrics.Interval`.
        A `folded` table opens with a click on its caption. The columns in `csv_only` are left
        out of the page and the LaTeX.
        """
        if table.index.names == [None] and not table.index.equals(pd.RangeIndex(len(table))):
            table = table.rename_axis("row")
        links = self._save(name, table, caption, csv_only)
        html = tables.to_html(table.drop(columns=list(csv_only)), "" if folded else caption, links)
        self.add(parts.folded(caption, html) if folded else html)

    def cases(
        self,
        name: str,
        table: pd.DataFrame,
        draw: Callable[[pd.Series], Viewable],
        caption: str,
        most: int = 60,
    ) -> None:
        """Show a table with a row for each case, the lowest first. A click opens the viewer.

        Args:
            table: the case's name first, then its scores, such as a column for each method.
            draw: gives a row's `Picture` or `Stack`. A click on a cell switches on the outline
                that is named like its column. `row.name` is the row's index.
            most: how many rows get a picture. They are the lowest of each column of scores, and
                a few of the highest.

        Example:
            >>> overlaps = cases.pivot(index="film", columns="method", values="iou")
            >>> page.cases("films", overlaps, lambda row: film_picture(films, row.name, maps), "")
        """
        means = table.select_dtypes("floating").mean(axis=1)
        table = table.iloc[np.argsort(means.to_numpy(float), kind="stable")]
        drawn = _extremes_first(table)[:most] if self.images else []
        ranks = {row: rank for rank, row in enumerate(drawn)}
        html = tables.to_html(table, caption, self._save(name, table, caption), ranks)
        rows, titles = table.astype(object), tables.row_names(table)
        shown = [pictures.case(draw(rows.iloc[row]), titles[row]) for row in drawn]
        hint = "Click a heading to sort, and a score to see its outline."
        if len(drawn) < len(table):
            hint += " The underlined rows have pictures: the extremes of each column."
        self.add(parts.cases(html, shown, hint) if shown else html)

    def chart(self, name: str, figure: Figure, caption: str) -> None:
        """Show a matplotlib figure, with links to `figures/NAME.pdf` and its numbers.

        A figure that holds an image counts as a picture of a patient: see `gallery`.
        """
        if self.images or not figures.holds_picture(figure):
            self.add(self.save_chart(name, figure, caption))

    def gallery(self, name: str, tiles: Sequence[Tile], caption: str) -> None:
        """Show pictures of patients, which open in the viewer. `--no-images` leaves them out.

        Each tile is a pair: a `Picture` (see `outlined`), a `Stack` or an RGB array, and its
        caption. They are also saved as `pictures/NAME.pdf`.
        """
        if self.images and tiles:
            gallery, file = Gallery(tiles, caption), f"{_stem(PICTURES, name)}.pdf"
            self._write(file, figures.contact_sheet(gallery))
            self.add(gallery.html(parts.step_files([("PDF", file)])))

    def slider(
        self,
        label: str,
        options: Sequence,
        draw: Callable[[Any], Any],
        start: Any = None,
        most: int = 25,
    ) -> None:
        """Show a slider, which works in the report as it does in the lab.

        Args:
            draw: gives what to show for an option: a sentence, a `Gallery`, a table, a figure,
                anything else that displays as HTML, or a list of these.
            start: the option that is shown first, and in print.
            most: of more options than this, only so many are kept, evenly spaced.

        Example:
            >>> page.slider("threshold", [0.3, 0.5], lambda t: f"{(scores > t).sum()} pass.")
        """
        self.add(slider.to_html(label, options, draw, start, most))

    def add(self, html: str) -> None:
        """Show HTML in which every picture of a patient is already marked."""
        # In the lab any output may be cleared, so each brings its own styles and scripts.
        whole = str(assets()) * self.interactive + str(html)
        display({"text/html": whole}, metadata=FINISHED, raw=True)

    def save_chart(self, name: str, figure: Figure, caption: str) -> str:
        """Write a figure's PDF and numbers without showing it, and give its HTML."""
        stem = _stem(PICTURES if figures.holds_picture(figure) else "figures", name)
        files = [("PDF", f"{stem}.pdf")]
        if len(numbers := figures.numbers(figure)):
            self._write(f"{stem}.csv", tables.to_csv(numbers))
            files.append(("Numbers", f"{stem}.csv"))
        html = figures.to_html(figure, caption, parts.step_files(files))
        self._write(f"{stem}.pdf", figures.to_pdf(figure))
        return html

    def _write(self, name: str, content: str | bytes) -> None:
        write_whole(self.folder / name, content)

    def _save(self, name: str, table: pd.DataFrame, caption: str, csv_only: Sequence = ()) -> str:
        stem = _stem("tables", name)
        self._write(f"{stem}.csv", tables.to_csv(table))
        self._write(f"{stem}.tex", tables.to_latex(table.drop(columns=list(csv_only)), caption))
        return parts.step_files([("CSV", f"{stem}.csv"), ("LaTeX", f"{stem}.tex")])


def _stem(folder: str, name: str) -> str:
    return f"{folder}/" + re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", str(name))


def _extremes_first(table: pd.DataFrame) -> list[int]:
    """Row numbers: every column's lowest, then its next, and so on, with the highest mixed in."""
    scores = table.select_dtypes("floating").reset_index(drop=True)
    lowest, highest = (scores.rank(method="first", ascending=up) for up in (True, False))
    urgency = np.fmin(lowest, 4 * highest - 2.5).min(axis=1)
    return urgency.sort_values(kind="stable").index.tolist()
