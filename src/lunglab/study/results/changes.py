"""Which results differ between two reports, and whether by more than chance."""

import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lunglab.metrics import Interval
from lunglab.study.results import claims, estimates
from lunglab.study.results.caveats import Caveats
from lunglab.study.results.records import COLUMNS, Results, read_table
from lunglab.study.results.verdicts import LEAST, Rule
from lunglab.study.settings.schema import flatten

RESULT = COLUMNS[:4]  # the columns that name a result
CLEAR, NOISE, UNTESTED, SMALL, SAME = "clear", "may be chance", "no interval", "small", "none"
ADDED, REMOVED = "new", "gone"
KINDS = (CLEAR, NOISE, UNTESTED, SMALL, ADDED, REMOVED, SAME)  # the weightiest first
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

    @cached_property
    def caveats(self) -> Caveats:
        return Caveats(self.results, self.settings)

    @cached_property
    def verdicts(self) -> pd.Series:
        """By claim and set."""
        judged = claims.judge(self.results, self.settings, self.caveats)
        judged = judged[(judged.paper != "") & (judged.verdict != claims.NOT_RUN)]
        return judged.set_index(["claim", "dataset"]).verdict

    def cases_behind(self, result: tuple[str, ...]) -> dict[str, pd.DataFrame]:
        """By table, the per-case rows that give this result; the experiment's own table first."""
        experiment, dataset, method, metric = result
        tables = self._cases.get((dataset,), {}) | self._cases.get((dataset, method), {})
        return {
            name: cases
            for name, cases in sorted(tables.items(), key=lambda table: table[0] != experiment)
            if abs(estimates.mean_of(_plain(metric), cases) - self._means[result]) < 1e-4
        }

    @cached_property
    def _means(self) -> dict:
        return self.rows.groupby(RESULT).value.mean().to_dict()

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
        found = pd.DataFrame(
            self._results(), columns=[*RESULT, "before", "after", "difference", "change", "cases"]
        ).astype({"cases": "Int64"})
        order = np.lexsort([-(found.after - found.before).abs(), found.change.map(KINDS.index)])
        self.table = found.iloc[order].reset_index(drop=True)

    @property
    def comparable(self) -> bool:
        """Whether any result of both was scored on a case of both."""
        return bool(self.table.dropna(subset=["before", "after"]).dataset.isin(self._shared).any())

    @property
    def changed(self) -> pd.DataFrame:
        return self.table[self.table.change != SAME]

    def cases(self, most: int = 50) -> pd.DataFrame:
        """The cases whose overlap or score moved most."""
        columns = [*RESULT[:3], "id", "before", "after"]
        moved = pd.concat(self._moved or [pd.DataFrame(columns=columns)], ignore_index=True)
        size = (moved.after - moved.before).abs().astype(float)
        return moved.loc[size[size > _ROUNDING].nlargest(most).index, columns]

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
                continue
            if abs(after - before) < _ROUNDING:
                yield *result, before, after, Interval(0.0, 0.0, 0.0), SAME, None
                continue
            difference, change, count = Interval(after - before, np.nan, np.nan), UNTESTED, None
            if pair := self._paired(result):
                difference, by_trial = estimates.difference(_plain(result[3]), *pair[::-1])
                count, trials = pair[0].id.nunique(), pair[0].trial.nunique()
                if not np.isnan(difference.low):
                    change = CLEAR if _excludes_zero(difference, by_trial, trials) else NOISE
                self._note_cases(result, *pair)
            if abs(difference.value) < LEAST:
                change = SMALL
            yield *result, before, after, difference, change, count

    def _paired(self, result: tuple[str, ...]) -> tuple[pd.DataFrame, ...]:
        before, after = (report.cases_behind(result) for report in (self.base, self.other))
        ids = self._shared.get(result[1], [])
        for name in filter(after.__contains__, before):
            pair = estimates.paired(*(t[t.id.isin(ids)] for t in (before[name], after[name])))
            if len(pair[0]):
                return pair
        return ()

    def _note_cases(self, result: tuple[str, ...], *pair: pd.DataFrame) -> None:
        main = "dice" if result[0] == "outline" else "iou"
        if column := {main: main, "auc": "score"}.get(result[3]):
            before, after = (cases.groupby("id")[column].mean() for cases in pair)
            moved = pd.DataFrame({"before": before, "after": after}).reset_index()
            self._moved.append(moved.assign(**dict(zip(RESULT, result, strict=True))))


def _plain(metric: str) -> str:
    """Damaged masks have a table of their own, in which the metric is the usual one."""
    return metric.removesuffix("_damaged")


def _excludes_zero(by_patient: Interval, by_trial: Interval, trials: int) -> bool:
    return Rule(0, 0).verdict(by_patient, by_trial, trials) != "inconclusive"
