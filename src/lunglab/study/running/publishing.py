"""The report folder: putting finished steps in, taking stale ones out, and linking the pages."""

import json
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import tomli_w

from lunglab.files import OutputFolder
from lunglab.report import html, tables
from lunglab.report.html import PICTURES
from lunglab.study.results.records import RECORD, Results, read_record
from lunglab.study.running.chapters import SUMMARY
from lunglab.study.running.plan import Plan, Task

BODY = "body.html"
WHOLE_STUDY = ("index.html", "report.html", "results.csv", "study.toml", "cases.csv")
_PRIVATE = ("job.json", "executed.ipynb", BODY, RECORD)


class Report:
    def __init__(self, out: Path, plan: Plan, images: bool) -> None:
        self.folder, self.plan, self.images = OutputFolder(out), plan, images

    def has(self, task: Task) -> bool:
        """Whether the step is here, whole, from today's settings, data and notebook."""
        record = read_record(self.folder.path / task.folder)
        return (
            record.get("key") == task.key
            and record.get("notebook") == task.chapter.text_digest
            and (record["images"] or not self.images)
            and all(map(self.folder.owns, record["files"]))
        )

    def require_free(self, tasks: list[Task]) -> None:
        for task in tasks:
            earlier = read_record(self.folder.path / task.folder).get("files", [])
            self.folder.require_free(_page(task), f"{task.folder}/{RECORD}", *earlier)

    def add(self, task: Task, source: Path) -> None:
        """Copy a finished step in. Its record goes last, and so vouches for the rest."""
        self._remove_step(task.folder)
        files = {
            f"{task.folder}/{file.relative_to(source).as_posix()}": file
            for file in sorted(source.rglob("*"))
            if file.is_file() and file.name not in _PRIVATE
        }
        for name, file in files.items():
            self.folder.write(name, file.read_bytes())
        self._write_page(task, (source / BODY).read_text(encoding="utf-8"), [])
        stamp = {"notebook": task.chapter.text_digest, "images": self.images}
        self._write_record(
            task.folder, read_record(source) | stamp | {"files": [*files, _page(task)]}
        )

    def clear_stale(self) -> None:
        """Remove the steps that today's settings and data would not give, and their summary."""
        for name in self.folder.names():
            step = re.fullmatch(rf"((?:trial-(\d+)/)?([^/]+))/{RECORD}", name)
            if step and step[3] != SUMMARY.name:
                folder, trial, chapter = step.groups("0")
                today = chapter in self.plan.chapters and self.plan.task(chapter, int(trial)).key
                if read_record(self.folder.path / folder)["key"] != today:
                    self._remove_step(folder)
        if not self.has(self.plan.summary(self.finished())):
            self._remove_step(SUMMARY.name)
            for name in WHOLE_STUDY:
                self.folder.remove(name)

    def remove_pictures(self) -> None:
        """Take every picture of a patient out of what lunglab wrote here."""
        for name in self.folder.names():
            path = self.folder.path / name
            if path.parent.name == PICTURES:
                self.folder.remove(name)
            elif path.suffix == ".html":
                self.folder.write(name, html.without_patients(path.read_text(encoding="utf-8")))
            elif path.name == RECORD:
                record = read_record(path.parent)
                files = [
                    file for file in record["files"] if PurePosixPath(file).parent.name != PICTURES
                ]
                folder = str(PurePosixPath(name).parent)
                self._write_record(folder, record | {"images": False, "files": files})

    def finished(self) -> list[Task]:
        return [task for task in self.plan.tasks if self.has(task)]

    def bind(self) -> None:
        """Link the pages to each other, and write the files that cover the whole study."""
        finished = self.finished()
        pages = [self.plan.summary(finished), *finished]
        bodies = {}
        for task in pages:
            bodies[task] = html.body_of(
                (self.folder.path / _page(task)).read_text(encoding="utf-8")
            )
            beside = [other for other in pages if other.trial in (0, task.trial or 1)]
            self._write_page(task, bodies[task], beside)
        first = [task for task in pages if task.trial <= 1]
        sections = "".join(
            f'<section id="part{number}">{html.without_links(bodies[task])}</section>'
            for number, task in enumerate(first)
        )
        links = [(task.chapter.title, f"#part{number}") for number, task in enumerate(first)]
        self.folder.write(
            "report.html", html.page(self.plan.study.name, sections, links, self._synthetic)
        )
        self.folder.write("study.toml", tomli_w.dumps(self.plan.study.settings.shareable()))
        self.folder.write("cases.csv", tables.to_csv(self.plan.sets.identities()))
        results = Results.gather(self.plan, [self.folder.path])
        self.folder.write("results.csv", tables.to_csv(results.metrics()))

    @property
    def _synthetic(self) -> bool:
        return self.plan.study.settings.data.phantoms > 0

    def _write_page(self, task: Task, body: str, beside: list[Task]) -> None:
        up = "../" if task.trial else ""
        links = [(_title(other), up + quote(_page(other))) for other in beside]
        body = body if self.images else html.without_patients(body)
        self.folder.write(_page(task), html.page(_title(task), body, links, self._synthetic))

    def _write_record(self, folder: str, record: dict) -> None:
        self.folder.write(f"{folder}/{RECORD}", json.dumps(record, indent=1))

    def _remove_step(self, folder: str) -> None:
        for name in [
            *read_record(self.folder.path / folder).get("files", []),
            f"{folder}/{RECORD}",
        ]:
            self.folder.remove(name)


def _page(task: Task) -> str:
    return "index.html" if task.chapter is SUMMARY else f"{task.folder}.html"


def _title(task: Task) -> str:
    return f"{task.chapter.title} (trial {task.trial})" if task.trial > 1 else task.chapter.title
