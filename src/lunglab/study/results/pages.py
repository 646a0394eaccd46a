"""Binding the steps' bodies into a report: pages that link to each other and to their files."""

import re
from collections.abc import Callable
from html import unescape
from urllib.parse import quote

from markupsafe import Markup

from lunglab.report import html
from lunglab.report.html import Link
from lunglab.study.running.plan import Plan, Task

ONE_FILE = "report.html"
_MOST_BYTES = 4_800_000  # of a body, so that its page stays under 5 MB
_FILES = {ONE_FILE: "One file to send", "results.csv": "results.csv", "study.toml": "study.toml"}
_EMBEDDED = {"csv": "text/csv;charset=utf-8", "tex": "application/x-tex"}
_FILE_LINK = re.compile(r' <a data-file="([^"]*)"[^>]*>(.*?)</a>')
_CHAPTER_LINK = re.compile(r'<a data-chapter="([^"]*)"[^>]*>')
_CAVEAT = re.compile(r'<span data-caveat="([^"]*)">(.*?)</span>', re.DOTALL)


def bind(
    plan: Plan, bodies: dict[Task, str], read: Callable[[str], bytes | None], notes: list[str]
) -> dict[str, str]:
    """Every page of a report, by file name.

    Args:
        bodies: of the finished steps, the summary first. One may come from a bound page.
        read: gives the content of a report's file, or None if it has no such file.
        notes: sentences for the top of every page.
    """
    settings, summary = plan.study.settings, next(iter(bodies))
    title = settings.title or f"Study {plan.study.name}"
    shell: dict = {"study": title, "synthetic": settings.data.phantoms > 0}
    pages = {
        task.page: html.page(
            task.chapter.title,
            _within_limit(_linked(body, task, _beside(task, bodies), read)),
            notes=[*notes, *_caveats(task, bodies[summary])],
            chapters=_contents(task, bodies),
            **_trials(task, bodies),
            **shell,
        )
        for task, body in bodies.items()
    }
    first = _beside(summary, bodies)
    whole = "".join(_section(bodies[task], task, first, read) for task in first.values())
    chapters = _grouped({task: f"#{name}" for name, task in first.items()}, None)
    count = len({task.trial for task in bodies} - {0})
    trial = (
        f"Summary, and trial {min(t.trial for t in bodies if t.trial)} of {count}" if count else ""
    )
    return pages | {
        ONE_FILE: html.page(
            title, _within_limit(whole), notes=notes, chapters=chapters, trial=trial, **shell
        )
    }


def _caveats(task: Task, summary: str) -> list[Markup]:
    """Those of the summary's warnings that concern this chapter."""
    number = "" if task.chapter.own else task.chapter.name[:2]
    return [Markup(text) for about, text in _CAVEAT.findall(summary) if number in about.split()]


def _beside(task: Task, tasks: dict[Task, str]) -> dict[str, Task]:
    """By name, each chapter in this task's trial, or else in the first trial that has it."""
    found: dict[str, Task] = {}
    for other in sorted(tasks, key=lambda other: other.trial):
        if other.trial == task.trial or other.chapter.name not in found:
            found[other.chapter.name] = other
    return {other.chapter.name: found[other.chapter.name] for other in tasks}


def _address(source: Task, name: str) -> str:
    return "../" * source.page.count("/") + quote(name)


def _contents(task: Task, tasks: dict[Task, str]) -> dict[str, list[Link]]:
    pages = {other: _address(task, other.page) for other in _beside(task, tasks).values()}
    files = [Link(text, _address(task, name)) for name, text in _FILES.items()]
    return _grouped(pages, task) | {"Files": files}


def _grouped(addresses: dict[Task, str], current: Task | None) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    for task, address in addresses.items():
        chapter = task.chapter
        heading = "The papers"
        if chapter.own or chapter.ours:
            heading = "This study's own" if chapter.own else "Our methods"
        elif task.page == "index.html" or chapter.name == "01_data":
            heading = ""
        groups.setdefault(heading, []).append(Link(chapter.title, address, task == current))
    return groups


def _trials(task: Task, tasks: dict[Task, str]) -> dict:
    if not task.trial:
        return {}
    same = [other for other in tasks if other.chapter.name == task.chapter.name]
    links = [Link(str(other.trial), _address(task, other.page), other == task) for other in same]
    count = max(other.trial for other in tasks)
    only = ", the only one of this chapter" * (len(same) == 1 < count)
    return {"trial": f"Trial {task.trial} of {count}{only}", "trials": links * (len(same) > 1)}


def _linked(
    body: str, task: Task, chapters: dict[str, Task], read: Callable[[str], bytes | None]
) -> str:
    def to_file(link: re.Match) -> str:
        name = f"{task.folder}/{unescape(link[1])}"
        if read(name) is None:
            return ""
        return f' <a data-file="{link[1]}" href="{_address(task, name)}">{link[2]}</a>'

    addresses = {name: _address(task, other.page) for name, other in chapters.items()}
    return _to_chapters(_FILE_LINK.sub(to_file, body), addresses)


def _section(
    body: str, task: Task, chapters: dict[str, Task], read: Callable[[str], bytes | None]
) -> str:
    """A chapter of the page that travels alone: it holds its tables' files, and links no others."""

    def embedded(link: re.Match) -> str:
        folder, _, name = unescape(link[1]).partition("/")
        content = folder == "tables" and read(f"{task.folder}/{folder}/{name}")
        if not content:
            return ""
        address = html.data_address(_EMBEDDED[name.rpartition(".")[2]], content)
        return Markup(' <a download="{}" href="{}">{}</a>').format(name, address, link[2])

    body = _to_chapters(_FILE_LINK.sub(embedded, body), {c: f"#{quote(c)}" for c in chapters})
    section = Markup('<section class="chapter" id="{}">{}</section>')
    return str(section.format(task.chapter.name, Markup(body)))


def _to_chapters(body: str, addresses: dict[str, str]) -> str:
    def linked(link: re.Match) -> str:
        address = addresses.get(unescape(link[1]))
        return f'<a data-chapter="{link[1]}"' + (f' href="{address}">' if address else ">")

    return _CHAPTER_LINK.sub(linked, body)


def _within_limit(body: str) -> str:
    """Too large a page gives up pictures behind its per-case tables, the least telling first."""
    for kept in 48, 32, 24, 16, 12, 8, 4, 2:
        if len(body) <= _MOST_BYTES:
            break
        body = html.with_fewer_cases(body, kept)
    return body
