"""Charts in one colour-blind-safe style. They show figures, never patients.

Methods, sets and columns are given by their identifiers, and drawn under their plain names.
"""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lunglab.metrics import Interval, auc
from lunglab.report.figures import to_html
from lunglab.report.names import label, plain

Scored = Mapping[str, tuple[ArrayLike, ArrayLike]]  # by name: true labels and scores
_COLOURS = [
    mpl.color_sequences["petroff10"][n] for n in (0, 1, 2, 4, 5, 8, 6, 7, 9, 3)
]  # greys late
_DASHES = ["-", "--", "-.", ":", (0, (5, 1))] * 2  # so that no line differs by colour alone
_STYLE: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=_COLOURS, linestyle=_DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.hspace": 0.08,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "pdf.fonttype": 42,
}


def style() -> Any:
    """Our style in place of the user's matplotlibrc, for a block or a decorated function."""
    return mpl.style.context(["default", _STYLE])


class Chart(Figure):
    """A figure that keeps our style whenever it is drawn, and the table that it plots."""

    numbers: pd.DataFrame | None = None
    draw = style()(Figure.draw)
    savefig = style()(Figure.savefig)

    def _repr_html_(self) -> str:
        return to_html(self, "")


@style()
def panels(count: int = 1, height: float = 3.4, width: float = 3.6) -> tuple[Chart, list[Axes]]:
    """An empty chart and its axes, two to a row. The sizes are one panel's, in inches."""
    columns = 2 if count > 1 else 1
    rows = max(1, -(-count // columns))
    size = (width * columns if count > 1 else 1.65 * width, height * rows)
    figure = Chart(size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


@style()
def lines(curves: Mapping[str, pd.DataFrame], x: str, y: str, mark: float | None = None) -> Chart:
    """One line for each table, from its columns `x` and `y`. `mark` draws a rule at that x."""
    figure, [axes] = panels(height=3.2 + _legend_height(curves))
    for name, curve in curves.items():
        places = curve[x] if pd.api.types.is_numeric_dtype(curve[x]) else curve[x].map(_name)
        axes.plot(places, curve[y], marker="." if len(curve) < 40 else "", label=_name(name))
    if mark is not None:
        axes.axvline(mark, color="grey", linewidth=1)
    if x == "epoch":
        axes.set_xlim(left=0)
        axes.locator_params("x", integer=True)
    return _labelled(figure, x, y, _joined(curves, x, y))


@style()
def roc(groups: Mapping[str, Scored]) -> Chart:
    """A panel of ROC curves for each title, with each method's AUC in the legend."""
    most = max(map(len, groups.values()), default=0)
    figure, all_axes = panels(len(groups), height=3.3 + 0.19 * most)
    rows = []
    for axes, (title, methods) in zip(all_axes, groups.items(), strict=False):
        axes.plot([0, 1], [0, 1], "-", color="lightgrey", linewidth=1)
        for name, (labels, scores) in methods.items():
            area, curve = auc(labels, scores), _roc_curve(labels, scores)
            axes.plot(*curve, label=f"{_name(name)}: {Interval(area, np.nan, np.nan)}")
            rows += [(title, name, *point) for point in curve.T.tolist()]
        axes.set(title=_name(title), xlabel="False positive rate", ylabel="True positive rate")
        if methods:
            axes.legend(loc="upper left", bbox_to_anchor=(-0.05, -0.2))
    columns = ["panel", "method", "false_positive_rate", "true_positive_rate"]
    figure.numbers = pd.DataFrame(rows, columns=columns)
    return figure


@style()
def confusion(methods: Scored, classes: tuple[str, str]) -> Chart:
    """A confusion matrix for each method, at a threshold of 0.5. The negative class is first."""
    figure, all_axes = panels(len(methods), height=2.45, width=3.1)
    rows = []
    for axes, (name, (labels, scores)) in zip(all_axes, methods.items(), strict=False):
        cells = 2 * np.asarray(labels, int) + (np.asarray(scores) >= 0.5)
        counts = np.bincount(cells, minlength=4).reshape(2, 2)
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.8 * counts.max() + 1, aspect="auto")
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, str(count), ha="center", va="center")
            rows.append((name, classes[row], classes[column], count))
        axes.set(title=_name(name, 28), xlabel="Predicted", ylabel="True")
        axes.set_xticks([0, 1], classes)
        axes.set_yticks([0, 1], classes)
    figure.numbers = pd.DataFrame(rows, columns=["method", "true", "predicted", "count"])
    return figure


@style()
def spread(cases: pd.DataFrame, value: str) -> Chart:
    """The column `value` as a box for each `method`, coloured by `dataset`."""
    methods, sets = list(cases.method.unique()), list(cases.dataset.unique())
    figure, [axes] = panels(height=1.1 + len(methods) * (0.1 + 0.15 * len(sets)))
    for number, (name, colour) in enumerate(zip(sets, _COLOURS * len(sets), strict=False)):
        groups = dict(iter(cases[cases.dataset == name].groupby("method")[value]))
        shift = 0.8 * ((number + 0.5) / len(sets) - 0.5)
        axes.boxplot(
            [group.dropna() for group in groups.values()],
            positions=[methods.index(method) + shift for method in groups],
            widths=0.65 / len(sets),
            orientation="horizontal",
            patch_artist=True,
            boxprops={"facecolor": colour, "linewidth": 0.6},
            medianprops={"color": "black"},
            flierprops={"markersize": 1.5},
            label=_name(name),
        )
    axes.set_yticks(range(len(methods)), [_name(method) for method in methods])
    axes.set_ylim(len(methods) - 0.5, -0.5)
    return _labelled(figure, value, "", cases.filter(["dataset", "id", "method", value]))


@style()
def agreement(groups: Mapping[str, pd.DataFrame], x: str, y: str, joined: bool = False) -> Chart:
    """Points that would lie on the diagonal if the column `y` told the truth about `x`."""
    figure, [axes] = panels(height=3.9 + _legend_height(groups), width=2.9)
    axes.plot([0, 1], [0, 1], "-", color="lightgrey", linewidth=1)
    for (name, table), marker in zip(groups.items(), "os^Dv" * len(groups), strict=False):
        size = 2.5 if len(table) > 100 else 5
        dots: dict = {} if joined else {"linestyle": "", "alpha": 0.5, "markersize": size}
        axes.plot(table[x], table[y], marker=marker, label=_name(name), **dots)
    return _labelled(figure, x, y, _joined(groups, x, y))


@style()
def intervals(
    rows: Mapping[str, Interval],
    label: str,
    published: Mapping[str, float] | None = None,
    mark: float | None = None,
    *,
    notes: Sequence[str] = (),
    over_trials: Mapping[str, Interval] | None = None,
    width: float = 3.6,
) -> Chart:
    """Estimates with their intervals, beside the paper's figures.

    `mark` draws a rule at that value, and `notes` stand to the right of the rows. `over_trials`
    has a second interval for some rows.
    """
    names = ["\n".join(map(_name, str(name).split("\n"))) for name in rows]
    tallest = max((name.count("\n") for name in names), default=0)
    figure, [axes] = panels(height=0.95 + len(rows) * (0.25 + 0.16 * tallest), width=width)
    published = {name: value for name, value in (published or {}).items() if not np.isnan(value)}
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="method"), Interval._fields)
    places = np.arange(len(rows))
    if mark is not None:
        axes.axvline(mark, color="grey", linewidth=1)
    if over_trials:
        ends = [over_trials.get(name, (np.nan,) * 3)[1:] for name in rows]
        table[["over_trials_low", "over_trials_high"]] = ends
        wide: dict = {"color": _COLOURS[0], "alpha": 0.25, "linewidth": 7, "label": "Over trials"}
        axes.hlines(places, table.over_trials_low, table.over_trials_high, **wide)
    axes.hlines(places, table.low, table.high, color=_COLOURS[0])
    axes.plot(table.value, places, "o", color=_COLOURS[0], label="This study" if published else "")
    if published:
        table["published"] = [published.get(name, np.nan) for name in rows]
        axes.plot(table.published, places, "x", color=_COLOURS[2], label="Published")
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    for place, note in enumerate(notes):
        axes.text(1.03, place, note, transform=axes.get_yaxis_transform(), va="center")
    axes.grid(axis="x", color="#eeeeee")
    return _labelled(figure, label, "", table)


