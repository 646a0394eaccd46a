"""Reading what finished steps saved in a report. It needs no work folder and no data."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

RECORD, METRICS = "step.json", "metrics.csv"
COLUMNS = ["experiment", "dataset", "method", "metric", "trial", "value", "n"]
_TEXT = ("dataset", "id", "patient", "method", "experiment", "metric", "reason")


@dataclass(frozen=True)
class Results:
    steps: dict[tuple[str, int], Path]  # by chapter and trial: the folder of its files

    @classmethod
    def of_report(cls, out: Path, trials: int) -> Self:
        found = {
            (record.parent.name, trial): record.parent
            for trial in range(1, trials + 1)
            for record in sorted(out.glob(f"trial-{trial}/*/{RECORD}"))
        }
        return cls(found)

    def metrics(self) -> pd.DataFrame:
        """The rows of results.csv."""
        files = [folder / METRICS for folder in self.steps.values() if (folder / METRICS).exists()]
        rows = pd.concat(map(read_table, files)) if files else pd.DataFrame(columns=COLUMNS)
        return rows.drop_duplicates(COLUMNS[:5], keep="last")[COLUMNS].reset_index(drop=True)

    def cases(self, name: str) -> pd.DataFrame:
        """A per-case table over all trials."""
        files = [
            (trial, folder / "cases" / f"{name}.csv") for (_, trial), folder in self.steps.items()
        ]
        return joined_cases([(trial, read_table(file)) for trial, file in files if file.exists()])

    def records(self) -> pd.DataFrame:
        rows = [
            {"step": name, "trial": trial or ""} | read_record(folder)
            for (name, trial), folder in self.steps.items()
        ]
        return pd.DataFrame(
            rows, columns=["step", "trial", "seconds", "computing_seconds", "cores", "versions"]
        )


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
