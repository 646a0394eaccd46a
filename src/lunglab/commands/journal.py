"""What an output folder holds, input by input, and which name a new input gets in it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import chain, count
from pathlib import Path

from lunglab.commands import first_release
from lunglab.commands.inputs import output_stems
from lunglab.commands.jobs import Entry, Job, place_digest
from lunglab.files import OutputFolder, append_journal, read_journal

_JOURNAL = ".lunglab-batch"


class Journal:
    """The entries of an output folder, oldest first. Each is on disk as soon as it is recorded."""

    def __init__(self, folder: OutputFolder) -> None:
        self._path = folder.path / _JOURNAL
        lines = (line for line in read_journal(self._path) if isinstance(line, list))
        self.entries = {line[0]: Entry(*line) for line in lines if len(line) == len(fields(Entry))}
        if not self.entries:
            for entry in list(first_release.entries(folder)):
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
            deleted = (entry.origin.startswith(place_digest(p)) and not p.exists() for p in paths)
            if not entry.content or any(deleted):
                self.record(replace(entry, rows=[]))

    def _recognised(self, jobs: list[Job], origins: list[str]) -> dict[int, Entry]:
        """By where the sources lie; or, if they were moved, by their label and their bytes."""
        at, called, known = defaultdict(list), defaultdict(list), {}
        for entry in self.entries.values():
            at[entry.origin, entry.variant].append(entry)
        for index, (job, origin) in enumerate(zip(jobs, origins, strict=True)):
            if entries := at.get((origin, job.variant)):
                known[index] = entries.pop(0)
        for entry in chain.from_iterable(at.values()):
            called[entry.label].append(entry)
        for index, job in enumerate(jobs):
            same = (entry for entry in called[job.label] if _was_moved(entry, job))
            if index not in known and (found := next(same, None)):
                called[job.label].remove(found)
                now = {"origin": origins[index], "variant": job.variant, "content": job.content()}
                known[index] = replace(found, **now)  # type: ignore[arg-type]
        return known


def _was_moved(entry: Entry, job: Job) -> bool:
    if not entry.origin:
        return first_release.is_of(entry, job)
    return entry.variant == job.variant and entry.content == job.content() != ""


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
