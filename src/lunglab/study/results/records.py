"""Reading what finished steps saved in a report. It needs no work folder and no data."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

RECORD, METRICS = "step.json", "metrics.csv"
PROCESSOR = "processor"  # a record's `device`, unless that is the name of a GPU
COLUMNS = ["experiment", "dataset", "method", "metric", "trial", "value", "n"]
_TEXT = ("dataset", "id", "patient", "method", "experiment", "metric", "reason")


@dataclass(frozen=True)
class Results:
    steps: dict[tuple[str, int], Path]  # by chapter and trial: the folder of its files

    @classmethod
    def of_report(cls, out: Path, trials: int) -> Self:
        found = ((n, sorted(out.glob(f"trial-{n}/*/{RECORD}"))) for n in range(1, trials + 1))
        return cls({(file.parent.name, n): file.parent for n, files in found for file in files})

    def metrics(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return joined_metrics(self._tables(METRICS))

    def cases(self, name: str) -> pd.DataFrame:
        """A per-case table over all trials."""
        return joined_cases(self._tables(f"cases/{name}.csv"))

    def records(self) -> pd.DataFrame:
        """What each step's computations took, and on what they ran."""
        rows = [read_record(at) | {"step": n, "trial": t} for (n, t), at in self.steps.items()]
        columns = ["step", "trial", "computing_seconds", "device", "cores", "versions"]
        return pd.DataFrame(rows, columns=columns).replace({"trial": {0: ""}})

    def _tables(self, name: str) -> list[tuple[int, pd.DataFrame]]:
        files = ((trial, folder / name) for (_, trial), folder in self.steps.items())
        return [(trial, read_table(file)) for trial, file in files if file.exists()]


def joined_metrics(tables: list[tuple[int, pd.DataFrame]]) -> pd.DataFrame:
    """Steps' rows for results.csv as one table. Of two for the same result, the later counts."""
    rows = pd.concat([table for _, table in tables] or [pd.DataFrame(columns=COLUMNS)])
    return rows.drop_duplicates(COLUMNS[:5], keep="last")[COLUMNS].reset_index(drop=True)


def joined_cases(tables: list[tuple[int, pd.DataFrame]]) -> pd.DataFrame:
    """Steps' per-case tables, each with its trial, as one. Of two steps in a trial that score
    the same method on the same set, the later counts."""
    parts: dict[tuple, pd.DataFrame] = {}
    for trial, table in tables:
        by = [column for column in ("dataset", "method") if column in table]
        groups = table.groupby(by, sort=False, dropna=False) if by else [((), table)]
        parts |= {(trial, key): group.assign(trial=trial) for key, group in groups}
    empty = pd.DataFrame(columns=["dataset", "id", "patient", "method", "trial"])
    return pd.concat(parts.values(), ignore_index=True) if parts else empty


def read_record(folder: Path) -> dict:
    """A step's record; empty if it is missing or damaged."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, converters=dict.fromkeys(_TEXT, str))
