"""CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def path_cell(path: str) -> str:
    """A relative path that is no formula, and still leads to its file."""
    return f"./{path}" if path.startswith(_FORMULA_STARTS) else path


def _cell(value: object) -> object:
    if isinstance(value, float):
        small = 1e-15 < abs(value) < 1e-4  # it keeps its digits, where rounding would leave none
        return "" if value != value else float(f"{value:.3g}") if small else round(value, 6)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
