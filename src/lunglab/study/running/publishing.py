"""The report folder. It changes in one go, once all that belongs in it is complete."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import tomli_w

from lunglab.files import OutputFolder, digest
from lunglab.report import html, tables
from lunglab.report.privacy import is_picture, remove_pictures
from lunglab.study.results import pages
from lunglab.study.results.records import RECORD, Results, read_table
from lunglab.study.running.agenda import Agenda, RunOptions
from lunglab.study.running.plan import SUMMARY_STEP, Plan, Task
from lunglab.study.running.saved import Saved

_WHOLE_STUDY = ("index.html", "report.html", "results.csv", "study.toml", "cases.csv")
_NO_PICTURES = "This report leaves out all pictures of patients, even where the text speaks of one."
_STEP = re.compile(rf"trial-(\d+)/([^/]+)/{RECORD}")


class Report:
    def __init__(self, out: Path, plan: Plan, options: RunOptions) -> None:
        self.folder, self._plan, self._options = OutputFolder(out), plan, options

    def require_no_loss(self, agenda: Agenda) -> None:
        """Raise ValueError if the run would shrink the report, or replace a file of the user's."""
        if not self._options.allow_shrink and (losses := dict.fromkeys(self._losses(agenda))):
            raise ValueError(
                f"This run would shrink the report in {self.folder.path}, so nothing was changed. "
                "That report has:\n  " + "\n  ".join(losses) + "\nTo keep it, choose another "
                "--out. To replace it with the smaller one, add --allow-shrink."
            )
        tasks = [*agenda.done, *agenda.due, SUMMARY_STEP]
        folders = tuple(f"{task.folder}/" for task in tasks)
        names = [name for name in self.folder.ever_written() if name.startswith(folders)]
        names += [name for task in tasks for name in (task.page, f"{task.folder}/{RECORD}")]
        self.folder.require_free(*names, *_WHOLE_STUDY)

    def publish(self, steps: Mapping[Task, Saved]) -> None:
        """Make these steps, the summary first, the whole report."""
        files, folder, images = dict[str, bytes](), self.folder, self._options.images
        for task, saved in steps.items():
            record, listed = dict(saved.record), saved.record["files"].items()
            if not images:
                record["files"] = {name: stamp for name, stamp in listed if not is_picture(name)}
                record["images"] = False
            for name in record["files"]:
                files[f"{task.folder}/{name}"] = (saved.folder / name).read_bytes()
            files[f"{task.folder}/{RECORD}"] = json.dumps(record, indent=1).encode()
        covering = [*_WHOLE_STUDY, *(task.page for task in steps)]
        is_current = all(folder.stamp(name) == digest(content) for name, content in files.items())
        if not (is_current and all(map(folder.owns, covering))):
            folder.write_all(files | self._covering_files(steps, files))
        for name in folder.ever_written() - {*files, *covering}:
            folder.remove(name)
        if not images:
            remove_pictures(folder)

    def _losses(self, agenda: Agenda) -> Iterator[str]:
        """What the report holds now and would not hold after this run, each with its remedy."""
        plan, out, trials = self._plan, self.folder.path, self._plan.study.settings.trials
        if (out / "cases.csv").is_file():
            sets = set(read_table(out / "cases.csv").dataset)
            name = agenda.reported(SUMMARY_STEP).inputs.get("settings", {}).get("name")
            if name != plan.study.name and sets.isdisjoint(d.name for _, d in plan.sets.roles()):
                yield f"another study, of {', '.join(sorted(sets))}"
                return
            for name in sorted(sets.intersection(plan.sets.absent)):
                yield f"{name}, which is not found now (check --data)"
        matches = map(_STEP.fullmatch, sorted(self.folder.ever_written()))
        steps = [(step[2], int(step[1])) for step in matches if step and (out / step[0]).exists()]
        if (last := max((trial for _, trial in steps), default=0)) > trials:
            yield f"{last} trials, and this run has {trials} (add --trials {last})"
        for name, trial in steps:
            chapter = plan.chapters.get(name)
            if not chapter or (chapter.ours and plan.study.settings.our_trials < trial <= trials):
                yield f"{name}, which this run does not have"
            elif Task(chapter, trial) in set(plan.tasks) - {*agenda.done, *agenda.due}:
                yield f"{name}, which must run again (leave out --only)"

    def _covering_files(self, steps: Mapping[Task, Saved], files: dict) -> dict[str, str]:
        plan, shown = self._plan, str if self._options.images else html.without_patients
        bodies = {task: shown(saved.body) for task, saved in steps.items()}
        results = Results({(t.chapter.name, t.trial): saved.folder for t, saved in steps.items()})
        notes = [] if self._options.images else [_NO_PICTURES]
        if kept := dict.fromkeys(task.chapter.title for task in plan.tasks if task in plan.kept):
            notes.append(
                "The code has changed since some of these results were computed. They were kept, "
                f"with --keep-results, and today's code might give others: {', '.join(kept)}."
            )
        return pages.bind(plan.study, bodies, files, notes) | {
            "study.toml": tomli_w.dumps(plan.study.settings.shareable()),
            "cases.csv": tables.to_csv(plan.sets.identities()),
            "results.csv": tables.to_csv(results.metrics()),
        }
