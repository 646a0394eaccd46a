"""Working through many inputs: in parallel, in flat memory, and going on after an interruption.

An output folder gathers the results of every run into it. A job replaces only its own.
"""

import errno
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import lunglab
from lunglab.commands.journal import Entry, Job, Journal, Row
from lunglab.executors import executor
from lunglab.files import OutputFolder, digest
from lunglab.progress import progress
from lunglab.report.html import PICTURES
from lunglab.report.privacy import remove_pictures
from lunglab.report.spreadsheet import csv_text, path_cell
from lunglab.runtime import cores

CROPS = "crops"
EDITED = "its mask was edited after lunglab wrote it"
_SHOW_PATIENTS = {PICTURES, CROPS}
_PATH_COLUMNS = ("file", "id", "mask", "image", "reference", "labels", "crop", "corrected")
_IN_FLIGHT_ON_CLUSTER = 64


@dataclass(frozen=True)
class Outcome:
    """What a job gives: rows of values that JSON can hold, and files by their names."""

    rows: list[Row]
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    rows: list[Row]  # all that the folder holds, from this run and earlier ones
    asked: list[Row]  # those of this run's jobs, in their order


@contextmanager
def batch_folder(out: Path, command: str, images: bool = True) -> Iterator[OutputFolder]:
    """The output folder, for this command alone. Without `images`, it loses its pictures."""
    with OutputFolder(out).claimed(command) as folder:
        folder.require_free("results.csv", "report.html")
        if not images:
            remove_pictures(folder)
        yield folder


def run_batch(
    jobs: list[Job],
    work: Callable[[Job], Outcome],
    recipe: object,
    folder: OutputFolder,
    *,
    extras: Set[str] = frozenset(),
    exclusive: bool = False,
    unit: str = "films",
    workers: int = 8,
    scheduler: str | None = None,
) -> Results:
    """Do each job, unless its sources' bytes, the recipe and lunglab's code are as they were.

    Parameters
    ----------
    work
        Does one job. If it raises, the job gets one row, whose status is "error".
    recipe
        All else that a result depends on, such as the models' digests. Its `repr` counts.
    extras
        The optional outputs to make. A job keeps those that an earlier run gave it. PICTURES
        and CROPS name the subfolders that they go to.
    exclusive
        Refuse a folder that holds the results of other jobs.
    workers
        The most threads to use. Each holds one decoded input.
    """
    journal, recipe = Journal(folder), digest(repr([_code(), recipe]).encode())
    entries, due = journal.place(jobs), []
    journal.forget_lost_errors(jobs, entries)
    if exclusive and (others := journal.others(entries)):
        raise ValueError(
            f"{folder.path} holds results that this run would not give, such as that of "
            f"{others[0].label}: they are of other files, or of another model or extent. "
            "Choose another --out, or delete that folder first."
        )
    for job, entry in zip(jobs, entries, strict=True):
        kept = _kept_extras(entry, folder)
        if entry.recipe == recipe and extras <= kept and _is_current(entry, job, folder):
            journal.record(replace(entry, state=job.state()))
        else:
            wanted = frozenset(extras | kept)
            due.append((entry, replace(job, name=entry.name, alone=entry.alone, extras=wanted)))

    workers = min(cores(), workers)
    with executor(workers, scheduler) as pool:
        in_flight = _IN_FLIGHT_ON_CLUSTER if scheduler else 4 * workers
        attempts = _in_order(pool, work, (job for _, job in due), in_flight)
        for (entry, job), attempt in zip(due, progress(attempts, unit, len(due)), strict=True):
            journal.record(_saved(entry, job, recipe, *attempt, folder))
    rows = {name: _rows(entry, folder) for name, entry in journal.entries.items()}
    asked = [row for entry in entries for row in rows[entry.name]]
    return Results([row for group in rows.values() for row in group], asked)


def write_table(rows: list[Row], columns: list[str], folder: OutputFolder) -> None:
    """Write these columns of the rows as results.csv."""

    def cell(row: Row, column: str) -> object:
        value = row.get(column)
        return path_cell(value) if column in _PATH_COLUMNS and isinstance(value, str) else value

    folder.write("results.csv", csv_text(columns, ([cell(r, c) for c in columns] for r in rows)))


@cache
def _code() -> str:
    files = sorted(Path(lunglab.__file__).parent.rglob("*.py"))
    return digest(b"".join(map(Path.read_bytes, files)))


def _kept_extras(entry: Entry, folder: OutputFolder) -> set[str]:
    """Pictures that were taken out stay out until a run asks for them."""
    gone = {name.partition("/")[0] for name in entry.files if not (folder.path / name).exists()}
    return set(entry.extras) - (gone & _SHOW_PATIENTS)


def _is_current(entry: Entry, job: Job, folder: OutputFolder) -> bool:
    for name, written in entry.files.items():
        if name.partition("/")[0] not in _SHOW_PATIENTS:
            found = folder.stamp(name)
            if found != written and (found is None or folder.owns(name)):  # an edit is the user's
                return False
    return entry.state == job.state() or entry.content == job.content()


def _attempt(work: Callable[[Job], Outcome], job: Job) -> tuple[str, str, Outcome | str]:
    """The sources' state and content as they were read, and the outcome or why there is none."""
    state, content = job.state(), job.content()
    try:
        return state, content, work(job)
    except ValueError as error:
        return state, content, str(error)
    except Exception as error:  # one odd file must not end the batch
        return state, content, f"It failed with {type(error).__name__}."


def _in_order(
    pool: Executor, work: Callable[[Job], Outcome], jobs: Iterable[Job], in_flight: int
) -> Iterator[tuple[str, str, Outcome | str]]:
    waiting: deque[Future] = deque()
    for job in jobs:
        waiting.append(pool.submit(_attempt, work, job))
        if len(waiting) == in_flight:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _saved(
    earlier: Entry,
    job: Job,
    recipe: str,
    state: str,
    content: str,
    outcome: Outcome | str,
    folder: OutputFolder,
) -> Entry:
    entry = replace(earlier, state=state, content=content, extras=sorted(job.extras))
    if isinstance(outcome, Outcome):
        outcome = _write(outcome, folder)
    if isinstance(outcome, Outcome):
        files = {name: digest(data) for name, data in outcome.files.items()}
        entry = replace(entry, recipe=recipe, rows=outcome.rows, files=files)
    else:
        # A failure on the same bytes, or on a drive that is away, costs no earlier file.
        files = earlier.files if content in ("", earlier.content) else {}
        entry = replace(
            entry, recipe="", rows=[{"status": "error", "reason": outcome}], files=files
        )
    for name in earlier.files.keys() - files.keys():
        folder.remove(name)
    return entry


def _write(outcome: Outcome, folder: OutputFolder) -> Outcome | str:
    try:
        folder.write_all(outcome.files)
    except ValueError as error:
        return str(error)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        return f"Its mask cannot be written: {error.strerror}."
    return outcome


def _rows(entry: Entry, folder: OutputFolder) -> list[Row]:
    rows = [{"file": entry.label, "id": entry.name} | row for row in entry.rows]
    for row in rows:
        written = entry.files.get(row.get("mask", ""))
        found = written and folder.stamp(row["mask"])
        row |= {"content": entry.content, "mask_digest": found or written}
        if found and found != written:
            row |= {"edited": True, "reason": joined(row.get("reason"), EDITED)}
    return rows


def joined(*reasons: str | None) -> str:
    """Several reasons as one cell."""
    return "; ".join(filter(None, reasons))
