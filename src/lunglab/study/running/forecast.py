"""How long a run will take, and the one line that shows how far it has come."""

import json
import shutil
import sys
import time
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from lunglab.progress import is_watched
from lunglab.runtime import cores
from lunglab.study.running.agenda import REDRAW
from lunglab.study.running.chapters import Chapter
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import PROGRESS, Saved
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study
from lunglab.study.settings.schema import flatten

_MEASURED = tomllib.loads(Path(__file__).with_name("durations.toml").read_text())
_PAGE_SECONDS = 6  # to start a kernel and draw a page


class Forecast:
    """The seconds that each due step should take: as long as it took in another trial here, or
    else as long as in the nearest preset, scaled to this machine."""

    def __init__(self, plan: Plan, work: Work, due: Mapping[Task, str]) -> None:
        self._plan, self._work = plan, work
        self.seconds = {
            task: _PAGE_SECONDS if why == REDRAW else self._expected(task)
            for task, why in due.items()
        }

    def sentence(self) -> str:
        count, total = len(self.seconds), sum(self.seconds.values())
        return f"{count} step{'s' * (count > 1)} to run: about {in_words(total)} on this machine."

    def _expected(self, task: Task) -> float:
        inputs = self._plan.inputs(task)
        for folder in self._work.step_folders(Task(task.chapter, min(task.trial, 1))):
            record = Saved(folder).record
            if all(
                record.get("inputs", {}).get(kind) == inputs[kind] for kind in ("settings", "data")
            ):
                return max(record["seconds"], record["computing_seconds"] + _PAGE_SECONDS)
        name, wanted = task.chapter.name, inputs["settings"].items()
        presets = [
            preset for preset in _MEASURED["presets"] if name in _MEASURED["presets"][preset]
        ]
        if not presets:
            return _PAGE_SECONDS
        own = self._plan.study.name
        preset = max(presets, key=lambda p: (sum(i in _settings(p) for i in wanted), p == own))
        return preset_seconds(preset, task.chapter)


class Display:
    """Says when a step starts and ends, and between those keeps one line up to date."""

    def __init__(self, forecast: Forecast, machines: int) -> None:
        self._forecast, self._machines = forecast, machines
        self._left = dict(forecast.seconds)
        self._running: dict[Task, tuple[float, Path]] = {}
        self._started, self._expected, self._spent = 0, 60.0, 60.0  # a prior, against early swings
        self._logged = time.monotonic()
        self._width = 0

    def __enter__(self) -> Self:
        if len(self._left) > 1 or sum(self._left.values()) > 2 * _PAGE_SECONDS:
            say(self._forecast.sentence())
        return self

    def __exit__(self, *_: object) -> None:
        self._show("")

    def start(self, task: Task, folder: Path) -> None:
        self._started += 1
        self._running[task] = time.monotonic(), folder / PROGRESS
        self._show("")
        say(f"[{self._started}/{len(self._forecast.seconds)}] {task}")

    def end(self, task: Task, succeeded: bool) -> None:
        seconds = time.monotonic() - self._running[task][0]
        self._expected += self._left.pop(task)
        self._spent += seconds / len(self._running)
        del self._running[task]
        self._show("")
        say(f"      {task} {'took' if succeeded else 'failed after'} {in_words(seconds)}")

    def update(self) -> None:
        if not self._running:
            return
        now, pace = time.monotonic(), self._spent / self._expected
        left = {task: seconds * pace for task, seconds in self._left.items()}
        doing = []
        for task, (start, file) in self._running.items():
            loop: dict = {"text": "", "seconds_left": 0}
            with suppress(OSError, ValueError):
                loop = json.loads(file.read_bytes())
            so_far = (now - start) / len(self._running)
            left[task] = max(left[task] - so_far, loop["seconds_left"], 5)
            doing.append(": ".join(filter(None, [str(task), loop["text"]])))
        total = in_words(sum(left.values()) / self._machines)
        line = " | ".join([f"      about {total} left", *doing])
        if is_watched():
            self._show(line[: shutil.get_terminal_size().columns - 1])
        elif now - self._logged > 30:  # a log file gets a line now and then, not an animation
            self._logged = now
            say(line)

    def _show(self, line: str) -> None:
        if line or self._width:
            print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)


def preset_seconds(preset: str, chapter: Chapter) -> float:
    """How long a notebook of this preset should take on this machine."""
    return _PAGE_SECONDS + _MEASURED["presets"][preset].get(chapter.name, 0) * _slowness()


def in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@cache
def _settings(preset: str) -> list[tuple]:
    return list(flatten(Study.load(preset).settings.shareable()).items())


@cache
def _slowness() -> float:
    """Seconds here for each second of `durations.toml`, by the speed of a matrix product."""
    matrix, best = np.ones((64, 64), np.float32), np.inf  # too small to be shared among threads
    for _ in range(20):
        start = time.perf_counter()
        for _ in range(100):
            matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return best / _MEASURED["product_seconds"] / cores() ** 0.7  # more cores give less and less
