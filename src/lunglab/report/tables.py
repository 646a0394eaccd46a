"""A table as HTML and LaTeX, with plain names, and as CSV, with identifiers."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pandas as pd

from lunglab.metrics import Interval
from lunglab.report import latex
from lunglab.report.html import parts
from lunglab.report.names import label, plain
from lunglab.report.spreadsheet import csv_text

# The columns whose cells are identifiers.
_NAMED = ("method", "against", "network", "dataset", "set", "metric", "experiment")


def to_html(
    table: pd.DataFrame, caption: str, links: str = "", ranks: Mapping[int, int] | None = None
) -> str:
    return parts.table(*_cells(table), caption, links, ranks or {})


def to_csv(table: pd.DataFrame) -> str:
    """A column of intervals becomes three of numbers: its own, `low` and `high`.

    Of several such columns, only an `estimate` or a `difference` gets those names. The others get
    `NAME_low` and `NAME_high`.
    """
    table = _flat(table)
    columns = [
        ("_".join(map(str, name)), table.iloc[:, place].tolist())
        for place, name in enumerate(table)
    ]
    spans = [name for name, cells in columns if any(isinstance(one, Interval) for one in cells)]
    header: list[str] = []
    values: list[list] = []
    for name, cells in columns:
        if name in spans:
            prefix = f"{name}_" if len(spans) > 1 and name not in ("estimate", "difference") else ""
            header += [name, f"{prefix}low", f"{prefix}high"]
            ends = (cell if isinstance(cell, Interval) else (cell, None, None) for cell in cells)
            values += map(list, zip(*ends, strict=True))
        else:
            header.append(name)
            values.append(list(map(_unrounded, cells)) if name == "score" else cells)
    return csv_text(header, zip(*values, strict=True))


def to_latex(table: pd.DataFrame, caption: str) -> str:
    return latex.table(*_cells(table), caption)


def row_names(table: pd.DataFrame) -> list[str]:
    """Each row's labels and words, without its scores."""
    words = table.select_dtypes(exclude="floating")
    return [" · ".join(filter(None, row)) for row in _cells(words)[1]]


def text(value: object) -> str:
    """A cell as it is shown: three decimals, or two significant digits of a small number."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Interval):
        size = np.abs(value).max()
        return format(value, f"z.{1 - int(np.log10(size) // 1) if _is_small(size) else 3}f")
    if isinstance(value, float | np.floating):
        size = np.abs(value)
        digits = ".2g" if _is_small(size) else "z.3f" if size < 10 else ".1f"
        return "" if np.isnan(value) else format(value, digits)
    return "" if value is None or value is pd.NA else format(value)


def _unrounded(score: object) -> object:
    """Rounding would tie scores that are nearly equal, and so change an AUC."""
    return Decimal(repr(score)) if type(score) is float and np.isfinite(score) else score


def _is_small(size: float) -> bool:
    return 1e-15 < size < 0.001


def _flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Row labels as columns, unless they are bare numbers; each column's name as a tuple."""
    table = pd.DataFrame(table)
    names = [name if isinstance(name, tuple) else (name,) for name in table]
    names = [tuple(part for part in name if part != "") for name in names]
    if any(table.index.names) or (len(table) and not pd.api.types.is_integer_dtype(table.index)):
        labels = table.index.to_frame(index=False)
        names = [(name or "",) for name in table.index.names] + names
        table = pd.concat([labels, table.reset_index(drop=True)], axis=1, ignore_index=True)
    return table.set_axis(pd.Index(names, tupleize_cols=False), axis=1)


def _cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    table = _flat(table)
    kinds = [name[0] if len(name) == 1 and name[0] in _NAMED else "" for name in table]
    rows = [
        [
            plain(text(cell), kind) if kind else text(cell)
            for cell, kind in zip(row, kinds, strict=True)
        ]
        for row in table.astype(object).to_numpy()
    ]
    return [": ".join(map(label, name)) for name in table], rows
