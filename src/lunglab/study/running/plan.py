"""The steps of a study, each under a key made of everything that its results depend on."""

import difflib
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

from lunglab.store import key_of
from lunglab.study.running.chapters import ALL_SETS, DATA, PER_TRIAL, SUMMARY, Chapter
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import Settings
from lunglab.study.settings.sets import Sets


@dataclass(frozen=True)
class Task:
    """One notebook in one trial. Notebooks that run once have trial 0."""

    chapter: Chapter
    trial: int
    key: str

    @property
    def folder(self) -> str:
        """Where its tables and figures go in the report. Its page has this name too."""
        return f"trial-{self.trial}/{self.chapter.name}" if self.trial else self.chapter.name

    @property
    def page(self) -> str:
        return "index.html" if self.chapter is SUMMARY else f"{self.folder}.html"

    def __str__(self) -> str:
        return f"{self.chapter.name}, trial {self.trial}" if self.trial else self.chapter.name


class Plan:
    def __init__(self, study: Study, sets: Sets) -> None:
        self.study, self.sets = study, sets
        ours = [chapter for chapter in PER_TRIAL if getattr(sets, chapter.sets[0])]
        everything = tuple(set(Settings.model_fields) - {"trials", "notebooks", "data"})
        earlier = tuple(chapter.name for chapter in ours)
        theirs = [
            Chapter(path.stem, path.stem.replace("_", " "), everything, ALL_SETS, earlier, own=path)
            for path in map(Path, study.settings.notebooks)
        ]
        reserved = [chapter.name for chapter in (DATA, *PER_TRIAL, SUMMARY, *theirs)]
        if twice := {name for name in reserved if reserved.count(name) > 1}:
            raise ValueError(f"Two notebooks are named {min(twice)}. Rename yours.")
        self.chapters = {chapter.name: chapter for chapter in (DATA, *ours, *theirs, SUMMARY)}
        self._tasks: dict[tuple[str, int], Task] = {}

    @cached_property
    def tasks(self) -> list[Task]:
        """Every step but the summary, in the order in which to run them."""
        names = [name for name, chapter in self.chapters.items() if chapter.per_trial]
        trials = range(1, self.study.settings.trials + 1)
        return [
            self.task(DATA.name),
            *(self.task(name, trial) for trial in trials for name in names),
        ]

    def task(self, name: str, trial: int = 0) -> Task:
        chapter = self.chapter(name)
        trial = trial if chapter.per_trial else 0
        if (name, trial) not in self._tasks:
            self._tasks[name, trial] = Task(chapter, trial, self._key(chapter, trial))
        return self._tasks[name, trial]

    def earlier(self, task: Task) -> list[Task]:
        return [self.task(name, task.trial) for name in task.chapter.after]

    def summary(self, finished: list[Task]) -> Task:
        steps = [(task.key, task.chapter.text_digest) for task in finished]
        return Task(SUMMARY, 0, key_of(self.study.name, self.study.settings.shareable(), steps))

    def chapter(self, name: str) -> Chapter:
        """By its name, its number, or its name without the number."""
        wanted = name.removesuffix(".ipynb").lower()
        for full, chapter in self.chapters.items():
            if wanted.zfill(2) in (full.lower(), *full.lower().split("_", 1)):
                return chapter
        if any(wanted.zfill(2) in (c.name, *c.name.split("_", 1)) for c in PER_TRIAL):
            raise ValueError(f"{name} cannot run: the study lacks the data that it needs.")
        [nearest] = difflib.get_close_matches(wanted, self.chapters, 1, 0)
        raise ValueError(f"The study has no notebook {name}. Did you mean {nearest}?")

    def _key(self, chapter: Chapter, trial: int) -> str:
        settings = self.study.settings
        tree = settings.shareable()
        return key_of(
            chapter.name,
            trial,
            settings.seed if trial else self.sets.absent,
            {key: reduce(dict.__getitem__, key.split("."), tree) for key in sorted(chapter.reads)},
            [getattr(self.sets, role) for role in chapter.sets],
            chapter.recipes,
            [self.task(name, trial).key for name in chapter.after],
        )
