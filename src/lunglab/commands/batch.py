"""Working through many inputs: in parallel, in flat memory, and going on after an interruption.

An output folder gathers the results of every run into it. A job replaces only its own.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import lunglab
from lunglab.commands import outputs
from lunglab.commands.jobs import Job, Row
from lunglab.commands.journal import Journal
from lunglab.commands.outputs import Attempt, Outcome, joined
from lunglab.datasets.cases import MASK_COLUMNS
from lunglab.executors import executor
from lunglab.files import OutputFolder, digest
from lunglab.progress import progress
from lunglab.report.privacy import is_picture, remove_pictures
from lunglab.report.spreadsheet import csv_text, path_cell
from lunglab.runtime import cores

__all__ = ["Job", "Outcome", "Results", "Row", "batch_folder", "joined", "run_batch", "write_table"]

_PATH_COLUMNS = {"file", "id", "image", "reference", "labels", "crop", "corrected", *MASK_COLUMNS}
_IN_FLIGHT_ON_CLUSTER = 64
# Once glibc has freed a block this large, it reuses the memory of smaller ones. Otherwise the
# kernel clears fresh pages for every large film, which takes an eighth of the time.
_KEPT_MEMORY = 30 * 2**20


class Results(NamedTuple):
    rows: list[Row]  # all that the folder holds, from this run and earlier ones
    asked: list[Row]  # those of this run's jobs, in their order


@contextmanager
def batch_folder(out: Path, command: str, images: bool = True) -> Iterator[OutputFolder]:
    """The output folder, for this command alone. Without `images`, it loses its pictures."""
    with OutputFolder(out).claimed(command) as folder:
        for name in folder.ever_written():
            if name.endswith((".csv", ".tex", "report.html")):
                outputs.remove_if_damaged(name, folder)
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

    Args:
        work: Does one job. If it raises, the job gets one row, whose status is "error".
        recipe: All else that a result depends on, such as the models' names. Its `repr` counts.
        extras: The optional outputs to make. A job keeps those that an earlier run gave it. One
            that shows patients is named as its subfolder.
        exclusive: Refuse a folder that holds the results of other jobs.
        workers: The most threads to use. Each holds one decoded input.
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
    found = {name: outputs.whole_files(entry, folder) for name, entry in journal.entries.items()}
    for job, entry in zip(jobs, entries, strict=True):
        # Pictures that were taken out stay out until a run asks for them.
        gone = entry.files.keys() - found.get(entry.name, {})
        kept = set(entry.extras) - {name.partition("/")[0] for name in gone if is_picture(name)}
        complete = entry.recipe == recipe and extras <= kept and all(map(is_picture, gone))
        if complete and (entry.state == (state := job.state()) or entry.content == job.content()):
            journal.record(replace(entry, state=state))
        else:
            wanted = frozenset(extras | kept)
            due.append((entry, replace(job, name=entry.name, alone=entry.alone, extras=wanted)))

    bytes(_KEPT_MEMORY)
    workers = min(cores(), workers)
    with executor(workers, scheduler) as pool:
        in_flight = _IN_FLIGHT_ON_CLUSTER if scheduler else 4 * workers
        attempts = _in_order(pool, work, (job for _, job in due), in_flight)
        shown = progress(attempts, unit, len(due)) if len(due) > 1 else attempts
        for (earlier, job), attempt in zip(due, shown, strict=True):
            journal.record(entry := outputs.save(earlier, job, recipe, attempt, folder))
            found[entry.name] = outputs.whole_files(entry, folder) if earlier.files else entry.files
    rows = {name: outputs.rows_of(entry, found[name]) for name, entry in journal.entries.items()}
    asked = [row for entry in entries for row in rows[entry.name]]
    return Results([row for group in rows.values() for row in group], asked)


def write_table(
    rows: list[Row], columns: list[str], folder: OutputFolder, name: str = "results.csv"
) -> None:
    """Write these columns of the rows as CSV."""

    def cell(row: Row, column: str) -> object:
        value = row.get(column)
        return path_cell(value) if column in _PATH_COLUMNS and isinstance(value, str) else value

    folder.write(name, csv_text(columns, ([cell(r, c) for c in columns] for r in rows)))


@cache
def _code() -> str:
    files = sorted(Path(lunglab.__file__).parent.rglob("*.py"))
    return digest(b"".join(map(Path.read_bytes, files)))


def _attempt(work: Callable[[Job], Outcome], job: Job) -> Attempt:
    state, content = job.state(), job.content()
    try:
        return Attempt(state, content, work(job))
    except ValueError as error:
        return Attempt(state, content, str(error))
    except Exception as error:  # one odd file must not end the batch
        return Attempt(state, content, f"It failed with {type(error).__name__}.")


def _in_order(
    pool: Executor, work: Callable[[Job], Outcome], jobs: Iterable[Job], in_flight: int
) -> Iterator[Attempt]:
    waiting: deque[Future] = deque()
    for job in jobs:
        waiting.append(pool.submit(_attempt, work, job))
        if len(waiting) == in_flight:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
