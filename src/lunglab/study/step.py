"""A notebook's view of its study: settings, data, stored results and its page."""

import json
import os
import platform
import shutil
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from lunglab import __version__
from lunglab.files import write_whole
from lunglab.report import tables
from lunglab.report.chapter import Page
from lunglab.runtime import cores
from lunglab.store import key_of
from lunglab.store.reads import since_start
from lunglab.study.results.records import METRICS, PROCESSOR, RECORD, Results
from lunglab.study.running.agenda import READS, differences
from lunglab.study.running.chapters import JOB, SUMMARY
from lunglab.study.running.exploring import Exploration, require_current_code
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_LIBRARIES = "torch", "timm", "segmentation-models-pytorch", "onnxruntime", "numpy", "scikit-learn"
_FORMAT_1_NAMES = {"probabilities": "chances"}


class Step:
    """One notebook in one trial, as `open_step` gives it.

    Attributes:
        settings: The study's settings, such as `settings.selector.threshold`.
        sets: Its data sets by role, such as `sets.train`.
        page: Shows sentences, tables, charts and galleries, and saves them for the report.
        trial: Counts from 1.
        seed: The trial's seed, from which all of the notebook's randomness should come.
    """

    def __init__(
        self, plan: Plan, task: Task, work: Work, job: dict, lab: Exploration | None = None
    ) -> None:
        self.plan, self.sets, settings = plan, plan.sets, plan.study.settings
        self.trial, self.seed = task.trial, settings.seed + task.trial
        # Only the settings in the step's key, so that no other can make its results stale.
        visible = {name: getattr(settings, name) for name in plan.sections(task.chapter)}
        self.settings: Any = settings if task.chapter is SUMMARY else SimpleNamespace(**visible)
        self._key = plan.key(task)
        folder = work.step_folder(task, self._key)
        self.page = Page(folder, images=job.get("images", True), interactive=bool(lab))
        self._task, self._work, self._job, self._lab = task, work, job, lab
        self._kept: dict[str, Any] = {}
        self._loaded: dict[str, dict[str, str]] = {}
        self._metrics: dict[str, pd.DataFrame] = {}
        if settings.device != "auto":
            os.environ["LUNGLAB_DEVICE"] = settings.device

    def run(
        self,
        function: Callable[Arguments, Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """Call a costly function, unless its result is stored.

        A stored result is used only if the arguments, the code that the function reaches, and the
        values and files that it reads are all as they were. It may return numbers, text, bytes,
        arrays and pandas tables, and lists, tuples, sets and dictionaries of these. They come back
        exactly, and anything else is a ValueError.

        Example:
            >>> areas = step.run(lambda masks: masks.sum(axis=(1, 2)), films.masks)
        """
        if self._lab:
            require_current_code()
        # A notebook that the lab runs unasked may only replay the study that lies beneath.
        force, may_compute = self._job.get("force", False), not self._job.get("beneath")
        return self._work.store.run(function, args, kwargs, force, may_compute)

    def keep(self, **values: Any) -> None:
        """Pass results on to later notebooks and to `lunglab.open_study`, under these names."""
        self._kept |= values

    def has(self, chapter: str) -> bool:
        """Whether the study has this notebook, given by its full name. It may lack the data."""
        return chapter in self.plan.chapters

    def load(self, chapter: str, *names: str) -> Any:
        """What an earlier notebook kept in this trial: one value, or a list with one for each name.

        A notebook that runs in fewer trials gives the results of its last.

        Example:
            >>> films, maps = step.load("02_segmenters", "films", "maps")
        """
        task, store = self.plan.task(chapter, self.trial), self._work.store
        if self._lab:
            self._lab.provide(task)
        elif task not in self.plan.earlier(self._task):
            raise ValueError(f"{chapter} does not come before this notebook, so it cannot load it.")
        parts, values = store.parts(key := self.plan.key(task)), []
        for name in names:
            part = name if name in parts else _FORMAT_1_NAMES.get(name, name)
            if part not in parts:
                raise ValueError(f"{chapter} kept no {name!r}. It kept: {', '.join(parts)}.")
            self._loaded.setdefault(task.chapter.name, {})[part] = parts[part]
            values.append(store.load(key, part))
        return values[0] if len(values) == 1 else values

    def record(self, name: str, cases: pd.DataFrame, metrics: pd.DataFrame | None = None) -> None:
        """Put a table with a row for each case in the report, as `cases/NAME.csv`.

        Args:
            cases: With the columns `dataset`, `id`, `patient` and, if there are several, `method`.
            metrics: Rows for `results.csv`, with the columns `experiment`, `dataset`, `method`,
                `metric`, `value` and `n`.
        """
        self._kept.setdefault("cases", {})[name] = cases.copy()
        if metrics is not None:
            self._metrics[name] = metrics

    def results(self) -> Results:
        """The saved tables of the study's finished steps; in a chapter, of those before it."""
        if self._lab:
            found = {task: saved.folder for task, saved in self._lab.finished().items()}
        else:
            found = {self.plan.task(*step): Path(folder) for *step, folder in self._job["finished"]}
        return Results({(task.chapter.name, task.trial): folder for task, folder in found.items()})

    def finish(self) -> None:
        """Save what was kept and recorded. The last cell of each notebook calls this."""
        folder, store = self.page.folder, self._work.store
        for name in RECORD, METRICS:  # of an earlier run of the cells
            (folder / name).unlink(missing_ok=True)
        shutil.rmtree(folder / "cases", ignore_errors=True)
        for name, cases in self._kept.get("cases", {}).items():
            write_whole(folder / "cases" / f"{name}.csv", tables.to_csv(cases))
        if self._metrics:
            rows = pd.concat(self._metrics.values(), ignore_index=True).assign(trial=self.trial)
            write_whole(folder / METRICS, tables.to_csv(rows))
            self.keep(metrics=rows)
        files = since_start().digests([self._work.path]) if self._job.get("own") else {}
        store.save(self._key, self._kept | ({READS: files} if files else {}))
        record = {
            "key": self._key,
            "computing_seconds": round(sum(store.seconds.values()), 1),
            "cores": cores(),
            "device": ", ".join(sorted(store.gpus)) or PROCESSOR,
            "versions": {"lunglab": __version__, "python": platform.python_version()}
            | {name: _version(name) for name in _LIBRARIES},
            "kept": store.parts(self._key),
            "loaded": self._loaded,
            "reads_files": bool(files),
        }
        write_whole(folder / RECORD, json.dumps(record, indent=1))

    @property
    def fingerprint(self) -> str:
        """Stands for the step in the key of a function that reads it."""
        store, keys = self._work.store, map(self.plan.key, self.plan.earlier(self._task))
        earlier = [store.parts(key) for key in keys if key in store]
        return key_of(self.settings, self.sets, self.seed, earlier)


def open_step(
    chapter: str, trial: int = 1, changes: dict[str, Any] | None = None, work: str | None = None
) -> Step:
    """Open a notebook's step: the one that `lunglab run` is executing, or else one to explore.

    Exploring reads a study and never changes it: what is computed goes to `runs/exploration`,
    where later notebooks find it.

    Args:
        chapter: The notebook's file name, without `.ipynb`.
        trial: Counts from 1. Each trial has another seed.
        changes: Other values for settings, by their dotted keys. None changes nothing.
        work: The work folder of the study to explore. By default it is the one that `lunglab lab`
            opened, or else `runs/demo`. With no study at all, the demo's steps run as needed.

    Example:
        >>> step = open_step("04_ensemble", 1, {"selector.threshold": 0.7}, "runs/demo")
    """
    if JOB in os.environ:
        return _in_run(chapter, json.loads(Path(os.environ[JOB]).read_bytes()))
    require_current_code()
    given = {key: value for key, value in (changes or {}).items() if value is not None}
    lab = Exploration(chapter, trial, given, work)
    return Step(lab.plan, lab.task, lab.work, {}, lab)


def _version(library: str) -> str:
    """Blank for one that is installed under another name, as onnxruntime-gpu is."""
    return next((found.version for found in distributions(name=library)), "")


def _in_run(chapter: str, job: dict) -> Step:
    beneath = Work(Path(job["beneath"])) if job["beneath"] else None
    study, work = Study.from_json(job["study"]), Work(Path(job["work"]), beneath)
    read_before = set(since_start().read) if job["own"] else None
    plan = Plan(study, find_sets(study, (beneath or work).path, work.path))
    plan.keys |= {Task(plan.chapters[n], t): key for n, t, key in job["keys"] if n in plan.chapters}
    task = Task(plan.chapters[job["chapter"]], job["trial"])
    if chapter.removesuffix(".ipynb") != task.chapter.name:
        raise ValueError(f'It must open its own step: open_step("{task.chapter.name}", trial).')
    if task.chapter is not SUMMARY and (found := [*differences(job["inputs"], plan.inputs(task))]):
        raise ValueError(f"While the study was running, {found[0]}. Run it again.")
    if read_before is not None:  # the data sets are in the key already
        since_start().read = read_before
    return Step(plan, task, work, job)
