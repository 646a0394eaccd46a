"""`lunglab run`: check, run the steps that are due, and only then replace report and models."""

import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lunglab.store import Store
from lunglab.study.running.agenda import Agenda, RunOptions
from lunglab.study.running.chapters import SUMMARY
from lunglab.study.running.dispatch import Dispatcher
from lunglab.study.running.forecast import Forecast, say
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.publishing import Report
from lunglab.study.running.saved import Saved
from lunglab.study.running.work import Work
from lunglab.study.settings.candidates import require_usable
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets, require_sound

__all__ = ["RunOptions", "describe", "run_study"]


def run_study(
    study: Study, out: Path, work: Work, options: RunOptions, *, variant: bool = False
) -> None:
    """Run the steps that are due and write the report. A `variant` leaves the work folder
    standing for the study that it stood for."""
    out = out.absolute()
    with work.locked():
        owner = not (work.has_study() and variant)
        plan = Plan(study, find_sets(study, work.path))
        report = Report(out, plan, options.images)
        with report.folder.claimed("run"):
            agenda = Agenda(plan, out, work, options)
            _require_ready(agenda, report, work.store, options)
            if plan.sets.absent:
                say(f"Not found, so not run: {', '.join(plan.sets.absent)}")
            if not work.has_study():  # so that an unfinished first run can be explored
                work.record(plan, out)
            dispatcher, ran = Dispatcher(plan, work, options), set()
            # A step that gives other results than before makes those after it due.
            while due := {task: why for task, why in agenda.due.items() if task not in ran}:
                dispatcher.run(due, agenda.done)
                ran |= set(due)
                agenda = Agenda(plan, out, work, options, ran)
            if agenda.due:
                task, why = next(iter(agenda.due.items()))
                raise ValueError(f"{task} is out of date already: {why}. Run the study again.")
            steps = _with_summary(agenda, dispatcher, work)
            with _uninterrupted():
                report.publish(steps)
                if owner:
                    work.record(plan, out)
                    _settle(work.export_models(plan), options.allow_shrink)


def describe(study: Study, out: Path, work: Work, options: RunOptions) -> list[str]:
    """The sets found, and which steps would run and why. It checks all, and changes nothing."""
    work.has_study()
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(study, find_sets(study, work.path, Path(scratch)))
        report, agenda = Report(out, plan, options.images), Agenda(plan, out, work, options)
        report.folder.require_job("run")
        _require_ready(agenda, report, Store(Path(scratch), work.store.root), options)
    lines = [f"{data.name}: {len(data)} cases, as {role}" for role, data in plan.sets.roles()]
    lines += [f"{name}: not found, so not run" for name in plan.sets.absent]
    summary, steps_due = Task(SUMMARY, 0), dict(agenda.due)
    if steps_due:
        agenda.due[summary] = "other steps run"
    else:
        _review_summary(agenda)
    for task in [*plan.tasks, summary]:
        state = "kept across a change of code" if task in plan.kept else "done"
        state = state if task in agenda.done else "left out"
        lines.append(f"{task}: {f'would run: {agenda.due[task]}' if task in agenda.due else state}")
    return lines + ([Forecast(plan, work, steps_due).sentence()] if steps_due else [])


def _require_ready(agenda: Agenda, report: Report, store: Store, options: RunOptions) -> None:
    if (losses := report.losses(agenda)) and not options.allow_shrink:
        raise ValueError(
            f"This run would shrink the report in {report.folder.path}, so nothing was changed. "
            "That report has:\n  " + "\n  ".join(losses) + "\nTo keep it, choose another --out. "
            "To replace it with the smaller one, add --allow-shrink."
        )
    report.require_free([*agenda.done, *agenda.due, Task(SUMMARY, 0)])
    if agenda.due:
        require_sound(agenda.plan.sets, store)
        require_usable(agenda.plan.study, agenda.plan.sets)


def _review_summary(agenda: Agenda) -> None:
    agenda.plan.summarise({task: saved.record for task, saved in agenda.done.items()})
    agenda.review(Task(SUMMARY, 0))


def _with_summary(agenda: Agenda, dispatcher: Dispatcher, work: Work) -> dict[Task, Saved]:
    steps, summary = dict(agenda.done), Task(SUMMARY, 0)
    _review_summary(agenda)
    if summary in agenda.due:
        dispatcher.run({summary: agenda.due[summary]}, steps)
    saved = agenda.done.get(summary) or Saved(work.step_folder(summary, agenda.plan.key(summary)))
    return {summary: saved} | steps


def _settle(earlier_models: list[Path], remove: bool) -> None:
    if remove:
        for path in earlier_models:
            path.unlink()
    elif earlier_models:
        names = ", ".join(path.name for path in earlier_models)
        say(f"This run made no {names}, so the work folder keeps that of an earlier run.")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and a polite kill until the block has ended."""
    is_main = threading.current_thread() is threading.main_thread()
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM) * is_main
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
