"""Binding the steps' bodies into a report: pages that link to each other and to their files."""

import re
from collections.abc import Mapping
from functools import partial
from html import unescape
from urllib.parse import quote

from markupsafe import Markup

from lunglab.report import html
from lunglab.report.html import Link
from lunglab.study.running.plan import SUMMARY_STEP, Task
from lunglab.study.settings.loading import Study

_MOST_BYTES = 4_800_000  # of a body, so that its page stays under 5 MB
_FILES = {"report.html": "One file to send", "results.csv": "Results CSV", "study.toml": "Settings"}
_EMBEDDED = {"csv": "text/csv;charset=utf-8", "tex": "application/x-tex"}
_FILE_LINK = re.compile(r' <a data-file="([^"]*)"[^>]*>(.*?)</a>')
_CHAPTER_LINK = re.compile(r'(<a data-chapter="([^"]*)")[^>]*>')
_CAVEAT = re.compile(r'<span data-caveat="([^"]*)">(.*?)</span>', re.DOTALL)


def bind(
    study: Study, bodies: dict[Task, str], files: Mapping[str, bytes], notes: list[str]
) -> dict[str, str]:
    """Every page of a report, by file name.

    Args:
        bodies: of the finished steps, the summary first. One may come from a bound page.
        files: the steps' files, by their names in the report.
        notes: sentences for the top of every page.
    """
    title = study.settings.title or f"Study {study.name}"
    caveats = _CAVEAT.findall(bodies[SUMMARY_STEP])
    synthetic, last = study.settings.data.phantoms > 0, max(task.trial for task in bodies)
    page, pages = partial(html.page, synthetic=synthetic, study=title, last_trial=last), {}
    for task, body in bodies.items():
        up, number = "../" * bool(task.trial), task.chapter.number
        links = {other: up + quote(other.page) for other in bodies}
        chapters = {other: links[other] for other in _beside(task, bodies)}
        contents = _grouped(chapters, task)
        contents["Files"] = [Link(text, up + name) for name, text in _FILES.items()]
        pages[task.page] = page(
            task.chapter.title,
            _within_limit(_linked(body, task, chapters, files, up)),
            notes=[*notes, *(Markup(text) for about, text in caveats if number in about.split())],
            chapters=contents,
            trial=task.trial,
            trials={other.trial: links[other] for other in bodies if other.chapter == task.chapter},
        )
    first = {task: f"#{quote(task.chapter.name)}" for task in _beside(SUMMARY_STEP, bodies)}
    section = Markup('<section class="chapter" id="{}">{}</section>').format
    parts = (section(t.chapter.name, Markup(_linked(bodies[t], t, first, files))) for t in first)
    whole = page(title, _within_limit("".join(parts)), notes=notes, chapters=_grouped(first))
    return pages | {"report.html": whole}


def _beside(task: Task, tasks: dict[Task, str]) -> list[Task]:
    """Each chapter in this task's trial, or else in the first trial that has it."""
    found: dict[str, Task] = {}
    for other in tasks:
        if other.trial == task.trial or other.chapter.name not in found:
            found[other.chapter.name] = other
    return list(found.values())


def _grouped(addresses: dict[Task, str], current: Task | None = None) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    for task, address in addresses.items():
        link = Link(task.chapter.title, address, task == current, task.chapter.number)
        groups.setdefault(task.chapter.part, []).append(link)
    return groups


def _linked(
    body: str, task: Task, chapters: dict[Task, str], files: Mapping, up: str | None = None
) -> str:
    """With addresses for its links. `up` leads to the report's folder; a page without it travels
    alone, so it holds its tables' files and links to no others."""
    addresses = {other.chapter.name: f' href="{address}"' for other, address in chapters.items()}

    def to_file(link: re.Match) -> str:
        name = f"{task.folder}/{unescape(link[1])}"
        if name in files and up is not None:
            return f' <a data-file="{link[1]}" href="{up}{quote(name)}">{link[2]}</a>'
        if name in files and link[1].startswith("tables/"):
            address = html.data_address(_EMBEDDED[name[-3:]], files[name])
            return f' <a download="{link[1].partition("/")[2]}" href="{address}">{link[2]}</a>'
        return ""

    body = _CHAPTER_LINK.sub(lambda link: f"{link[1]}{addresses.get(unescape(link[2]), '')}>", body)
    return _FILE_LINK.sub(to_file, body)


def _within_limit(body: str) -> str:
    """Too large a page gives up pictures behind its per-case tables, the least telling first."""
    for kept in 48, 32, 24, 16, 12, 8, 4, 2:
        if len(body) > _MOST_BYTES:
            body = html.with_fewer_cases(body, kept)
    return body
