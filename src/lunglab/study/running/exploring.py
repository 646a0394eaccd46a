"""A study as a notebook sees it outside `lunglab run`: in the lab, or under plain papermill.

What the user computes there goes to a scratch folder, and counts before the study's own results.
"""

import os
import sys
from pathlib import Path
from typing import Any

from lunglab.store.source import reread
from lunglab.study.running.agenda import REDRAW, RunOptions
from lunglab.study.running.chapters import LAB, STUDY, WORK
from lunglab.study.running.dispatch import run_steps, say
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import Saved
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets

_imported: dict[str, tuple[Any, float]] = {}


class Exploration:
    def __init__(self, chapter: str, trial: int, changes: dict[str, Any], work: str | None) -> None:
        name, given = os.environ.get(STUDY, "demo"), work or os.environ.get(WORK)
        nearby = (Work(Path(parent, "runs", Path(name).stem)) for parent in (".", ".."))
        source = Work(Path(given)) if given else next((w for w in nearby if w.has_study()), None)
        copies = Path(os.environ.get(LAB, ".")).absolute()
        self.work = Work(copies / "runs/exploration", source)
        self._options = RunOptions(copies=copies)
        self._index = source.index() if source else {"steps": []}
        original = source.study() if source else Study.load(name)
        study = original.changed(changes)
        is_unchanged = study == original.changed({})
        study = study.changed({"our_trials": max(trial, study.settings.our_trials), "chapters": []})
        self.plan = Plan(study, find_sets(study, (source or self.work).path, self.work.path))
        self.task = Task(own := self.plan.admit(chapter), trial * own.per_trial)
        for name, number, key in self._index["steps"] if is_unchanged else []:
            if name in self.plan.chapters:
                task = Task(self.plan.chapters[name], number)
                # Format 1 has no keys of code, and a study may have been told to keep its results.
                if self._index["format"] == 1 or task.folder in self._index["kept"]:
                    self.plan.keys[task] = key

    def finished(self) -> dict[Task, Saved]:
        """Each step whose results hold, given those before it."""
        return {task: saved for task in self.plan.tasks if (saved := self._saved(task))}

    def provide(self, task: Task) -> None:
        """Make sure that the store has a step's results, and that they hold.

        Without a study, they are computed. With one, a notebook is run for the user only if all
        its costly results are stored, because training on real data can take an hour.
        """
        due, study, has_study = self._missing(task), self.plan.study.name, bool(self.work.beneath)
        if due and not has_study:
            say(
                f"No study has run here, so {', '.join(step.chapter.name for step in due)} of "
                f"`{study}` will run first. `lunglab run {study}` runs all, and makes a report."
            )
        for step in due:
            try:
                run_steps(self.plan, self.work, self._options, {step: REDRAW * has_study}, {})
            except ChildProcessError as error:
                if not has_study:
                    raise
                raise ValueError(
                    f"There are no results of {step} for these settings, this code and the "
                    f"results before it. Run {step.chapter.path.name} first, with the same "
                    f"parameters, or `lunglab run {study}`."
                ) from error

    def _missing(self, task: Task) -> list[Task]:
        """The steps to run for this one's results, in order."""
        if self._saved(task) and self.work.store.intact(self.plan.key(task)):
            return []
        before = (step for earlier in self.plan.earlier(task) for step in self._missing(earlier))
        return list(dict.fromkeys([*before, task]))

    def _saved(self, task: Task) -> Saved | None:
        key, source = self.plan.key(task), self.work.beneath
        folders = [work.step_folder(task, key) for work in (self.work, source) if work]
        folders += [Path(self._index["out"], task.folder)] if source else []
        saved = next((saved for saved in map(Saved, folders) if saved.key == key), None)
        for name in saved.record.get("loaded", {}) if saved else []:
            earlier = name in self.plan.chapters and self._saved(self.plan.task(name, task.trial))
            if not earlier or saved.differs_from_loaded(name, earlier):  # type: ignore[union-attr]
                return None
        return saved


def require_current_code() -> None:
    """Keys are made from lunglab's source, so the code in memory must be the code on disk."""
    reread()
    for name, module in list(sys.modules.items()):
        if name.startswith("lunglab.") and (file := getattr(module, "__file__", None)):
            now = module.__spec__, os.path.getmtime(file)
            spec, written = _imported.get(name, now)
            if spec is now[0] and written != now[1]:  # a reload gives a new spec
                raise ValueError(f"{name} has changed since it was imported. Restart the kernel.")
            _imported[name] = now
