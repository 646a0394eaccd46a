"""A slider whose every position is drawn beforehand, so that it needs no Python behind it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from lunglab.report import figures, tables
from lunglab.report.html import assets, parts, patient, without_patients
from lunglab.report.notebook import standalone
from lunglab.report.pictures import Gallery


def to_html(
    label: str, options: Sequence, draw: Callable[[Any], Any], start: Any, most: int
) -> str:
    options = list(options)
    if not options or (start is not None and start not in options):
        raise ValueError(f"The slider {label!r} needs options, and its start must be among them.")
    first = 0 if start is None else options.index(start)
    spaced = np.linspace(0, len(options) - 1, min(most, len(options))).round().astype(int)
    places = sorted({first, *spaced.tolist()})
    values = [f"{option:g}" if isinstance(option, float) else str(option) for option in options]
    frames = [(values[place], Markup(_frame(draw(options[place])))) for place in places]
    html = parts.slider(label, frames, places.index(first))
    return html if without_patients(frames[0][1]) else patient(html)  # or it would slide nothing


def _frame(shown: Any) -> str:
    match shown:
        case list() | tuple():
            return "".join(map(_frame, shown))
        case str():
            return str(parts.finding(shown))
        case Gallery():
            return str(shown.html())
        case Figure():
            return str(figures.to_html(shown, ""))
        case pd.DataFrame() | pd.Series():
            return str(tables.to_html(shown, ""))
    return standalone(shown._repr_html_().replace(assets(), ""))
