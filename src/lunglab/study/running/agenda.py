"""Which steps of a study are due, and why."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from lunglab.store.reads import changed
from lunglab.study.running.plan import SUMMARY_STEP, Inputs, Plan, Task
from lunglab.study.running.saved import Saved
from lunglab.study.running.work import Work

REDRAW = "its page changed, and is drawn again from stored results"
FORCED = "--force asks for it"
READS = "files read"  # the part of a stored result that lists the user's files behind it
_KINDS = {"settings": "", "data": "the data of ", "code": "the code of ", "after": "the inputs of "}


@dataclass(frozen=True)
class RunOptions:
    """The options of `lunglab run`."""

    only: Collection[str] = ()
    jobs: int | None = None  # None leaves the number to the forecast
    scheduler: str | None = None
    images: bool = True
    force: Collection[str] = ()  # names of notebooks; "" stands for all that run
    keep_results: bool = False
    allow_shrink: bool = False
    copies: Path | None = None  # the lab's folder, whose notebooks run in place of ours


class Agenda:
    """The state of a study's steps at one moment.

    `done` maps a step to where its results lie, and `due` to the reason why it must run. A step
    that `--only` leaves out is in neither, unless the report has it and it still holds. Nor is the
    summary, while any other step is due.
    """

    def __init__(
        self, plan: Plan, out: Path, work: Work, options: RunOptions, ran: Collection[Task] = ()
    ) -> None:
        self.plan, self._out, self._work, self._options = plan, out, work, options
        self.done: dict[Task, Saved] = {}
        self.due: dict[Task, str] = {}
        chosen = [plan.chapter(name) for name in options.only] or plan.chapters.values()
        forced = [plan.chapter(name) for name in options.force if name]
        forced += chosen if "" in options.force else []
        wanted = {task for task in plan.tasks if task.chapter in (*chosen, *forced)}
        for task in reversed(plan.tasks):
            wanted.update(plan.earlier(task) if task in wanted else [])
        self._forced = {t for t in [*plan.tasks, SUMMARY_STEP] if t.chapter in forced} - set(ran)
        for task in plan.tasks:
            if options.keep_results and task.chapter not in forced:
                self._keep(task)
            self._review(task, wanted=task in wanted)
        for task in reversed(plan.tasks):
            for earlier in plan.earlier(task) if task in self.due else []:
                self._require_stored(earlier, task)
        self.due = {task: self.due[task] for task in plan.tasks if task in self.due}
        if not self.due:
            plan.summarise({task: saved.record for task, saved in self.done.items()})
            self._review(SUMMARY_STEP, wanted=True)

    def reported(self, task: Task) -> Saved:
        return Saved(self._out / task.folder, self._out / task.page)

    def _review(self, task: Task, wanted: bool) -> None:
        """File a step as done or due. The steps before it must have been reviewed."""
        key = self.plan.key(task)
        staged, reported = Saved(self._work.step_folder(task, key)), self.reported(task)
        copies = [copy for copy in (staged, reported) if copy.key == key and copy.is_whole]
        objections = [self._objection(task, copy) for copy in copies]
        ran_here = staged.folder.exists() or key in self._work.store
        is_sound = staged in copies and self._work.store.intact(key)
        if task in self._forced:
            reason = FORCED
        elif not copies:
            reason = self._change(task)
        elif ran_here and not is_sound and task not in self.plan.kept:
            reason = "its files in the work folder are missing or damaged"
        else:
            reason = "" if "" in objections else objections[0]
        if reason and wanted:
            self.due[task] = reason
        elif (wanted or reported.record) and (bearable := {"", REDRAW}.intersection(objections)):
            self.done[task] = copies[objections.index(min(bearable))]

    def _objection(self, task: Task, saved: Saved) -> str:
        """Why a step whose key holds must run even so."""
        for earlier in self.plan.earlier(task):
            name = earlier.chapter.name
            if earlier in self.done and saved.differs_from_loaded(name, self.done[earlier]):
                return f"the results of {name} changed"
            if self.due.get(earlier, REDRAW) != REDRAW:
                return f"{name} runs again"
        key, record = self.plan.key(task), saved.record
        is_stored = self._work.store.intact(key)
        if record["reads_files"]:
            if not is_stored:
                return "it reads files of yours, which the report does not list"
            if files := changed(self._work.store.load(key, READS), self.plan.study.home):
                return f"the file {files[0].name} changed"
        lacks_images = self._options.images and not record["images"]
        outdated = record["look"] != self.plan.look(task.chapter) or lacks_images
        # Where results are not stored, a new page would cost a new training.
        can_redraw = (is_stored or not task.trial) and task not in self.plan.kept
        return REDRAW if outdated and can_redraw else ""

    def _change(self, task: Task) -> str:
        if not (saved := next((saved for saved in self._versions(task) if saved.key), None)):
            return "it has not run yet"
        if saved.key == self.plan.key(task):
            return "its files are missing or damaged"
        if not saved.inputs:
            return "its results are those of an earlier lunglab"
        return "; ".join(differences(saved.inputs, self.plan.inputs(task)))

    def _versions(self, task: Task) -> list[Saved]:
        return [self.reported(task), *map(Saved, self._work.step_folders(task))]

    def _keep(self, task: Task) -> None:
        """Give a step the key of finished results that differ from it in nothing but code."""
        today = self.plan.inputs(task)
        for saved in self._versions(task):
            if saved.inputs | {"code": today["code"]} == today and saved.is_whole:
                if saved.inputs != today:
                    self.plan.keys[task] = saved.record["key"]
                    self.plan.kept.add(task)
                return

    def _require_stored(self, task: Task, needed_by: Task) -> None:
        if task in self.due or self._work.store.intact(self.plan.key(task), thorough=True):
            return
        if task in self.plan.kept:
            raise ValueError(
                f"{needed_by} needs the results of {task}, which the work folder lacks. "
                "They cannot be made again by the earlier code, so run without --keep-results."
            )
        self.done.pop(task, None)
        self.due[task] = f"{needed_by.chapter.name} needs results that the work folder lacks"


def differences(old: Inputs, new: Inputs) -> Iterator[str]:
    """What has changed between two steps' inputs, in words."""
    for kind, words in _KINDS.items():
        before, after = old[kind], new[kind]
        names = [name for name in before | after if before.get(name) != after.get(name)]
        if kind == "settings":
            names = [f"{name} ({before.get(name)!r} to {after.get(name)!r})" for name in names]
        if names:
            more = f" and {len(names) - 3} more" * (len(names) > 3)
            yield f"{words}{', '.join(names[:3])}{more} changed"
