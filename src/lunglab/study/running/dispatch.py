"""Handing steps to threads or to a cluster, each as soon as those before it are done."""

import json
import shutil
import sys
import time
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path

from lunglab.executors import executor
from lunglab.progress import is_watched
from lunglab.runtime import cores
from lunglab.study.running.agenda import FORCED, RunOptions
from lunglab.study.running.chapters import SUMMARY
from lunglab.study.running.forecast import Forecast, in_words
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import PROGRESS, Saved
from lunglab.study.running.work import Work


def run_steps(
    plan: Plan, work: Work, options: RunOptions, due: Mapping[Task, str], done: Mapping[Task, Saved]
) -> None:
    """After a failure no other step is started, and it is raised once the running ones end."""
    from lunglab.study.running.execution import execute  # papermill is slow to import

    folders = {task: saved.folder for task, saved in done.items()}
    folders |= {task: work.step_folder(task, plan.key(task)) for task in due}
    forecast = Forecast(plan, due, done, options)
    jobs, chains, display = forecast.jobs, forecast.chains(forecast.seconds), _Display(forecast)
    # Side by side, a trial's longest chain starts first, so that no core idles at the end.
    waiting = sorted(due, key=lambda task: (task.trial, -chains[task] * (jobs > 1)))
    threads = None if options.scheduler or jobs == 1 else max(1, cores() // jobs)
    failures: list[BaseException] = []
    running: dict[Future, Task] = {}
    with executor(jobs, options.scheduler) as pool:
        while running or (waiting and not failures):
            unfinished = {*waiting, *running.values()}
            ready = [task for task in waiting if unfinished.isdisjoint(plan.earlier(task))]
            for task in [] if failures else ready[: jobs - len(running)]:
                waiting.remove(task)
                job = _job(plan, work, task, folders, options)
                job |= {"threads": threads, "force": due[task] == FORCED}
                running[pool.submit(execute, folders[task], job)] = task
                display.start(task, folders[task])
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                failures += filter(None, [future.exception()])
                display.end(running.pop(future), succeeded=not future.exception())
            display.update()
    if failures:
        raise failures[0]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _job(plan: Plan, work: Work, task: Task, folders: dict, options: RunOptions) -> dict:
    """All that a kernel needs to know of its step, as JSON."""
    before = plan.tasks if task.chapter is SUMMARY else plan.earlier(task)
    copy = options.copies and options.copies / f"{task.chapter.name}.ipynb"
    return {
        "study": plan.study.to_json(),
        "notebook": str(copy if copy and copy.is_file() else task.chapter.path),
        "chapter": task.chapter.name,
        "own": bool(task.chapter.own),
        "trial": task.trial,
        "label": str(task),
        "keys": [[step.chapter.name, step.trial, key] for step, key in plan.keys.items()],
        "finished": [[t.chapter.name, t.trial, str(folders[t])] for t in before if t in folders],
        "inputs": plan.inputs(task),
        "look": plan.look(task.chapter),
        "work": str(work.path),
        "beneath": work.beneath and str(work.beneath.path),
        "images": options.images,
    }


class _Display:
    """Says when a step starts and ends, and between those keeps one line up to date."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast, self._left = forecast, dict(forecast.seconds)
        self._running: dict[Task, tuple[float, Path]] = {}
        self._expected = self._spent = 60.0  # a prior, against early swings of the pace
        self._logged, self._width = time.monotonic(), 0
        if [task.chapter for task in self._left] != [SUMMARY]:
            say(str(forecast))

    def start(self, task: Task, folder: Path) -> None:
        self._running[task] = time.monotonic(), folder / PROGRESS
        count = len(self._forecast.seconds)
        self._show(f"[{count - len(self._left) + len(self._running)}/{count}] {task}")

    def end(self, task: Task, succeeded: bool) -> None:
        seconds = time.monotonic() - self._running.pop(task)[0]
        self._expected += self._left.pop(task)
        self._spent += seconds
        self._show(f"      {task} {'took' if succeeded else 'failed after'} {in_words(seconds)}")

    def update(self) -> None:
        if not self._running:
            return
        now, doing = time.monotonic(), []
        left = {task: due * self._spent / self._expected for task, due in self._left.items()}
        for task, (start, file) in self._running.items():
            loop: dict = {"text": "", "seconds_left": 0}
            with suppress(OSError, ValueError):
                loop = json.loads(file.read_bytes())
            left[task] = max(left[task] - (now - start), loop["seconds_left"], 5)
            doing.append(": ".join(filter(None, [str(task), loop["text"]])))
        total = in_words(self._forecast.total(left, self._forecast.jobs))
        line = " | ".join([f"      about {total} left", *doing])
        if is_watched():
            self._show(line[: shutil.get_terminal_size().columns - 1], "\r")
        elif now - self._logged > 30:  # a log file gets a line now and then, not an animation
            self._logged = now
            say(line)

    def _show(self, line: str, end: str = "\n") -> None:
        print(line.ljust(self._width), end=end, file=sys.stderr, flush=True)
        self._width = len(line) * (end == "\r")
