"""Running a study: deciding which steps are due, and handing them to an executor."""

import sys
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from pathlib import Path

from lunglab.executors import executor
from lunglab.runtime import cores
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.publishing import WHOLE_STUDY, Report
from lunglab.study.running.work import Work
from lunglab.study.settings.candidates import require_usable
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets, require_sound


@dataclass(frozen=True)
class RunOptions:
    only: tuple[str, ...] = ()
    jobs: int = 1
    scheduler: str | None = None
    images: bool = True


def run_study(
    study: Study, out: Path, work: Work, options: RunOptions, *, variant: bool = False
) -> None:
    """Run the steps that are due and write the report. A `variant` leaves the work folder
    standing for the study that it stood for."""
    with work.locked():
        plan = Plan(study, find_sets(study, work.path))
        report = Report(out.absolute(), plan, options.images)
        due = _due(plan, report, work, options.only)
        report.folder.require_free(*WHOLE_STUDY)
        report.require_free(due)
        if plan.sets.absent:
            _say(f"Not found, so not run: {', '.join(plan.sets.absent)}")
        if due:
            require_sound(plan.sets, work.store)
            require_usable(study, plan.sets)
        if not options.images:
            report.remove_pictures()
        report.clear_stale()
        if owner := not (variant and work.has_study()):
            work.record(plan, report.folder.path)
        try:
            _execute(due, report, work, options)
        finally:
            if owner:
                work.export_models(plan)
        summary = plan.summary(report.finished())
        _execute([] if report.has(summary) else [summary], report, work, options)
        report.bind()


def describe(study: Study, out: Path, work: Work, options: RunOptions) -> list[str]:
    """The sets found, and which steps are done and which would run. It changes nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(study, find_sets(study, Path(scratch)))
        report = Report(out, plan, options.images)
        due = _due(plan, report, work, options.only)
        lines = [
            f"{dataset.name}: {len(dataset)} cases, as {role}"
            for role, dataset in plan.sets.roles()
        ]
        lines += [f"{name}: not found, so not run" for name in plan.sets.absent]
        for task in [*plan.tasks, plan.summary(report.finished())]:
            runs = task in due or (task not in plan.tasks and (due or not report.has(task)))
            lines.append(
                f"{task}: {'would run' if runs else 'done' if report.has(task) else 'left out'}"
            )
    return lines


def _due(plan: Plan, report: Report, work: Work, only: tuple[str, ...]) -> list[Task]:
    """The steps missing from the report, and those whose stored results they need and lack."""
    chosen = [plan.chapter(name) for name in only]
    due = {t for t in plan.tasks if (not chosen or t.chapter in chosen) and not report.has(t)}
    for task in reversed(plan.tasks):
        if task in due:
            due |= {earlier for earlier in plan.earlier(task) if earlier.key not in work.store}
    return [task for task in plan.tasks if task in due]


def _execute(due: list[Task], report: Report, work: Work, options: RunOptions) -> None:
    """Run steps as soon as those before them are done. After a failure, none is started."""
    if not due:
        return
    waiting = list(due)
    failures: list[BaseException] = []
    running: dict[Future, tuple[Task, float]] = {}
    slots = len(due) if options.scheduler else min(options.jobs, len(due))
    threads = None if options.scheduler or slots == 1 else max(1, cores() // slots)
    with executor(slots, options.scheduler) as pool:
        while running or (waiting and not failures):
            unfinished = {*waiting, *(task for task, _ in running.values())}
            ready = [task for task in waiting if not unfinished & set(report.plan.earlier(task))]
            for task in [] if failures else ready[: slots - len(running)]:
                waiting.remove(task)
                _say(f"[{len(due) - len(waiting)}/{len(due)}] {task}")
                running[_submit(pool, task, report, work, threads)] = task, time.perf_counter()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, start = running.pop(future)
                if error := future.exception():
                    failures.append(error)
                else:
                    report.add(task, work.step_folder(task))
                    _say(f"      {task} took {time.perf_counter() - start:.0f} s")
    if failures:
        raise failures[0]


def _submit(pool: Executor, task: Task, report: Report, work: Work, threads: int | None) -> Future:
    from lunglab.study.running.execution import execute

    job = {
        "study": report.plan.study.to_json(),
        "chapter": task.chapter.name,
        "trial": task.trial,
        "key": task.key,
        "label": str(task),
        "work": str(work.path),
        "out": str(report.folder.path),
        "images": report.images,
        "threads": threads,
    }
    return pool.submit(execute, task.chapter.path, work.step_folder(task), job)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