def _roc_curve(labels: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """False and true positive rates as the threshold falls; none if a class is absent."""
    positive, scores = np.asarray(labels, bool), np.asarray(scores)
    if positive.all() or not positive.any():
        return np.empty((2, 0))
    cuts = np.r_[np.inf, np.unique(scores)[::-1]]
    groups = np.sort(scores[~positive]), np.sort(scores[positive])
    return np.array([1 - np.searchsorted(group, cuts) / len(group) for group in groups])


def _labelled(figure: Chart, x: str, y: str, numbers: pd.DataFrame) -> Chart:
    [axes] = figure.axes
    axes.set(xlabel=_name(label(x), 60), ylabel=_name(label(y)))
    if names := axes.get_legend_handles_labels()[1]:
        figure.legend(loc="outside lower center", ncols=3 if max(map(len, names)) < 14 else 2)
    figure.numbers = numbers
    return figure


def _legend_height(entries: Mapping) -> float:
    return 0.2 * -(-len(entries) // 2)


def _joined(tables: Mapping[str, pd.DataFrame], x: str, y: str) -> pd.DataFrame:
    parts = [table[[x, y]].assign(series=name) for name, table in tables.items()]
    return pd.concat(parts, ignore_index=True)[["series", x, y]] if parts else pd.DataFrame()


def _name(identifier: object, width: int = 34) -> str:
    """A plain name that fits, in which a dollar sign starts no formula."""
    return textwrap.fill(plain(identifier), width).replace("$", r"\$")
