"""Handing steps to threads or to a cluster, each as soon as those before it are done."""

from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from pathlib import Path

from lunglab.executors import executor
from lunglab.runtime import cores
from lunglab.study.running.agenda import FORCED, RunOptions
from lunglab.study.running.chapters import SUMMARY
from lunglab.study.running.forecast import Display, Forecast
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import Saved
from lunglab.study.running.work import Work


@dataclass(frozen=True)
class Dispatcher:
    plan: Plan
    work: Work
    options: RunOptions
    may_compute: bool = True  # if not, a step fails where it finds no stored result
    notebook: Path | None = None  # to run in place of the chapter's own

    def run(self, due: Mapping[Task, str], done: Mapping[Task, Saved]) -> None:
        """Run the steps that are due. After a failure no other is started, and it is raised once
        the running ones have ended."""
        waiting, scheduler = list(due), self.options.scheduler
        folders = {task: saved.folder for task, saved in done.items()}
        folders |= {task: self.work.step_folder(task, self.plan.key(task)) for task in due}
        failures: list[BaseException] = []
        running: dict[Future, Task] = {}
        slots = len(due) if scheduler else min(self.options.jobs, len(due))
        threads = None if scheduler or slots == 1 else max(1, cores() // slots)
        display = Display(Forecast(self.plan, self.work, due), slots if scheduler else 1)
        with executor(slots, scheduler) as pool, display:
            while running or (waiting and not failures):
                unfinished = {*waiting, *running.values()}
                ready = [task for task in waiting if unfinished.isdisjoint(self.plan.earlier(task))]
                for task in [] if failures else ready[: slots - len(running)]:
                    waiting.remove(task)
                    job = {"threads": threads, "force": due[task] == FORCED}
                    running[self._submit(pool, task, folders, job)] = task
                    display.start(task, folders[task])
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    failures += filter(None, [future.exception()])
                    display.end(running.pop(future), succeeded=not future.exception())
                display.update()
        if failures:
            raise failures[0]

    def _submit(self, pool: Executor, task: Task, folders: dict[Task, Path], job: dict) -> Future:
        from lunglab.study.running.execution import execute

        plan, work = self.plan, self.work
        before = set(plan.tasks) if task.chapter is SUMMARY else plan.earlier(task)
        job |= {
            "study": plan.study.to_json(),
            "chapter": task.chapter.name,
            "own": bool(task.chapter.own),
            "trial": task.trial,
            "label": str(task),
            "keys": [[step.chapter.name, step.trial, key] for step, key in plan.keys.items()],
            "finished": [
                [t.chapter.name, t.trial, str(folders[t])] for t in folders if t in before
            ],
            "inputs": plan.inputs(task),
            "look": plan.look(task.chapter),
            "work": str(work.path),
            "beneath": work.beneath and str(work.beneath.path),
            "images": self.options.images,
            "may_compute": self.may_compute,
        }
        return pool.submit(execute, self.notebook or task.chapter.path, folders[task], job)
