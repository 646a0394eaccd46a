"""What an output folder holds, input by input, and which name a new input gets in it."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from lunglab.commands.inputs import distinct, output_stems
from lunglab.files import OutputFolder, append_journal, digest, file_digest, read_journal, walk

Row = dict[str, Any]
_JOURNAL, _OLD_JOURNAL = ".lunglab-batch", ".lunglab-done"


@dataclass(frozen=True)
class Job:
    """One input of a batch. Jobs with the same sources and variant are the same job."""

    label: str  # the input's name in the table
    sources: tuple[Path, ...]  # every file or folder that is read
    variant: str = ""  # tells apart the jobs on one input, such as "whole" or "at 10,20,5"
    details: Any = None  # for the worker alone
    # The batch fills in the rest.
    name: str = ""  # the stem of its files, which no other job in the folder has
    alone: bool = False  # whether it was the only job of a fresh folder
    extras: frozenset[str] = frozenset()  # the optional outputs to make

    def origin(self) -> str:
        """Where the sources lie, as digests: a path could name the user. "FIRST/ALL"."""
        return f"{_place(self.sources[0])}/{_place(*self.sources)}"

    def root(self) -> Path:
        """The folder that its label starts from."""
        above = Path(os.path.abspath(self.sources[0])).parents
        return above[min(self.label.count("/"), len(above) - 1)]

    def state(self) -> str:
        """Changes when a source is written or replaced, and is known without reading it."""
        try:
            states = [file.stat() for file in self._files()]
        except OSError:
            states = []  # the worker will say why
        marks = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states]
        return digest(repr([self.origin(), marks]).encode())

    def content(self) -> str:
        """A digest of the sources' bytes; empty if one is missing."""
        with suppress(OSError):
            if all(map(Path.exists, self.sources)) and (files := self._files()):
                return digest(repr(list(map(file_digest, files))).encode())
        return ""

    def _files(self) -> list[Path]:
        below = (walk(source) if source.is_dir() else [source] for source in self.sources)
        return [file for files in below for file in files if file.is_file()]


@dataclass
class Entry:
    """A job's place in an output folder, and what its latest run left there."""

    name: str
    label: str
    origin: str = ""
    variant: str = ""
    alone: bool = False
    state: str = ""
    content: str = ""
    recipe: str = ""  # empty unless the job has succeeded
    extras: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # the digest of each, by its name


