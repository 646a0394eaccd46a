"""`lunglab run`: check, run the steps that are due, and only then replace report and models."""

import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lunglab.store import Store
from lunglab.study.running.agenda import Agenda, RunOptions
from lunglab.study.running.dispatch import run_steps, say
from lunglab.study.running.forecast import Forecast
from lunglab.study.running.plan import SUMMARY_STEP, Plan, Task
from lunglab.study.running.publishing import Report
from lunglab.study.running.work import Work
from lunglab.study.settings.checks import require_sound, require_usable
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets


def run_study(
    study: Study, out: Path, work: Work, options: RunOptions, *, variant: bool = False
) -> None:
    """Run the steps that are due and write the report. A `variant` leaves the work folder
    standing for the study that it stood for."""
    out = out.absolute()
    with work.locked():
        is_first = not work.has_study()
        plan = Plan(study, find_sets(study, work.path))
        report = Report(out, plan, options)
        with report.folder.claimed("run"):
            agenda = Agenda(plan, out, work, options)
            _require_ready(agenda, report, work.store)
            if plan.sets.absent:
                say(f"Not found, so not run: {', '.join(plan.sets.absent)}")
            if stale := [t for t in agenda.due if t.trial and agenda.reported(t).key]:
                why = agenda.due[stale[0]]
                hint = " --keep-results would keep it." * why.startswith("the code of")
                say(f"The report has {stale[0]}, which runs again: {why}.{hint}")
            if is_first:  # so that an unfinished first run can be explored
                work.record(plan, out)
            ran: set[Task] = set()
            # A step that gives other results than before makes those after it due, and the
            # summary is due only when all others are done.
            while due := {task: why for task, why in agenda.due.items() if task not in ran}:
                run_steps(plan, work, options, due, agenda.done)
                agenda = Agenda(plan, out, work, options, ran := ran | set(due))
            if agenda.due:
                task, why = next(iter(agenda.due.items()))
                raise ValueError(f"{task} is out of date already: {why}. Run the study again.")
            with _uninterrupted():
                report.publish({SUMMARY_STEP: agenda.done[SUMMARY_STEP]} | agenda.done)
                if is_first or not variant:
                    work.record(plan, out)
                    if names := work.export_models(plan, remove_others=options.allow_shrink):
                        say(f"This run made no {', '.join(names)}. That of an earlier run is kept.")


def describe(study: Study, out: Path, work: Work, options: RunOptions) -> list[str]:
    """The sets found, and which steps would run and why. It checks all, and changes nothing."""
    work.has_study()
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(study, find_sets(study, work.path, Path(scratch)))
        report, agenda = Report(out, plan, options), Agenda(plan, out, work, options)
        report.folder.require_job("run")
        _require_ready(agenda, report, Store(Path(scratch), work.store.root))
    lines = [f"{data.name}: {len(data)} cases, as {role}" for role, data in plan.sets.roles()]
    lines += [f"{name}: not found, so not run" for name in plan.sets.absent]
    states = dict.fromkeys(plan.tasks, "left out") | {SUMMARY_STEP: "would run: other steps run"}
    states |= {t: "kept across a change of code" if t in plan.kept else "done" for t in agenda.done}
    states |= {task: f"would run: {why}" for task, why in agenda.due.items()}
    lines += [f"{task}: {state}" for task, state in states.items()]
    return lines + ([str(Forecast(plan, agenda.due, agenda.done, options))] if agenda.due else [])


def _require_ready(agenda: Agenda, report: Report, store: Store) -> None:
    report.require_no_loss(agenda)
    if agenda.due.keys() - {SUMMARY_STEP}:
        require_sound(agenda.plan.sets, store)
        require_usable(agenda.plan.study, agenda.plan.sets)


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
