"""`lunglab.open_study`: a study's stored results, to read and never to change."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lunglab.report import tables
from lunglab.study.results.records import joined_cases, joined_metrics
from lunglab.study.running.work import Work
from lunglab.xray.films import Films
from lunglab.xray.inference.model import LungModel


class FinishedStudy:
    """Tables, maps and models are loaded when they are asked for."""

    def __init__(self, work: Work) -> None:
        self._store, study = work.store, work.study()
        self.name, self.settings = study.name, study.settings
        self._steps = [(trial, key) for _, trial, key in work.index()["steps"] if key in work.store]

    @property
    def results(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return joined_metrics(self._kept("metrics"))

    @property
    def tables(self) -> list[str]:
        """The names that `cases` takes."""
        return list(dict.fromkeys(name for _, cases in self._kept("cases") for name in cases))

    def cases(self, name: str) -> pd.DataFrame:
        """A per-case table, such as "segmentation", over all trials."""
        found = [(trial, cases[name]) for trial, cases in self._kept("cases") if name in cases]
        if not found:
            raise ValueError(f"The study has no table {name!r}. It has {', '.join(self.tables)}.")
        return joined_cases(found)

    @property
    def films(self) -> Films:
        """The films at the networks' size: `table`, `images` and `masks`."""
        return self._named("films", None, 1)

    def maps(self, method: str, trial: int = 1) -> np.ndarray:
        """A network's or an ensemble's probability of lung, from 0 to 1, for each of `films`."""
        return self._named("maps", method, trial) / np.float32(255)

    def network(self, name: str, trial: int = 1) -> Any:
        """A trained candidate as a torch module."""
        from lunglab.xray.paper.segmenters import load_segmenter

        weights = self._named("weights", name, trial)
        return load_segmenter(self.settings.segmenters.candidates[name], weights)

    def model(self, trial: int = 1) -> LungModel:
        """The trial's compact segmenter with its grader. One of phantoms refuses real films."""
        segmenter, grader = self._named("models", "improved", trial)
        return LungModel(segmenter, grader, synthetic=self.settings.data.phantoms > 0)

    def _kept(self, name: str) -> list[tuple[int, Any]]:
        found = ((trial, self._store.load(key, name)) for trial, key in self._steps)
        return [(trial, value) for trial, value in found if value is not None]

    def _named(self, kind: str, name: str | None, trial: int) -> Any:
        found = [value for number, value in self._kept(kind) if number == trial]
        if name is None and found:
            return found[0]
        named = {key: item for value in found for key, item in value.items()}
        if name not in named:
            known = ", ".join(named) or "none"
            raise ValueError(f"Trial {trial} has no {kind} {name or ''}. It has: {known}.")
        return named[name]

    def _repr_html_(self) -> str:
        rows = self.results.query("metric in ('iou', 'auc', 'dice')")
        rows = rows.query("method in ('selector', 'paper', 'improved')")
        table = rows.pivot_table("value", ["experiment", "dataset", "metric"], "method", sort=False)
        title = f"{'Synthetic study' if self.settings.data.phantoms else 'Study'} {self.name}"
        return tables.to_html(table, f"{title}. Per-case tables: {', '.join(self.tables)}.")


def open_study(work: str | Path) -> FinishedStudy:
    """Open the study that last ran in a work folder, to read its results.

    Args:
        work: The folder that `lunglab run --work` filled, by default `runs/STUDY`.

    Raises:
        ValueError: No study has run there.

    Example:
        >>> open_study("runs/demo").cases("segmentation").groupby("method").iou.mean()
    """
    return FinishedStudy(Work(Path(work)))
