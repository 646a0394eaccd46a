"""A batch's jobs, and what an output folder remembers of each."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lunglab.files import digest, file_digest, walk

Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """One input of a batch. Jobs with the same sources and variant are the same job."""

    label: str  # the input's name in the table
    sources: tuple[Path, ...]  # the files or folders that it is about
    variant: str = ""  # tells apart the jobs on one input, such as "whole" or "at 10,20,5"
    details: Any = None  # for the worker alone
    also: tuple[Path, ...] = ()  # other files that are read, which do not make it another job
    options: str = ""  # whatever in `details` can change the result
    cells: Row = field(default_factory=dict)  # go into each of its rows, even an error's
    # The batch fills in the rest.
    name: str = ""  # the stem of its files, which no other job in the folder has
    alone: bool = False  # whether it was the only job of a fresh folder
    extras: frozenset[str] = frozenset()  # the optional outputs to make

    def origin(self) -> str:
        """Where the sources lie: the digest of the first, "/", and that of all."""
        first = place_digest(self.sources[0])
        return f"{first}/{place_digest(*self.sources) if self.sources[1:] else first}"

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
        return digest(repr([self.origin(), self.options, marks]).encode())

    def content(self) -> str:
        """A digest of the sources' bytes; empty if one is missing."""
        with suppress(OSError):
            if all(map(Path.exists, self.sources + self.also)) and (files := self._files()):
                return digest(repr([self.options, *map(file_digest, files)]).encode())
        return ""

    def _files(self) -> list[Path]:
        below = (walk(path) if path.is_dir() else [path] for path in self.sources + self.also)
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


def place_digest(*paths: Path) -> str:
    """Where files lie, in a form that cannot name the user."""
    places = [os.path.join(os.path.realpath(path.parent), path.name) for path in paths]
    return digest(ascii(places).encode())
