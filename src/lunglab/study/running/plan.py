"""The steps of a study, each under a key made of everything that its results depend on."""

import difflib
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lunglab.datasets.dataset import Dataset
from lunglab.files import file_digest
from lunglab.schedule import Options
from lunglab.store import key_of
from lunglab.store.source import PACKAGE, code_digests
from lunglab.study.running.chapters import ADAPT, CHAPTERS, SUMMARY, Chapter
from lunglab.study.running.notebooks import Notebook
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import flatten
from lunglab.study.settings.sets import Sets

# What a step's results depend on, as digests or values by name: `settings`, `data`, `code`, and
# the keys of the steps that it comes `after`. Reports record them, so a change can be named.
Inputs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Task:
    """One notebook in one trial. Notebooks that stand outside the trials have trial 0."""

    chapter: Chapter
    trial: int

    @property
    def folder(self) -> str:
        """Where its tables and figures go in the report."""
        return f"trial-{self.trial}/{self.chapter.name}" if self.trial else self.chapter.name

    @property
    def page(self) -> str:
        return "index.html" if self.chapter is SUMMARY else f"{self.folder}.html"

    def __str__(self) -> str:
        return f"{self.chapter.name}, trial {self.trial}" if self.trial else self.chapter.name


class Plan:
    def __init__(self, study: Study, sets: Sets) -> None:
        self.study, self.sets = study, sets
        self.keys: dict[Task, str] = {}  # as far as they have been asked for, or were given
        self.kept: set[Task] = set()  # they have the key of results from other code
        self.notebook: Callable[[Chapter], Notebook] = cache(lambda c: Notebook(c.path))
        self._inputs: dict[Chapter, Inputs] = {}
        ours = {chapter.name: chapter for chapter in (*CHAPTERS, ADAPT)}
        wanted = {_named(name, ours).name for name in study.settings.chapters}
        for name in reversed(ours):
            wanted |= self.notebook(ours[name]).needs if name in wanted else set()
        chosen = [chapter for name, chapter in ours.items() if name in wanted] or CHAPTERS
        theirs = [Chapter.of_user(Path(path)) for path in study.settings.notebooks]
        names = [name.casefold() for name in (*ours, SUMMARY.name, *(c.name for c in theirs))]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"Two notebooks are named {min(twice)}. Rename yours.")
        for chapter in theirs:
            if not self.notebook(chapter).takes_parameters:
                raise ValueError(
                    f"{chapter.path.name} has no cell with the tag `parameters`. Put `trial = 1` "
                    "in a cell of its own, and add that tag in JupyterLab's property inspector."
                )
        possible = [c for c in chosen if not c.needs or any(getattr(sets, r) for r in c.needs)]
        self.chapters = {chapter.name: chapter for chapter in (*possible, *theirs, SUMMARY)}

    @cached_property
    def tasks(self) -> list[Task]:
        """Every step but the summary, in the order in which to run them."""
        chapters = [chapter for chapter in self.chapters.values() if chapter is not SUMMARY]
        return [Task(chapter, 0) for chapter in chapters if not chapter.per_trial] + [
            Task(chapter, trial)
            for trial in range(1, self.study.settings.trials + 1)
            for chapter in chapters
            if chapter.per_trial and trial <= self._last_trial(chapter)
        ]

    def task(self, name: str, trial: int = 0) -> Task:
        """A chapter's step in this trial; or its last, if it runs in fewer trials."""
        chapter = self.chapter(name)
        return Task(chapter, min(trial, max(1, self._last_trial(chapter))) * chapter.per_trial)

    def chapter(self, name: str) -> Chapter:
        """By its name, its number, or its name without the number."""
        if name in self.chapters:
            return self.chapters[name]
        chapter = _named(name, {chapter.name: chapter for chapter in CHAPTERS} | self.chapters)
        if chapter.name not in self.chapters:
            raise ValueError(f"{name} cannot run: the study lacks the data that it needs.")
        return chapter

    def admit(self, name: str) -> Chapter:
        """The chapter of a notebook that is being explored, which the study need not list."""
        name = name.removesuffix(".ipynb")
        if name not in self.chapters and name not in (chapter.name for chapter in CHAPTERS):
            new = ADAPT if name == ADAPT.name else Chapter.of_user(Path(f"{name}.ipynb"))
            self.chapters[name] = new
            self._inputs[new] = {"settings": flatten(self.study.settings.shareable())}
        return self.chapter(name)

    def earlier(self, task: Task) -> list[Task]:
        """The steps whose results it loads: all before it, where its code does not tell."""
        if task.chapter is SUMMARY:
            return []
        names = list(self.chapters)
        before = [name for name in names[: names.index(task.chapter.name)] if name != SUMMARY.name]
        loads = self.notebook(task.chapter).loads if task.chapter.path.exists() else [None]
        if not task.chapter.own:
            before = [name for name in before if name in loads]
        elif None not in loads and not self.notebook(task.chapter).passes_on("step"):
            wanted = [self.chapter(name).name for name in loads if name and self._knows(name)]
            before = [name for name in before if name in wanted]
        return [self.task(name, task.trial) for name in before]

    def sections(self, chapter: Chapter) -> list[str]:
        """The groups of settings that a notebook may read. It is shown no others."""
        groups = [n for n, v in self.study.settings if isinstance(v, Options) and n != "data"]
        return [
            n for n in groups if chapter.own or n in self.notebook(chapter).attributes("settings")
        ]

    def key(self, task: Task) -> str:
        if task not in self.keys:
            self.keys[task] = key_of(task.folder, self.inputs(task))
        return self.keys[task]

    def keep(self, task: Task, key: str) -> None:
        """Let results that were computed by other code stand for this step."""
        self.keys[task] = key
        self.kept.add(task)

    def summarise(self, records: dict[Task, dict]) -> None:
        """Key the summary, which shows every setting and the steps with these records."""
        settings, study = self.study.settings.shareable(), {"name": self.study.name}
        shown = ("key", "kept", "seconds")
        self._inputs[SUMMARY] = {
            "settings": study | flatten(settings) | {"not found": self.sets.absent},
            "data": {dataset.name: dataset.fingerprint for _, dataset in self.sets.roles()},
            "code": {SUMMARY.name: self.look(SUMMARY)},
            "after": {
                str(task): key_of([record[name] for name in shown], task in self.kept)
                for task, record in records.items()
            },
        }
        self.keys.pop(Task(SUMMARY, 0), None)

    def inputs(self, task: Task) -> Inputs:
        if task.chapter not in self._inputs:
            self._inputs[task.chapter] = self._chapter_inputs(task.chapter)
        after = {step.chapter.name: self.key(step) for step in self.earlier(task)}
        return {"after": after} | self._inputs[task.chapter]

    def data(self, chapter: Chapter) -> dict[str, str]:
        """A fingerprint of each set that a notebook reads."""
        notebook, roles = self.notebook(chapter), {field.name for field in fields(Sets)}
        if not chapter.own and not notebook.passes_on("sets"):
            roles = notebook.attributes("sets")
        found = {}
        for role in sorted(roles):
            entry = getattr(self.sets, role)
            for item in entry if isinstance(entry, list) else [entry]:
                if isinstance(item, Dataset):
                    found[f"{item.name} as {role}"] = item.fingerprint
                elif isinstance(item, str):
                    found[item] = role
        return found | {"the list of sets": key_of(list(found))}

    def look(self, chapter: Chapter) -> str:
        """A digest of all that shapes a chapter's page and changes none of its results."""
        return key_of(self.notebook(chapter).look, self._page_style)

    def _chapter_inputs(self, chapter: Chapter) -> Inputs:
        settings, sections = self.study.settings, self.sections(chapter)
        values = flatten({name: settings.shareable()[name] for name in sections})
        classes: list[type] = [Dataset, *(type(getattr(settings, name)) for name in sections)]
        methods = code_digests(f"{kind.__module__}.{kind.__name__}" for kind in classes)
        code = self.notebook(chapter).computing_code
        return {
            "settings": dict(sorted(values.items()))
            | ({"seed": settings.seed} if self._is_seeded(chapter) else {})
            | (
                {"order of candidates": list(settings.segmenters.chosen)}
                if "segmenters" in sections
                else {}
            ),
            "data": self.data(chapter),
            "code": {
                name: key_of(code.get(name), methods.get(name)) for name in sorted(code | methods)
            },
        }

    def _knows(self, name: str) -> bool:
        with suppress(ValueError):  # the notebook will say so when it runs
            return bool(self.chapter(name))
        return False

    def _is_seeded(self, chapter: Chapter) -> bool:
        return bool(chapter.own) or "seed" in self.notebook(chapter).attributes("step")

    def _last_trial(self, chapter: Chapter) -> int:
        """A method with no randomness gives the same figures every time, so it runs once."""
        if chapter.ours:
            return self.study.settings.our_trials
        return sys.maxsize if self._is_seeded(chapter) or self.notebook(chapter).loads else 1

    @cached_property
    def _page_style(self) -> list:
        files = sorted(file for file in (PACKAGE / "report").rglob("*.*") if file.suffix != ".pyc")
        modules = [f"lunglab.report.{file.stem}" for file in files if file.suffix == ".py"]
        others = [file_digest(file) for file in files if file.suffix != ".py"]
        return [code_digests([*modules, "lunglab.study.results.pages"]), others]


def _named(name: str, chapters: dict[str, Chapter]) -> Chapter:
    wanted = name.removesuffix(".ipynb").lower()
    whole = [chapter for full, chapter in chapters.items() if wanted == full.lower()]
    partly = [c for full, c in chapters.items() if wanted.zfill(2) in full.lower().split("_", 1)]
    if whole or partly:
        return (whole or partly)[0]
    [nearest] = difflib.get_close_matches(wanted, chapters, 1, 0)
    raise ValueError(f"The study has no notebook {name}. Did you mean {nearest}?")