class Journal:
    """The entries of an output folder, oldest first. Each is on disk as soon as it is recorded."""

    def __init__(self, folder: OutputFolder) -> None:
        self._path = folder.path / _JOURNAL
        self.entries = {name: Entry(name, *rest) for name, *rest in read_journal(self._path)}
        if not self.entries:
            for entry in list(_entries_of_first_release(folder)):
                self.record(entry)

    def record(self, entry: Entry) -> None:
        if self.entries.get(entry.name) != entry:
            append_journal(self._path, list(vars(entry).values()))
            self.entries[entry.name] = entry

    def place(self, jobs: list[Job]) -> list[Entry]:
        """Each job's own entry from an earlier run, or else an empty one under a free name."""
        origins = [job.origin() for job in jobs]
        known = self._recognised(jobs, origins)
        names = {name.casefold() for name in self.entries}
        owners = {e.label: e.origin.partition("/")[0] for e in self.entries.values() if e.origin}
        labels = {image: label for label, image in owners.items()}
        alone, stems = len(jobs) == 1 and not names, output_stems(job.label for job in jobs)
        for index, (job, origin, stem) in enumerate(zip(jobs, origins, stems, strict=True)):
            if index not in known:
                image = origin.partition("/")[0]
                label = labels.get(image) or next(
                    prefix + job.label
                    for prefix in _prefixes(job)
                    if owners.setdefault(prefix + job.label, image) == image
                )
                if label.endswith(f"/{job.label}"):
                    stem = label.removesuffix(job.label) + stem
                name = next(n for n in _names(stem, job.variant) if n.casefold() not in names)
                names.add(name.casefold())
                known[index] = Entry(name, label, origin, job.variant, alone)
        return [known[index] for index in range(len(jobs))]

    def others(self, entries: list[Entry]) -> list[Entry]:
        """The entries that have rows, but for these."""
        names = {entry.name for entry in entries}
        return [entry for name, entry in self.entries.items() if entry.rows and name not in names]

    def forget_lost_errors(self, jobs: list[Job], entries: list[Entry]) -> None:
        """A bad file that the user has since deleted, or a mistyped one, loses its error row."""
        failed = [e for e in self.others(entries) if e.origin and not e.recipe and not e.files]
        roots = {job.root() for job in jobs} if failed else set()
        for entry in failed:
            paths = (root / entry.label for root in roots)
            deleted = (entry.origin.startswith(_place(p)) and not p.exists() for p in paths)
            if not entry.content or any(deleted):
                self.record(replace(entry, rows=[]))

    def _recognised(self, jobs: list[Job], origins: list[str]) -> dict[int, Entry]:
        """By where the sources lie; or, if they were moved, by their label and their bytes."""
        at, called = defaultdict(list), defaultdict(list)
        for entry in self.entries.values():
            at[entry.origin, entry.variant].append(entry)
        known = {}
        for index, (job, origin) in enumerate(zip(jobs, origins, strict=True)):
            if entries := at.get((origin, job.variant)):
                known[index] = entries.pop(0)
        for entry in (entry for entries in at.values() for entry in entries if entry.content):
            called[entry.label, entry.variant].append(entry)
        for index, job in enumerate(jobs):
            entries = called.get((job.label, job.variant))
            if index not in known and entries and entries[0].content == job.content():
                known[index] = entries.pop(0)
        return known


def _place(*paths: Path) -> str:
    places = [os.path.join(os.path.realpath(path.parent), path.name) for path in paths]
    return digest(ascii(places).encode())


def _prefixes(job: Job) -> Iterator[str]:
    """For a label that another input has: the name of the folder that it was found in."""
    yield ""
    folder = "" if job.root() == Path.home() else job.root().name
    folder = folder.encode(errors="replace").decode() or "more"
    yield from (f"{folder}/" if number == 1 else f"{folder} ({number})/" for number in count(1))


def _names(stem: str, variant: str) -> Iterator[str]:
    yield stem
    if word := re.sub(r"\W+", "-", variant)[:40].strip("-"):
        yield (stem := f"{stem}_{word}")
    yield from (f"{stem} ({number})" for number in count(2))


def _entries_of_first_release(folder: OutputFolder) -> Iterator[Entry]:
    """Release 0.1.1 did not record which file a row came from, so its rows are kept for good."""
    rows: list[Row] = []
    if folder.owns("results.csv"):
        with (folder.path / "results.csv").open(encoding="utf-8", newline="") as file:
            rows = [{k: _typed(k, v) for k, v in row.items() if v} for row in csv.DictReader(file)]
    listed = {row.get("mask") for row in rows}
    masks = {row.get("mask"): row for _, _, row, _ in read_journal(folder.path / _OLD_JOURNAL)}
    rows += [row for mask, row in masks.items() if mask and mask not in listed]
    paths = [PurePosixPath(row.get("mask", "")) for row in rows]
    stems = [
        output_stems(["/".join(path.parts[1:]) if path.parts[:1] == ("masks",) else row["file"]])[0]
        for path, row in zip(paths, rows, strict=True)
    ]
    for name, row in zip(distinct(stems), rows, strict=True):
        kept = {"status": "accepted", "reason": ""} | row | {"id": name, "model": "lunglab 0.1.1"}
        yield Entry(name, row["file"], rows=[kept])


def _typed(column: str, cell: str) -> object:
    if column not in ("file", "mask") and re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", cell):
        return int(cell) if cell.isdecimal() else float(cell)
    return cell
