"""How long a run will take, and how many of its steps to run side by side."""

import platform
import shutil
import timeit
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from lunglab.runtime import cores
from lunglab.study.results.records import PROCESSOR
from lunglab.study.running.agenda import REDRAW, RunOptions
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import Saved
from lunglab.study.settings.loading import preset_values

_MEASURED = tomllib.loads(Path(__file__).with_name("durations.toml").read_text())
_PAGE_SECONDS = 6  # to start a kernel and draw a page
_SCALING = 0.7  # n threads compute n to this power times as fast as one


class Forecast:
    """`seconds` has what each due step should take, when `jobs` of them run side by side.

    Unless the options set `jobs`, it is the number with which the run should end soonest.
    """

    def __init__(
        self, plan: Plan, due: Mapping[Task, str], done: Mapping[Task, Saved], options: RunOptions
    ) -> None:
        self._earlier = {task: plan.earlier(task) for task in due}
        computing = {t: 0 if due[t] == REDRAW else _computing(plan, t, done) for t in due}

        def seconds(jobs: int) -> dict[Task, float]:
            share = cores() if options.scheduler else cores() // jobs or cores() / jobs
            return {task: _elapsed(alone, share) for task, alone in computing.items()}

        if given := len(due) if options.scheduler else options.jobs:
            self.jobs = min(given, len(due))
        else:
            possible = range(1, _most_jobs(plan, len(due)) + 1)
            self.jobs = min(possible, key=lambda jobs: self.total(seconds(jobs), jobs))
        self.seconds = seconds(self.jobs)

    def chains(self, seconds: Mapping[Task, float]) -> dict[Task, float]:
        """Each step's seconds, with those of the longest chain of steps that wait for it."""
        found: dict[Task, float] = defaultdict(float)
        for task in reversed(list(seconds)):
            found[task] += seconds[task]
            found |= {before: max(found[before], found[task]) for before in self._earlier[task]}
        return found

    def total(self, seconds: Mapping[Task, float], jobs: int) -> float:
        return max(sum(seconds.values()) / jobs, *self.chains(seconds).values())

    def __str__(self) -> str:
        total = in_words(self.total(self.seconds, self.jobs))
        pace = f", {self.jobs} at a time" * (self.jobs > 1)
        count = len(self.seconds)
        return f"{count} step{'s' * (count > 1)} to run{pace}: about {total} on this machine."


def preset_seconds(preset: str, chapter: str) -> float:
    """How long a notebook of this preset should take, alone on this machine."""
    return _elapsed(_MEASURED["presets"][preset].get(chapter, 0) * _slowness(), cores())


def in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _computing(plan: Plan, task: Task, done: Mapping[Task, Saved]) -> float:
    """Seconds on one core: as in another trial, or else as in the nearest preset.

    What a trial took on a GPU says nothing of a run without one.
    """
    for record in (saved.record for other, saved in done.items() if other.chapter == task.chapter):
        if record.get("device", PROCESSOR) == PROCESSOR or _has_gpu(plan):
            return record["computing_seconds"] * record["cores"] ** _SCALING
    name, settings = task.chapter.name, plan.inputs(task)["settings"].items()
    presets = {preset: row[name] for preset, row in _MEASURED["presets"].items() if name in row}

    def likeness(preset: str) -> tuple[int, bool]:
        return sum(i in preset_values(preset).items() for i in settings), preset == plan.study.name

    return presets[max(presets, key=likeness)] * _slowness() if presets else 0


def _elapsed(computing: float, share: float) -> float:
    """The seconds of a step that has this share of the cores."""
    return (_PAGE_SECONDS + computing / max(share, 1) ** _SCALING) / min(share, 1)


def _most_jobs(plan: Plan, steps: int) -> int:
    """As many as the cores and the memory hold. Steps take turns on a GPU."""
    if min(steps, cores()) == 1 or _has_gpu(plan):
        return 1
    from distributed.system import MEMORY_LIMIT  # which knows a container's limit

    gigabytes = 1.5 if plan.study.settings.data.phantoms else 6
    return max(1, min(steps, cores(), int(MEMORY_LIMIT / 1e9 / gigabytes)))


def _has_gpu(plan: Plan) -> bool:
    """Whether the study will train on a GPU, as far as that shows without importing torch."""
    if (wanted := plan.study.settings.device) != "auto":
        return wanted != "cpu"
    return bool(shutil.which("nvidia-smi")) or platform.mac_ver()[2] == "arm64"


@cache
def _slowness() -> float:
    """Seconds here for each second of `durations.toml`, by the speed of a matrix product."""
    matrix = np.ones((64, 64), np.float32)  # too small to be shared among threads
    return min(timeit.repeat(lambda: matrix @ matrix, number=100, repeat=20)) / _MEASURED["product"]
