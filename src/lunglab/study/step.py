"""A notebook's view of its study: settings, data, stored results and its page."""

import inspect
import json
import os
import platform
import shutil
import time
from collections.abc import Callable
from functools import reduce
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from lunglab import __version__
from lunglab.files import write_whole
from lunglab.report import tables
from lunglab.report.chapter import Page
from lunglab.runtime import cores
from lunglab.store import Store
from lunglab.study.results.records import METRICS, RECORD, Results
from lunglab.study.running.chapters import JOB, RECIPES, STUDY, SUMMARY, WORK
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

SCRATCH = Path("runs", "exploration")
_LIBRARIES = (
    "torch",
    "timm",
    "segmentation-models-pytorch",
    "onnxruntime",
    "numpy",
    "scikit-learn",
)


class Step:
    def __init__(
        self, plan: Plan, task: Task, store: Store, page: Page, reports: list[Path]
    ) -> None:
        self.plan, self.sets, self.page = plan, plan.sets, page
        self.trial, self.seed = task.trial, plan.study.settings.seed + task.trial
        self.settings = _visible_settings(plan, task)
        self._task, self._store, self._reports = task, store, reports
        self._kept: dict[str, Any] = {}
        self._metrics: dict[str, pd.DataFrame] = {}
        self._start, self._computing = time.perf_counter(), 0.0
        shutil.rmtree(page.folder / "cases", ignore_errors=True)

    def run(
        self, recipe: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        """Call a costly function, unless it has been called with these same values before."""
        ours = recipe.__module__.startswith("lunglab.") and recipe.__name__ in RECIPES
        edition = RECIPES[recipe.__name__] if ours else inspect.getsource(recipe)
        value, seconds = self._store.run(recipe, edition, *args, **kwargs)
        self._computing += seconds
        return value

    def keep(self, **values: Any) -> None:
        """Pass results on to later notebooks and to `lunglab.open_study`."""
        self._kept |= values

    def load(self, chapter: str, *names: str) -> Any:
        """What an earlier notebook of this trial kept: one value, or one for each name."""
        task = self.plan.task(chapter, self.trial)
        if task.key not in self._store:
            raise ValueError(
                f"There are no results of {task} for these settings. Run {task.chapter.name}.ipynb "
                f"first, with the same parameters, or `lunglab run {self.plan.study.name}`."
            )
        values = [self._store.load(task.key, name) for name in names]
        return values[0] if len(values) == 1 else values

    def record(self, name: str, cases: pd.DataFrame, metrics: pd.DataFrame | None = None) -> None:
        """Put a per-case table in the report, and rows of figures in its results.csv."""
        self._kept.setdefault("cases", {})[name] = cases
        write_whole(self.page.folder / "cases" / f"{name}.csv", tables.to_csv(cases))
        if metrics is not None:
            self._metrics[name] = metrics

    def results(self) -> Results:
        """The saved tables of every finished step of the study."""
        return Results.gather(self.plan, self._reports)

    def finish(self) -> None:
        """Save what was kept and recorded. The last cell of each notebook calls this."""
        if self._metrics:
            rows = pd.concat(self._metrics.values(), ignore_index=True).assign(trial=self.trial)
            write_whole(self.page.folder / METRICS, tables.to_csv(rows))
            self.keep(metrics=rows)
        self._store.save(self._task.key, self._kept)
        record = {
            "key": self._task.key,
            "seconds": round(time.perf_counter() - self._start, 1),
            "computing_seconds": round(self._computing, 1),
            "cores": cores(),
            "versions": {"lunglab": __version__, "python": platform.python_version()}
            | {name: version(name) for name in _LIBRARIES},
        }
        write_whole(self.page.folder / RECORD, json.dumps(record, indent=1))


def open_step(
    chapter: str, trial: int = 1, changes: dict[str, Any] | None = None, work: str | None = None
) -> Step:
    """Open a notebook's step: the one that `lunglab run` is executing, or else one to explore.

    Exploring reads the study in `work` and writes only to runs/exploration. Without `work` it
    takes the study that `lunglab lab` opened, or else the demo. `changes` maps dotted settings
    to other values.
    """
    if JOB in os.environ:
        return _in_run(chapter, trial, json.loads(Path(os.environ[JOB]).read_bytes()))
    name = os.environ.get(STUDY, "demo")
    given = work or os.environ.get(WORK)
    nearby = (Work(Path(parent, "runs", Path(name).stem)) for parent in (".", ".."))
    source = Work(Path(given)) if given else next((w for w in nearby if w.has_study()), None)
    study = (source.study() if source else Study.load(name)).changed(changes or {})
    scratch = Work(SCRATCH)
    same_phantoms = source and source.study().settings.data == study.settings.data
    plan = Plan(study, find_sets(study, source.path if source and same_phantoms else scratch.path))
    task = plan.task(chapter, trial)
    store = Store(scratch.store.root, beneath=source.store.root if source else None)
    reports = [Path(source.index()["out"]), source.path / "steps"] if source else []
    return Step(
        plan, task, store, Page(scratch.step_folder(task)), [*reports, scratch.path / "steps"]
    )


def _in_run(chapter: str, trial: int, job: dict) -> Step:
    study, work = Study.from_json(job["study"]), Work(Path(job["work"]))
    plan = Plan(study, find_sets(study, work.path))
    task = Task(SUMMARY, 0, job["key"]) if chapter == SUMMARY.name else plan.task(chapter, trial)
    if task.chapter.name != job["chapter"]:
        raise ValueError(
            f'This notebook must open its own step: open_step("{job["chapter"]}", trial).'
        )
    if task.key != job["key"]:
        raise ValueError("The data changed while the study was running. Run it again.")
    page = Page(work.step_folder(task), images=job["images"], interactive=False)
    return Step(plan, task, work.store, page, [Path(job["out"])])


def _visible_settings(plan: Plan, task: Task) -> Any:
    """Only the settings in the step's key, so that no other can make its results stale."""
    settings, visible = plan.study.settings, SimpleNamespace()
    if task.chapter is SUMMARY:
        return settings
    for key in {key for step in [task, *plan.earlier(task)] for key in step.chapter.reads}:
        section, _, name = key.partition(".")
        if not name:
            setattr(visible, section, getattr(settings, section))
        elif isinstance(
            group := vars(visible).setdefault(section, SimpleNamespace()), SimpleNamespace
        ):
            setattr(group, name, reduce(getattr, [section, name], settings))
    return visible
