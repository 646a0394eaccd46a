"""Which results differ between two reports, and whether by more than chance."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lunglab.metrics import Interval
from lunglab.report.names import plain
from lunglab.study.results import claims, estimates
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.records import COLUMNS, Results, read_table
from lunglab.study.results.verdicts import LEAST, OPEN, Rule
from lunglab.study.settings.schema import flatten

RESULT = COLUMNS[:4]  # the columns that name a result
KINDS = "clear", "may be chance", "no interval", "small", "new", "gone", "none"  # weightiest first
CLEAR, NOISE, UNTESTED, SMALL, ADDED, REMOVED, SAME = KINDS
_HOW = "clearly", "by what may be chance", "with no interval to judge by", "by less than 0.01"
HOW_TO_READ = (
    "A change is small if it is under 0.01. A larger one is clear if its 95% interval over "
    "patients leaves out zero, and from three trials on the interval over trials as well. With "
    "fewer trials, a clear change may still come from a network's random start."
)
_ROUNDING = 1.5e-6  # results.csv has six decimals


class SharedReport:
    """A finished report as someone may be sent it, without its work folder or data."""

    def __init__(self, out: Path, name: str) -> None:
        if not all((out / file).is_file() for file in ("study.toml", "cases.csv", "results.csv")):
            raise ValueError(f"{out} is not the report of a finished study.")
        self.name = name
        self.settings = flatten(tomllib.loads((out / "study.toml").read_text(encoding="utf-8")))
        self.identities, self.rows = read_table(out / "cases.csv"), read_table(out / "results.csv")
        self.results = Results.of_report(out, self.settings["trials"])
        self.caveats = Caveats(self.results, self.settings)
        self._means = self.rows.groupby(RESULT).value.mean().to_dict()

    @cached_property
    def verdicts(self) -> pd.Series:
        """By claim and set."""
        judged = claims.judge(self.results, self.settings, self.caveats)
        judged = judged[(judged.paper != "") & (judged.verdict != claims.NOT_RUN)]
        return judged.set_index(["claim", "dataset"]).verdict

    def cases_behind(self, result: tuple[str, ...], metric: str) -> dict[str, pd.DataFrame]:
        """By table, the per-case rows that give this result; the experiment's own table first."""
        experiment, dataset, method, _ = result
        tables = self._cases.get((dataset,), {}) | self._cases.get((dataset, method), {})
        return {
            name: cases
            for name, cases in sorted(tables.items(), key=lambda table: table[0] != experiment)
            if abs(estimates.mean_of(metric, cases) - self._means[result]) < 1e-4
        }

    @cached_property
    def _cases(self) -> dict[tuple, dict[str, pd.DataFrame]]:
        """Each table's rows by set and method; or by set alone, if it names no method."""
        files = (file for step in self.results.steps.values() for file in step.glob("cases/*.csv"))
        found: dict[tuple, dict[str, pd.DataFrame]] = {}
        for name in sorted({file.stem for file in files}):
            if {"dataset", "id", "patient"} <= set(table := self.results.cases(name)):
                for key, cases in table.groupby([c for c in ("dataset", "method") if c in table]):
                    found.setdefault(key, {})[name] = cases
        return found


