"""A slider whose every position is drawn beforehand, so that it needs no Python behind it."""

import re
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

_IMAGE = re.compile(r' src="data:image/[^"]*"')


def to_html(
    label: str, options: Sequence, draw: Callable[[Any], Any], start: Any, most: int
) -> str:
    options = list(options)
    if not options or (start is not None and start not in options):
        raise ValueError(f"The slider {label!r} needs options, and its start must be among them.")
    first = 0 if start is None else options.index(start)
    spaced = np.linspace(0, len(options) - 1, min(most, len(options))).round().astype(int)
    places = sorted({first, *spaced.tolist()})
    frames = {place: _frame(draw(options[place])) for place in places}
    stored: dict[str, int] = {}

    def once(image: re.Match) -> str:
        if image[0] in stored:
            return f' src="data:," data-same="{stored[image[0]]}"'
        return f'{image[0]} data-shared="{stored.setdefault(image[0], len(stored))}"'

    for place in sorted(places, key=lambda place: place != first):  # the start needs no script
        frames[place] = _IMAGE.sub(once, frames[place])
    values = [f"{option:g}" if isinstance(option, float) else str(option) for option in options]
    shown = [(values[place], Markup(frames[place])) for place in places]
    html = parts.slider(label, shown, places.index(first))
    return html if without_patients(frames[first]) else patient(html)  # or it would slide nothing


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
