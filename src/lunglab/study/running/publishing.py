"""The report folder. It changes in one go, once all that belongs in it is complete."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from lunglab.files import OutputFolder
from lunglab.report import html, privacy, tables
from lunglab.study.results import pages
from lunglab.study.results.records import RECORD, Results, read_record, read_table
from lunglab.study.running.agenda import Agenda
from lunglab.study.running.chapters import SUMMARY
from lunglab.study.running.plan import Plan, Task
from lunglab.study.running.saved import Saved

_WHOLE_STUDY = ("index.html", "report.html", "results.csv", "study.toml", "cases.csv")
_STEP = re.compile(rf"(?:trial-(\d+)/)([^/]+)/{RECORD}")


class Report:
    def __init__(self, out: Path, plan: Plan, images: bool) -> None:
        self.folder, self.plan, self.images = OutputFolder(out), plan, images

    def require_free(self, tasks: list[Task]) -> None:
        """Raise ValueError if one of these steps would replace a file of the user's."""
        ours = self.folder.ever_written()
        for task in tasks:
            files = (name for name in ours if name.startswith(f"{task.folder}/"))
            self.folder.require_free(task.page, f"{task.folder}/{RECORD}", *files)
        self.folder.require_free(*_WHOLE_STUDY)

    def losses(self, agenda: Agenda) -> list[str]:
        """What the report holds now and would not hold after this run, each with its remedy."""
        plan, out, settings = self.plan, self.folder.path, self.plan.study.settings
        found = []
        if (out / "cases.csv").is_file():
            sets = set(read_table(out / "cases.csv").dataset)
            if absent := sorted(sets.intersection(plan.sets.absent)):
                found.append(f"{', '.join(absent)}, which is not found now (check --data)")
            name = read_record(out / SUMMARY.name).get("inputs", {}).get("settings", {}).get("name")
            if name != plan.study.name and sets.isdisjoint(d.name for _, d in plan.sets.roles()):
                return [f"another study, of {', '.join(sorted(sets))}"]
        matches = map(_STEP.fullmatch, sorted(self.folder.ever_written()))
        steps = [(step[2], int(step[1])) for step in matches if step and (out / step[0]).exists()]
        if (last := max((trial for _, trial in steps), default=0)) > settings.trials:
            found.append(f"{last} trials, and this run has {settings.trials} (add --trials {last})")
        lost: dict[str, dict[str, None]] = {}
        for name, trial in steps:
            chapter = plan.chapters.get(name)
            if chapter is None or (chapter.ours and settings.our_trials < trial <= settings.trials):
                lost.setdefault("which this run does not have", {})[name] = None
            elif (task := Task(chapter, trial)) in plan.tasks and not (
                task in agenda.done or task in agenda.due
            ):
                lost.setdefault("which must run again (leave out --only)", {})[name] = None
        return found + [f"{', '.join(names)}, {why}" for why, names in lost.items()]

    def publish(self, steps: Mapping[Task, Saved]) -> None:
        """Make these steps, the summary first, the whole report."""
        records = {task: self._record(saved) for task, saved in steps.items()}
        files: dict[str, bytes | str] = {}
        for task, record in records.items():
            for name in record["files"]:
                files[f"{task.folder}/{name}"] = (steps[task].folder / name).read_bytes()
            files[f"{task.folder}/{RECORD}"] = json.dumps(record, indent=1).encode()
        covering = [*_WHOLE_STUDY, *(task.page for task in steps)]
        if not self._holds(files, covering):
            files |= self._covering_files(steps, files)
            self.folder.write_all(files)
        for name in self.folder.ever_written() - {*files, *covering}:
            self.folder.remove(name)
        if not self.images:
            privacy.remove_pictures(self.folder)

    def _holds(self, files: Mapping[str, Any], covering: list[str]) -> bool:
        paths = {self.folder.path / name: content for name, content in files.items()}
        same = all(path.is_file() and path.read_bytes() == paths[path] for path in paths)
        return same and all(map(self.folder.owns, covering))

    def _record(self, saved: Saved) -> dict[str, Any]:
        if self.images:
            return saved.record
        files = {n: d for n, d in saved.record["files"].items() if not privacy.is_picture(n)}
        return saved.record | {"images": False, "files": files}

    def _covering_files(self, steps: Mapping[Task, Saved], files: dict) -> dict[str, str]:
        plan, shown = self.plan, str if self.images else html.without_patients
        bodies = {task: shown(saved.body) for task, saved in steps.items()}
        results = Results({(t.chapter.name, t.trial): saved.folder for t, saved in steps.items()})
        return pages.bind(plan, bodies, files.get, notes(plan)) | {
            "study.toml": tomli_w.dumps(plan.study.settings.shareable()),
            "cases.csv": tables.to_csv(plan.sets.identities()),
            "results.csv": tables.to_csv(results.metrics()),
        }


def notes(plan: Plan) -> list[str]:
    """What a reader must know of how the report was put together."""
    kept = dict.fromkeys(task.chapter.title for task in plan.tasks if task in plan.kept)
    text = (
        "The code has changed since some of these results were computed. They were kept, with "
        f"--keep-results, and today's code might give others: {', '.join(kept)}."
    )
    return [text] if kept else []