class Changes:
    """`other`'s results against `base`'s, in the trials that both have."""

    def __init__(self, base: SharedReport, other: SharedReport) -> None:
        self.base, self.other = base, other
        same_files = base.identities.merge(other.identities)
        self._shared = {name: cases.id for name, cases in same_files.groupby("dataset")}
        self._moved: list[pd.DataFrame] = []
        columns = [*RESULT, "before", "after", "difference", "change", "cases"]
        found = pd.DataFrame(self._results(), columns=columns).astype({"cases": "Int64"})
        # Of equal changes the selector's comes first, since other methods share its coverage.
        size, kind = (found.after - found.before).abs(), found.change.map(KINDS.index)
        order = np.lexsort([found.method != "selector", -size, kind])
        self.table = found.iloc[order].reset_index(drop=True)
        self.changed = self.table[self.table.change != SAME]
        # Whether any result of both was scored on a case of both.
        self.comparable = found.dropna(subset=["before", "after"]).dataset.isin(self._shared).any()

    def in_words(self) -> str:
        """How many results and verdicts changed, and which result weighs most."""
        if not self.comparable:
            return "It shares no scored cases with the first, and is not compared."
        counts, first = Counter(self.table.change), self.table.iloc[0]
        moved = {how: counts[kind] for kind, how in zip(KINDS, _HOW, strict=False) if counts[kind]}
        total, said = sum(moved.values()), [f"None of the {counts[SAME]} shared results changed."]
        if moved:
            kinds = ", ".join(f"{count} {how}" for how, count in moved.items())
            where = f"{plain(first.method)} on {plain(first.dataset)}"
            said = [
                f"{total} of {total + counts[SAME]} results changed: {kinds}. The weightiest is",
                f"{plain(first.metric)} ({plain(first.experiment, 'experiment')}: {where}),",
                f"from {first.before:.3f} to {first.after:.3f}.",
            ]
        said += [f"{counts[kind]} results are {kind}." for kind in (ADDED, REMOVED) if counts[kind]]
        if moved and not self.base.caveats.synthetic and len(self.base.verdicts):
            said.append(f"Verdicts on the papers that change: {len(self.verdicts()) or 'none'}.")
        return " ".join(said)

    def cases(self) -> pd.DataFrame:
        """The cases whose overlap or score moved most."""
        columns = [*RESULT[:3], "id", "before", "after"]
        moved = pd.concat(self._moved or [pd.DataFrame(columns=columns)], ignore_index=True)
        size = (moved.after - moved.before).abs().astype(float)
        largest = size[size > _ROUNDING].nlargest(50).index
        return moved.loc[largest, columns].reset_index(drop=True)

    def verdicts(self) -> pd.DataFrame:
        """The claims whose verdict differs."""
        both = pd.DataFrame({"before": self.base.verdicts, "after": self.other.verdicts}).dropna()
        return both[both.before != both.after]

    def _results(self) -> Iterator[tuple]:
        sides = [report.rows.set_index(COLUMNS[:5]).value for report in (self.base, self.other)]
        both = pd.concat(sides, axis=1, keys=["before", "after"])
        shared = both.dropna().groupby(RESULT, sort=False).mean()
        means = both.groupby(RESULT, sort=False).mean()
        means.update(shared)
        for result, before, after in means.itertuples():
            if np.isnan(after - before):
                yield *result, before, after, None, ADDED if np.isnan(before) else REMOVED, None
            elif abs(after - before) < _ROUNDING:
                yield *result, before, after, Interval(0.0, 0.0, 0.0), SAME, None
            else:
                untested = Interval(after - before, np.nan, np.nan), UNTESTED, None
                difference, change, count = self._tested(result) or untested
                change = SMALL if abs(difference.value) < LEAST else change
                yield *result, before, after, difference, change, count

    def _tested(self, result: tuple[str, ...]) -> tuple[Interval, str, int] | None:
        """The paired difference, its kind, and the number of cases behind it."""
        metric = result[3].removesuffix("_damaged")  # those masks have a table of their own
        old, new = (report.cases_behind(result, metric) for report in (self.base, self.other))
        ids = self._shared.get(result[1], [])
        for name in filter(new.__contains__, old):
            before, after = estimates.paired(*(t[t.id.isin(ids)] for t in (old[name], new[name])))
            if before.empty:
                continue
            main = "dice" if result[0] == "outline" else "iou"
            if column := {main: main, "auc": "score"}.get(result[3]):
                sides = [cases.groupby("id")[column].mean() for cases in (before, after)]
                moved = pd.concat(sides, axis=1, keys=["before", "after"]).reset_index()
                self._moved.append(moved.assign(**dict(zip(RESULT, result, strict=True))))
            difference, by_trial = estimates.difference(metric, after, before)
            is_open = Rule(0, 0).verdict(difference, by_trial, before.trial.nunique()) == OPEN
            change = UNTESTED if np.isnan(difference.low) else NOISE if is_open else CLEAR
            return difference, change, before.id.nunique()
        return None
