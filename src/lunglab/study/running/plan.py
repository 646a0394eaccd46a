"""The steps of a study, each under a key made of everything that its results depend on."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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
from lunglab.study.settings.loading import Study, nearest
from lunglab.study.settings.sets import Sets

# What a step's results depend on, as digests or values by name: `settings`, `data`, `code`, and
# the keys of the steps that it comes `after`. Reports record them, so a change can be named.
Inputs = dict[str, dict[str, Any]]
_OURS = {chapter.name: chapter for chapter in (*CHAPTERS, ADAPT)}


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


SUMMARY_STEP = Task(SUMMARY, 0)


class Plan:
    def __init__(self, study: Study, sets: Sets) -> None:
        self.study, self.sets = study, sets
        self.keys: dict[Task, str] = {}  # as far as they have been asked for, or were given
        self.kept: set[Task] = set()  # they have the key of results from other code
        self.notebook: Callable[[Chapter], Notebook] = cache(lambda c: Notebook(c.path))
        self._inputs: dict[Chapter, Inputs] = {}
        wanted = {_full_name(name, _OURS) for name in study.settings.chapters}
        for name in reversed(_OURS):
            wanted |= self.notebook(_OURS[name]).needs if name in wanted else set()
        chosen = [chapter for name, chapter in _OURS.items() if name in wanted] or CHAPTERS
        theirs = [Chapter.of_user(Path(path)) for path in study.settings.notebooks]
        names = [name.casefold() for name in (*_OURS, SUMMARY.name, *(c.name for c in theirs))]
        for chapter in theirs:
            if names.count(chapter.name.casefold()) > 1:
                raise ValueError(f"Two notebooks are named {chapter.name}. Rename yours.")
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
        return [
            Task(chapter, trial)
            for trial in range(self.study.settings.trials + 1)
            for chapter in self.chapters.values()
            if chapter is not SUMMARY and trial in self._trials(chapter)
        ]

    def task(self, name: str, trial: int = 0) -> Task:
        """A chapter's step in this trial; or its last, if it runs in fewer trials."""
        trials = self._trials(chapter := self.chapter(name))
        return Task(chapter, min(trial, max(trials.start, trials.stop - 1)))

    def chapter(self, name: str) -> Chapter:
        """By its name, its number, or its name without the number."""
        if (full := _full_name(name, _OURS | self.chapters)) not in self.chapters:
            raise ValueError(f"{name} cannot run: the study leaves it out, or lacks its data.")
        return self.chapters[full]

    def admit(self, name: str) -> Chapter:
        """The chapter of a notebook that is being explored, which the study need not list."""
        name = name.removesuffix(".ipynb")
        if name not in self.chapters and name not in (chapter.name for chapter in CHAPTERS):
            self.chapters[name] = new = _OURS.get(name) or Chapter.of_user(Path(f"{name}.ipynb"))
            self._inputs[new] = {"settings": self.study.settings.dotted()}
        return self.chapter(name)

    def earlier(self, task: Task) -> list[Task]:
        """The steps whose results it loads: all before it, where its code does not tell."""
        chapter, names = task.chapter, list(self.chapters)
        before = [name for name in names[: names.index(chapter.name)] if name != SUMMARY.name]
        if not chapter.own or (chapter.path.exists() and self.notebook(chapter).names_its_loads):
            loads = self.notebook(chapter).loads
            before = [name for name in before if any(_is_called(name, load) for load in loads)]
        return [self.task(name, task.trial) for name in before]

    def sections(self, chapter: Chapter) -> list[str]:
        """The groups of settings that a notebook may read. It is shown no others."""
        groups = [n for n, v in self.study.settings if isinstance(v, Options) and n != "data"]
        return [n for n in groups if self._reads(chapter, "settings", n)]

    def key(self, task: Task) -> str:
        if task not in self.keys:
            self.keys[task] = key_of(task.folder, self.inputs(task))
        return self.keys[task]

    def summarise(self, records: dict[Task, dict]) -> None:
        """Key the summary, which shows every setting and the steps with these records."""
        about = {"name": self.study.name, "not found": self.sets.absent}
        shown = "key", "kept", "computing_seconds"  # which a redrawn page leaves as they are
        self._inputs[SUMMARY] = {
            "settings": about | self.study.settings.dotted(),
            "data": {dataset.name: dataset.fingerprint for _, dataset in self.sets.roles()},
            "code": {SUMMARY.name: self.look(SUMMARY)},
            "after": {
                str(task): key_of([record[name] for name in shown], task in self.kept)
                for task, record in records.items()
            },
        }
        self.keys.pop(SUMMARY_STEP, None)

    def inputs(self, task: Task) -> Inputs:
        if task.chapter not in self._inputs:
            self._inputs[task.chapter] = self._chapter_inputs(task.chapter)
        after = {step.chapter.name: self.key(step) for step in self.earlier(task)}
        return {"after": after} | self._inputs[task.chapter]

    def look(self, chapter: Chapter) -> str:
        """A digest of all that shapes a chapter's page and changes none of its results."""
        return key_of(self.notebook(chapter).look, self._page_style)

    def _chapter_inputs(self, chapter: Chapter) -> Inputs:
        settings, sections = self.study.settings, self.sections(chapter)
        values = {k: v for k, v in sorted(settings.dotted().items()) if k.split(".")[0] in sections}
        if self._reads(chapter, "step", "seed"):
            values["seed"] = settings.seed
        if "segmenters" in sections:
            values["order of candidates"] = list(settings.segmenters.chosen)
        classes: list[type] = [Dataset, *(type(getattr(settings, name)) for name in sections)]
        methods = code_digests(f"{kind.__module__}.{kind.__name__}" for kind in classes)
        cells = self.notebook(chapter).computing_code
        code = {n: key_of(cells.get(n), methods.get(n)) for n in sorted(cells | methods)}
        return {"settings": values, "data": self._data(chapter), "code": code}

    def _data(self, chapter: Chapter) -> dict[str, str]:
        """A fingerprint of each set that a notebook reads."""
        notebook = self.notebook(chapter)
        reads_all = chapter.own or notebook.passes_on("sets")
        roles = sorted(vars(self.sets) if reads_all else notebook.attributes("sets"))
        found = dict.fromkeys(self.sets.absent, "absent") if "absent" in roles else {}
        found |= {f"{d.name} as {role}": d.fingerprint for role, d in self.sets.roles(roles)}
        return found | {"the list of sets": key_of(list(found))}

    def _reads(self, chapter: Chapter, owner: str, attribute: str) -> bool:
        return bool(chapter.own) or attribute in self.notebook(chapter).attributes(owner)

    def _trials(self, chapter: Chapter) -> range:
        """A method with no randomness gives the same figures every time, so it runs once."""
        if not chapter.per_trial:
            return range(1)
        if chapter.ours:
            return range(1, self.study.settings.our_trials + 1)
        varies = self._reads(chapter, "step", "seed") or self.notebook(chapter).loads
        return range(1, sys.maxsize if varies else 2)

    @cached_property
    def _page_style(self) -> list:
        files = sorted(file for file in (PACKAGE / "report").rglob("*.*") if file.suffix != ".pyc")
        modules = [f"lunglab.report.{file.stem}" for file in files if file.suffix == ".py"]
        others = [file_digest(file) for file in files if file.suffix != ".py"]
        return [code_digests([*modules, "lunglab.study.results.pages"]), others]


def _is_called(full: str, name: str) -> bool:
    wanted = name.removesuffix(".ipynb").lower()
    return wanted == full.lower() or wanted.zfill(2) in full.lower().split("_", 1)


def _full_name(name: str, known: Iterable[str]) -> str:
    """A whole name wins over a part of another."""
    if found := [full for full in known if _is_called(full, name)]:
        return min(found, key=len)
    raise ValueError(f"The study has no notebook {name}. Did you mean {nearest(name, known)}?")
